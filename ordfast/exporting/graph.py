"""Writing ONNX nodes as arithmetic. The graph keeps to float32, which every runtime has."""

from __future__ import annotations

from itertools import count
from typing import Any

import numpy as np
from onnx import GraphProto, helper, numpy_helper


class Value:
    """A tensor in a graph. Beside it, a Python number or an array becomes a constant."""

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name

    def op(self, kind: str, *others: Any, **attributes: Any) -> Value:
        return self.graph.op(kind, self, *others, **attributes)

    def __add__(self, other: Any) -> Value:
        return self.op("Add", other)

    def __sub__(self, other: Any) -> Value:
        return self.op("Sub", other)

    def __mul__(self, other: Any) -> Value:
        return self.op("Mul", other)

    def __truediv__(self, other: Any) -> Value:
        return self.op("Div", other)

    def __matmul__(self, other: Any) -> Value:
        return self.op("MatMul", other)

    def __neg__(self) -> Value:
        return self.op("Neg")

    def __ge__(self, other: Any) -> Value:
        return self.op("GreaterOrEqual", other)

    def __gt__(self, other: Any) -> Value:
        return self.op("Greater", other)

    def __lt__(self, other: Any) -> Value:
        return self.op("Less", other)

    def to(self, dtype: type) -> Value:
        return self.op("Cast", to=element_type(dtype))

    def reshape(self, *shape: int) -> Value:
        """A 0 keeps that axis as it is."""
        return self.op("Reshape", shape)

    def transpose(self, *order: int) -> Value:
        return self.op("Transpose", perm=order)

    def with_axis(self, axis: int) -> Value:
        return self.op("Unsqueeze", [axis])

    def sum(self, axis: int = -1, keep: bool = False) -> Value:
        return self.op("ReduceSum", [axis], keepdims=int(keep))

    def max(self, axis: int = -1, keep: bool = False) -> Value:
        return self.op("ReduceMax", [axis], keepdims=int(keep))

    def count(self) -> Value:
        """How many are true, along the last axis."""
        return self.to(np.float32).sum()

    def where(self, if_true: Any, if_false: Any) -> Value:
        return self.op("Where", if_true, if_false)

    def log_sigmoid(self) -> Value:
        return self.op("Min", 0.0) - (-self.op("Abs")).op("Exp").op("Add", 1.0).op("Log")


class Graph:
    """Adds to `proto`, whose own names must not start with `ordfast/`."""

    def __init__(self, proto: GraphProto) -> None:
        self.proto, self._numbers = proto, count()

    def constant(self, values: Any) -> Value:
        array = np.asarray(values)
        if array.dtype.kind == "f":
            array = array.astype(np.float32)
        name = f"ordfast/constant_{next(self._numbers)}"
        self.proto.initializer.append(numpy_helper.from_array(array, name))
        return Value(self, name)

    def op(self, kind: str, *inputs: Any, output: str = "", **attributes: Any) -> Value:
        names = [(one if isinstance(one, Value) else self.constant(one)).name for one in inputs]
        name = f"ordfast/{kind}_{next(self._numbers)}"
        self.proto.node.append(helper.make_node(kind, names, [output or name], name, **attributes))
        return Value(self, output or name)

    def input(self, name: str, dtype: type, shape: list[int | str]) -> Value:
        self.proto.input.append(helper.make_tensor_value_info(name, element_type(dtype), shape))
        return Value(self, name)

    def output(self, name: str, value: Value, dtype: type, shape: list[int | str]) -> None:
        """`value` takes that name, since OpenVINO would show a mere copy under its source's."""
        for node in self.proto.node:
            for names in (node.input, node.output):
                names[:] = [name if one == value.name else one for one in names]
        value.name = name
        self.proto.output.append(helper.make_tensor_value_info(name, element_type(dtype), shape))


def element_type(dtype: type) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
