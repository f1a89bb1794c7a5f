"""An int8 graph for OpenVINO, made by NNCF: for networks that the native encoder lacks."""

from __future__ import annotations

import io
import math
import tempfile
from collections.abc import Iterable
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from ..engine.encoders.openvino import (
    cpu_core,
    hidden,
    import_openvino,
    int8_weight_bits,
    read_graph,
)
from ..errors import require
from ..model.folder import INT8_GRAPH, INT8_PROBE, INT8_WEIGHTS
from .sample import Int8Encoder, Sample

_MOST_TO_RANK = 24
# NNCF's 0.95 moves so much of the activations' range into the weights that they suffer.
_SMOOTHING = 0.5


def import_nncf() -> Any:
    import_openvino()  # Or NNCF would, with the module that reports usage.
    with hidden("openvino_telemetry"), hidden("torch"):  # NNCF then makes do without them.
        nncf = require("nncf", "int8", "quantising")
    nncf.disable_logging()
    return nncf


def openvino_int8(sample: Sample, max_changed: float) -> Int8Encoder | None:
    """None if no layer can be int8."""
    # NNCF would print its progress bars, and import torch for nothing.
    with redirect_stdout(io.StringIO()), hidden("torch"):
        graph = _quantised(sample, max_changed)
    if not any(op.get_type_name() == "FakeQuantize" for op in graph.get_ops()):
        return None
    openvino = import_openvino()
    with tempfile.TemporaryDirectory() as scratch:
        openvino.save_model(graph, Path(scratch, INT8_GRAPH), compress_to_fp16=False)
        files = {name: Path(scratch, name).read_bytes() for name in (INT8_GRAPH, INT8_WEIGHTS)}
    compiled = cpu_core().compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    memory = np.concatenate([compiled(image[None])[0] for image in sample.source.probe["pixels"]])
    files[INT8_PROBE] = safetensors.numpy.save({"memory": memory})
    return Int8Encoder(files, int8_weight_bits())


def _quantised(sample: Sample, max_changed: float) -> Any:
    """NNCF ranks the layers by how far they move the encoder's output, and reverts the worst."""
    nncf, head = import_nncf(), sample.exact.engine.head
    ranges = import_module("nncf.quantization.range_estimator").RangeEstimatorParametersSet
    for_ranges, check = sample.for_ranges, sample.for_choice

    def agreement(compiled: Any, indices: Iterable[int]) -> tuple[float, list[list[Any]]]:
        tracked = sample.meter.track(list(indices), "Checking a choice of layers")
        outputs = {index: compiled(check[index][None])[0] for index in tracked}
        sample.meter.begin("Choosing layers")
        same = [sample.grades(head, out)[0] == sample.wanted[i] for i, out in outputs.items()]
        if len(same) == len(check) > _MOST_TO_RANK and not all(same):
            sample.meter.say(f"A choice of int8 layers changes {1 - np.mean(same):.1%} of grades")
        return float(np.mean(same)), [[output] for output in outputs.values()]

    sample.meter.begin("Measuring each layer")
    graph = read_graph(sample.source, "fp32")
    attends = any(op.get_type_name() == "Softmax" for op in graph.get_ops())
    images = nncf.Dataset(for_ranges, lambda image: image[None])
    max_drop = (math.floor(max_changed * len(check)) + 0.5) / len(check)
    overflow = nncf.OverflowFix.ENABLE if int8_weight_bits() == 7 else nncf.OverflowFix.DISABLE

    def settings(smoothing: float) -> dict[str, Any]:
        advanced = nncf.AdvancedQuantizationParameters(
            overflow_fix=overflow,
            smooth_quant_alphas=nncf.AdvancedSmoothQuantParameters(matmul=smoothing),
            # NNCF would take the mean of each image's extremes, which clips every stronger image.
            activations_range_estimator_params=None if attends else ranges.MINMAX,
        )
        return {
            "subset_size": len(for_ranges),
            "model_type": nncf.ModelType.TRANSFORMER if attends else None,
            # Between a transformer's linear layers, a depthwise convolution is slower in int8.
            "ignored_scope": nncf.IgnoredScope(
                types=["GroupConvolution"] * attends, validate=False
            ),
            "advanced_parameters": advanced,
        }

    if attends:
        smoothed = nncf.quantize(graph.clone(), images, **settings(_SMOOTHING))
        compiled = cpu_core().compile_model(smoothed, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        if 1 - agreement(compiled, range(len(check)))[0] <= max_drop:
            return smoothed
    # A layer that NNCF reverts gets its old weights but keeps its smoothed input, which ruins it.
    unsmoothed = settings(-1)
    return nncf.quantize_with_accuracy_control(
        graph,
        images,
        nncf.Dataset(range(len(check)), lambda index: check[index][None]),
        agreement,
        max_drop=max_drop,
        advanced_quantization_parameters=unsmoothed.pop("advanced_parameters"),
        advanced_accuracy_restorer_parameters=nncf.AdvancedAccuracyRestorerParameters(
            ranking_subset_size=_MOST_TO_RANK, num_ranking_workers=1
        ),
        **unsmoothed,
    )
