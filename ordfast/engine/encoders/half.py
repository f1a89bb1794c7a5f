"""Rewrite an fp32 ONNX graph to fp16, since TensorRT 11 takes precision only from the graph."""

from __future__ import annotations

import numpy as np
import onnx
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

FLOAT, HALF = TensorProto.FLOAT, TensorProto.FLOAT16

# Squares and long sums overflow in fp16.
_ALWAYS_FP32 = {"Pow", "ReduceSum", "ReduceL2", "ReduceSumSquare", "Exp", "CumSum"}
_NORMS = {"LayerNormalization", "GroupNormalization", "InstanceNormalization"}
_FP32_ONLY_INPUTS = {"Resize": (1, 2)}
_LARGEST_HALF = float(np.finfo(np.float16).max)


def to_fp16(model_bytes: bytes, *, careful: bool = False) -> bytes:
    """The same inputs and outputs, with fp16 between them.

    Each node gets all its float inputs in one type, with casts where neighbours differ. Sizes
    worked out from shapes stay fp32. With `careful`, so do norms and attention scores.
    """
    model = onnx.load_from_string(model_bytes)
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    kinds = _float_tensors(model)
    stays_fp32 = _attention_scores(graph) if careful else set()
    operators = _ALWAYS_FP32 | (_NORMS if careful else set())
    from_pixels = {value.name for value in graph.input}
    nodes: list[NodeProto] = []
    converted: dict[tuple[str, int], str] = {}

    def as_kind(name: str, kind: int) -> str:
        if kinds.get(name, kind) == kind:
            return name
        if (name, kind) not in converted:
            converted[name, kind] = copy = f"{name}.{'fp16' if kind == HALF else 'fp32'}"
            if name in weights:
                halves = numpy_helper.to_array(weights[name]).astype(np.float16)
                graph.initializer.append(numpy_helper.from_array(halves, copy))
            else:
                nodes.append(helper.make_node("Cast", [name], [copy], copy, to=kind))
        return converted[name, kind]

    def overflows(name: str) -> bool:
        if name not in weights or name not in kinds:
            return False
        return bool(np.abs(numpy_helper.to_array(weights[name])).max(initial=0) > _LARGEST_HALF)

    for node in graph.node:
        if node.op_type in ("Shape", "Size") or from_pixels.isdisjoint(node.input):
            nodes.append(node)
            continue
        from_pixels.update(node.output)
        precise = node.op_type in operators or node.output[0] in stays_fp32
        kind = FLOAT if precise or any(map(overflows, node.input)) else HALF
        for position, name in enumerate(node.input):
            if node.op_type != "Cast" and position not in _FP32_ONLY_INPUTS.get(node.op_type, ()):
                node.input[position] = as_kind(name, kind)
        for attribute in node.attribute:
            if attribute.name == "to" and attribute.i == FLOAT:
                attribute.i = kind
        kinds.update({name: kind for name in node.output if name in kinds})
        nodes.append(node)

    for output in graph.output:
        if kinds[output.name] == HALF:
            for node in nodes:
                for names in (node.input, node.output):
                    names[:] = [f"{n}.half" if n == output.name else n for n in names]
            nodes.append(helper.make_node("Cast", [f"{output.name}.half"], [output.name], to=FLOAT))

    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    rewritten = helper.make_graph(nodes, graph.name, graph.input, graph.output, kept)
    return helper.make_model(
        rewritten, opset_imports=model.opset_import, ir_version=model.ir_version
    ).SerializeToString()


def _float_tensors(model: onnx.ModelProto) -> dict[str, int]:
    graph = onnx.shape_inference.infer_shapes(model).graph
    values = (*graph.input, *graph.value_info, *graph.output)
    names = [value.name for value in values if value.type.tensor_type.elem_type == FLOAT]
    names += [tensor.name for tensor in graph.initializer if tensor.data_type == FLOAT]
    return dict.fromkeys(names, FLOAT)


def _attention_scores(graph: GraphProto) -> set[str]:
    """The outputs of each softmax, and of the nodes back to the product that feeds it."""
    makers = {node.output[0]: node for node in graph.node}
    scores = set()
    for softmax in (node for node in graph.node if node.op_type == "Softmax"):
        node: NodeProto | None = softmax
        while node is not None:
            scores.add(node.output[0])
            node = None if node.op_type in ("MatMul", "Conv", "Gemm") else makers.get(node.input[0])
    return scores
