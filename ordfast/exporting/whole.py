"""`encoder.onnx`, with the resize before it and the head and the columns after it."""

from __future__ import annotations

import json

import numpy as np
import onnx

from ..engine.encoders.memory_node import Operation, find_memory
from ..model.folder import ENCODER, ModelFolder
from . import heads
from .columns import add_columns
from .graph import Graph, Value
from .resize import fitted

PIXELS = "encoder/pixels"
_OLDEST_OPSET = 18  # From which the operators that are added here take their axes as inputs.


def whole_graph(folder: ModelFolder, resize: bool, version: str) -> bytes:
    spec = folder.spec
    model = onnx.compose.add_prefix(onnx.load_from_string(folder.read(ENCODER)), "encoder/")
    _check_operators(model, folder)
    encoder = list(model.graph.node)
    for part in ("node", "input", "output"):
        model.graph.ClearField(part)
    graph = Graph(model.graph)
    sides: list[int | str] = ["height", "width"] if resize else [*spec.preprocessing.sides]
    image = graph.input("image", np.uint8, ["batch", *sides, 3])
    pixels = fitted(image, spec.preprocessing) if resize else image
    pixels.reshape(-1, *spec.preprocessing.shape).op("Identity", output=PIXELS)
    model.graph.node.extend(encoder)
    encoded = Value(graph, f"encoder/{spec.output_name}")
    if spec.decoder:
        add_columns(heads.from_memory(encoded, folder), encoded, folder)
    else:
        steps = (Operation(node.op_type, node.input, node.output) for node in encoder)
        memory = Value(graph, find_memory(steps, PIXELS, folder))
        add_columns(heads.from_logits(encoded, spec), memory, folder)
    model.graph.name, model.producer_name, model.producer_version = "ordfast", "ordfast", version
    facts = {"grades": json.dumps(spec.grades, ensure_ascii=False), "model_id": folder.model_id}
    if point := spec.calibration and spec.calibration.operating_point:
        facts |= {"at_least": point.at_least, "threshold": str(point.threshold)}
    onnx.helper.set_model_props(model, facts)
    return model.SerializeToString()


def _check_operators(model: onnx.ModelProto, folder: ModelFolder) -> None:
    for node in model.graph.node:
        if node.domain not in ("", "ai.onnx"):
            raise folder.error(ENCODER, f"holds {node.op_type}, which isn't a standard operator")
    if all(opset.domain or opset.version < _OLDEST_OPSET for opset in model.opset_import):
        raise folder.error(ENCODER, f"is older than opset {_OLDEST_OPSET}, so it can't be joined")
