"""An int8 graph for OpenVINO, calibrated with NNCF: for networks that the native encoder lacks."""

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

from ordfast.engine.encoders.openvino import (
    cpu_core,
    hidden,
    import_openvino,
    int8_weight_bits,
    read_graph,
)
from ordfast.errors import require
from ordfast.model.folder import INT8_GRAPH, INT8_PROBE, INT8_WEIGHTS

from .int8_trial import Int8Encoder, Trial

_MOST_TO_RANK = 24


def import_nncf() -> Any:
    with hidden("openvino_telemetry"), hidden("torch"):  # NNCF then makes do without them.
        nncf = require("nncf", "int8", "quantising")
    nncf.disable_logging()
    return nncf


def openvino_int8(trial: Trial, max_changed: float) -> Int8Encoder | None:
    """None if no layer can be int8."""
    # NNCF would print its progress bars, and import torch for nothing.
    with redirect_stdout(io.StringIO()), hidden("torch"):
        graph = _calibrated(trial, max_changed)
    if not any(op.get_type_name() == "FakeQuantize" for op in graph.get_ops()):
        return None
    openvino = import_openvino()
    with tempfile.TemporaryDirectory() as scratch:
        openvino.save_model(graph, Path(scratch, INT8_GRAPH), compress_to_fp16=False)
        files = {name: Path(scratch, name).read_bytes() for name in (INT8_GRAPH, INT8_WEIGHTS)}
    compiled = cpu_core().compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    memory = np.concatenate([compiled(image[None])[0] for image in trial.source.probe["pixels"]])
    files[INT8_PROBE] = safetensors.numpy.save({"memory": memory})
    return Int8Encoder(files, int8_weight_bits())


def _calibrated(trial: Trial, max_changed: float) -> Any:
    """NNCF ranks the layers by how far they move the encoder's output, and reverts the worst."""
    nncf, head = import_nncf(), trial.exact.engine.head
    ranges = import_module("nncf.quantization.range_estimator").RangeEstimatorParametersSet
    calibration, check = trial.calibration, trial.check

    def agreement(compiled: Any, indices: Iterable[int]) -> tuple[float, list[list[Any]]]:
        tracked = trial.meter.track(list(indices), "Checking a choice of layers")
        outputs = {index: compiled(check[index][None])[0] for index in tracked}
        trial.meter.begin("Choosing layers")
        same = [trial.grades(head, out)[0] == trial.wanted[i] for i, out in outputs.items()]
        if len(same) == len(check) > _MOST_TO_RANK and not all(same):
            trial.report(f"A choice of int8 layers changes {1 - np.mean(same):.1%} of grades")
        return float(np.mean(same)), [[output] for output in outputs.values()]

    trial.meter.begin("Measuring each layer")
    graph = read_graph(trial.source, "fp32")
    attends = any(op.get_type_name() == "Softmax" for op in graph.get_ops())
    return nncf.quantize_with_accuracy_control(
        graph,
        nncf.Dataset(calibration, lambda image: image[None]),
        nncf.Dataset(range(len(check)), lambda index: check[index][None]),
        agreement,
        max_drop=(math.floor(max_changed * len(check)) + 0.5) / len(check),
        subset_size=len(calibration),
        model_type=nncf.ModelType.TRANSFORMER if attends else None,
        # Between a transformer's linear layers, a depthwise convolution is slower in int8.
        ignored_scope=nncf.IgnoredScope(types=["GroupConvolution"] * attends, validate=False),
        advanced_quantization_parameters=nncf.AdvancedQuantizationParameters(
            overflow_fix=nncf.OverflowFix.ENABLE
            if int8_weight_bits() == 7
            else nncf.OverflowFix.DISABLE,
            # NNCF's 0.95 moves so much of the activations' range into the weights that they suffer.
            smooth_quant_alphas=nncf.AdvancedSmoothQuantParameters(matmul=0.5),
            # NNCF would take the mean of each image's extremes, which clips every stronger image.
            activations_range_estimator_params=None if attends else ranges.MINMAX,
        ),
        advanced_accuracy_restorer_parameters=nncf.AdvancedAccuracyRestorerParameters(
            ranking_subset_size=_MOST_TO_RANK, num_ranking_workers=1
        ),
    )
