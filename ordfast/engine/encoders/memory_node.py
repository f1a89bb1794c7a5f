"""Where the memory is in `encoder.onnx`, which for another head than Ord2Seq goes on to logits."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from ...errors import require
from ...model.folder import ENCODER, SPEC, ModelFolder

Tensor = TypeVar("Tensor", bound=Hashable)


class Operation(NamedTuple, Generic[Tensor]):
    """One node of a graph, under its name in ONNX."""

    kind: str
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]


def find_memory(steps: Iterable[Operation[Tensor]], pixels: Tensor, folder: ModelFolder) -> Tensor:
    """What the head takes the mean of, or with `one_pass` the last norm before the head's own."""
    from_pixels, means, norms = {pixels}, [], []
    for step in steps:
        if step.kind != "Shape" and not from_pixels.isdisjoint(step.inputs):
            from_pixels.update(step.outputs)
            if step.kind == "ReduceMean":
                means.append(step.inputs[0])
            elif step.kind == "LayerNormalization":
                norms.append(step.outputs[0])
    encoder, found = folder.spec.encoder, means
    if encoder.one_pass and encoder.transformer:
        # Three in each layer and one after them, less the first, which sees only the query.
        found = norms[: -3 * encoder.transformer.layers]
    if not found:
        raise folder.error(ENCODER, f"doesn't hold the head that {SPEC} describes")
    return found[-1]


def onnx_to_memory(graph: bytes, folder: ModelFolder) -> bytes:
    """The graph without its head."""
    if folder.spec.decoder:
        return graph
    onnx: Any = require("onnx", "cuda", f"a {folder.spec.head} head in TensorRT")
    model = onnx.load_from_string(graph)
    steps = (Operation(node.op_type, node.input, node.output) for node in model.graph.node)
    memory = find_memory(steps, "pixels", folder)
    shape = ["batch", *folder.memory_shape]
    model.graph.node.append(onnx.helper.make_node("Identity", [memory], ["memory"]))
    model.graph.output.append(
        onnx.helper.make_tensor_value_info("memory", onnx.TensorProto.FLOAT, shape)
    )
    return onnx.utils.Extractor(model).extract_model(["pixels"], ["memory"]).SerializeToString()
