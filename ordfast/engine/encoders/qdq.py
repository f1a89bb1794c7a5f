"""Mark an ONNX graph's products as int8, with the Q/DQ nodes that TensorRT reads.

TensorRT takes only symmetric int8, with one scale for a layer's whole input and one for each of
its outputs' weights. A few channels of a transformer are far larger than the rest, so half of each
channel's range, on a log scale, is first moved into the weights (SmoothQuant).
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

from ..prediction import Floats

PEAKS = "peaks/"  # Before a layer's name, where its ranges are stored.
SHORTCUT = ".shortcut"  # After it, for the range of what is added to its output.

_FEWEST_INPUTS = 16  # Tensor cores gain nothing on the first layer's three colours.
_LEAST_SCALE = 2.0**-20  # fp16 still holds it.
_MOST_SMOOTHING = 2.0**10


@dataclass(frozen=True)
class Layer:
    """A convolution or a matrix product with constant weights. Its output's name stands for it."""

    node: NodeProto
    weights: TensorProto
    output_axis: int  # Of the weights. The inputs are on the other of the first two.

    @property
    def inputs(self) -> int:
        return self.weights.dims[1 - self.output_axis]

    def smoothing(self, peaks: Floats) -> Floats:
        """What each input is multiplied by. `peaks` has the largest size that each one reaches."""
        if self.node.op_type == "Conv":
            return np.ones_like(peaks)
        largest = np.abs(numpy_helper.to_array(self.weights)).max(self.output_axis)
        ratios = (largest.astype(np.float32) + _LEAST_SCALE) / (peaks + _LEAST_SCALE)
        factors = np.sqrt(ratios / np.median(ratios)).clip(1 / _MOST_SMOOTHING, _MOST_SMOOTHING)
        return factors.astype(np.float16).astype(np.float32)


def layers_of(graph: GraphProto) -> dict[str, Layer]:
    """Those that can be int8."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    found = {}
    for node in graph.node:
        if node.op_type not in ("Conv", "MatMul", "Gemm") or node.input[1] not in constants:
            continue
        weights, settings = constants[node.input[1]], {one.name: one.i for one in node.attribute}
        if node.op_type == "Conv":
            fits, output_axis = len(weights.dims) == 4 and settings.get("group", 1) == 1, 0
        else:
            fits = len(weights.dims) == 2 and not settings.get("transA")
            output_axis = 0 if settings.get("transB") else 1
        layer = Layer(node, weights, output_axis)
        if fits and layer.inputs >= _FEWEST_INPUTS:
            found[node.output[0]] = layer
    return found


def residuals_of(graph: GraphProto) -> dict[str, tuple[NodeProto, int]]:
    """For each convolution that is added to a shortcut: that sum, and the shortcut's place in it.

    TensorRT fuses the two in int8 only if the shortcut is int8 too. A shortcut may be a
    convolution itself, but it has fewer layers behind it.
    """
    layers, depths, found = layers_of(graph), {given.name: 0 for given in graph.input}, {}
    for node in graph.node:
        known = [depths[name] for name in node.input if name in depths]
        if known:
            depths |= dict.fromkeys(node.output, max(known) + (node.output[0] in layers))
        if node.op_type == "Add" and len(known) == 2:
            deeper = int(known[1] > known[0])
            layer = layers.get(node.input[deeper])
            if layer and layer.node.op_type == "Conv":
                found[node.input[deeper] + SHORTCUT] = node, 1 - deeper
    return found


def to_int8(model_bytes: bytes, peaks: Mapping[str, Floats]) -> bytes:
    """The layers and shortcuts in `peaks` become int8. The rest stay in fp32 or fp16.

    Raises ValueError if `peaks` isn't for this graph.
    """
    model = onnx.load_from_string(model_bytes)
    graph = model.graph
    layers, residuals = layers_of(graph), residuals_of(graph)
    shapes = {name: (layer.inputs,) for name, layer in layers.items()}
    shapes |= dict.fromkeys(residuals, (1,))
    for name, values in peaks.items():
        if values.shape != shapes.get(name):
            raise ValueError(f"the encoder has no layer {name} with {values.size} inputs")
        if not (np.isfinite(values) & (values >= 0)).all():
            raise ValueError(f"the ranges of {name} must be finite, and not negative")
    rewrite = _Rewrite()
    sums = {node.output[0]: name for name, (node, _) in residuals.items() if name in peaks}
    for node in graph.node:
        if node.output[0] in peaks:
            rewrite.quantise(layers[node.output[0]], peaks[node.output[0]])
        if name := sums.get(node.output[0], ""):
            weights = layers[name.removesuffix(SHORTCUT)].weights
            kind, place = helper.tensor_dtype_to_np_dtype(weights.data_type), residuals[name][1]
            node.input[place] = rewrite.round(node.input[place], name, peaks[name][0], kind)
        rewrite.nodes.append(node)
    used = {name for node in rewrite.nodes for name in node.input}
    kept = [tensor for tensor in (*graph.initializer, *rewrite.constants) if tensor.name in used]
    rewritten = helper.make_graph(rewrite.nodes, graph.name, graph.input, graph.output, kept)
    return helper.make_model(
        rewritten, opset_imports=model.opset_import, ir_version=model.ir_version
    ).SerializeToString()


class _Rewrite:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def quantise(self, layer: Layer, peaks: Floats) -> None:
        """Adds the nodes that go before the layer, and points it at them."""
        node, name = layer.node, layer.node.output[0]
        weights, factors = numpy_helper.to_array(layer.weights), layer.smoothing(peaks)
        kind, given = weights.dtype, node.input[0]
        if node.op_type != "Conv":
            factor = self._constant(f"{name}.smoothing", factors.astype(kind))
            given = self._node("Mul", [given, factor], f"{name}.smoothed")
            weights = (weights / np.expand_dims(factors, layer.output_axis)).astype(kind)
        node.input[0] = self.round(given, f"{name}.input", (peaks * factors).max(), kind)
        by_output = np.moveaxis(np.abs(weights), layer.output_axis, 0)
        largest = by_output.reshape(len(by_output), -1).max(1)
        constant = self._constant(f"{name}.weights", weights)
        node.input[1] = self.round(constant, constant, largest, kind, axis=layer.output_axis)

    def round(self, tensor: str, name: str, largest: Floats, kind: np.dtype, **axis: int) -> str:
        step = np.maximum(np.asarray(largest, np.float32) / 127, _LEAST_SCALE)
        scale = self._constant(f"{name}.scale", np.asarray(step, kind))
        zero = self._constant(f"{name}.zero", np.zeros(step.shape, np.int8))
        whole = self._node("QuantizeLinear", [tensor, scale, zero], f"{name}.int8", **axis)
        return self._node("DequantizeLinear", [whole, scale, zero], f"{name}.rounded", **axis)

    def _constant(self, name: str, values: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(values, name))
        return name

    def _node(self, kind: str, inputs: list[str], name: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name
