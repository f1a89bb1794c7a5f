"""An int8 encoder, calibrated with NNCF, that changes no more grades than the user allows."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy

from ordfast.engine.encoders.openvino import hidden, import_openvino, int8_weight_bits, read_graph
from ordfast.engine.processor import fastest_float
from ordfast.errors import InputError, ModelError, require
from ordfast.grader import Grader
from ordfast.images import Pixels
from ordfast.model import folder as files

from .calibrating import keep_calibration
from .folder_writing import check_destination, staged, write_files

FEWEST_IMAGES = 20
_MOST_TO_CALIBRATE, _MOST_TO_RANK = 200, 24


@dataclass(frozen=True)
class Comparison:
    """The grades of the images that didn't calibrate, and images a second, by precision."""

    first: int  # The place of the first of those images.
    grades: dict[str, list[int | None]]
    speeds: dict[str, float]

    @property
    def changed(self) -> float:
        return float(np.mean(np.not_equal(self.grades["fp32"], self.grades["int8"])))  # type: ignore[arg-type]


def import_nncf() -> Any:
    with hidden("openvino_telemetry"):  # NNCF then makes do without it.
        nncf = require("nncf", "int8", "quantising")
    nncf.disable_logging()
    return nncf


def quantize(
    exact: Grader,
    pixels: Sequence[Pixels],
    out: Path,
    *,
    max_changed: float,
    overwrite: bool,
    report: Callable[[str], None],
) -> Comparison:
    """`exact` is the model in fp32 on the CPU, and `pixels` are preprocessed and shuffled."""
    check_destination(out, overwrite)
    import_nncf()
    if len(pixels) < FEWEST_IMAGES:
        raise InputError(
            f"quantising needs {FEWEST_IMAGES} readable images, and there are {len(pixels)}"
        )
    first, source = min(_MOST_TO_CALIBRATE, len(pixels) // 3), files.ModelFolder(exact.model)
    report(f"Calibrating on {first} images, and checking on {len(pixels) - first} others")
    with staged(out) as new:
        # NNCF's count can differ by a few near ties from the engine's, which is the one that holds.
        for allowed in (max_changed, max_changed / 2, 0):
            # NNCF would print its progress bars among the results, and import torch for nothing.
            with redirect_stdout(sys.stderr), hidden("torch"):
                graph = _calibrated(exact, source, pixels[:first], pixels[first:], allowed)
            if not any(op.get_type_name() == "FakeQuantize" for op in graph.get_ops()):
                break
            spec = msgspec.structs.replace(source.spec, int8_weight_bits=int8_weight_bits())
            contents = _contents(graph, source, new)
            write_files(new, spec, contents)
            found = _compare(new, exact, pixels, first)
            if found.changed <= max_changed:
                spec = keep_calibration(spec, exact, new, pixels[first:])
                record = {"int8": {"count": len(pixels) - first, "changed": found.changed}}
                write_files(
                    new, msgspec.structs.replace(spec, scores=spec.scores | record), contents
                )
                return found
            report(f"int8 changes {found.changed:.1%} of grades, which is too many")
        raise ModelError(
            f"no layer can be int8 without changing over {max_changed:.1%} of grades: "
            "raise --max-changed"
        )


def _contents(graph: Any, source: files.ModelFolder, scratch: Path) -> dict[str, bytes]:
    """The files of `source`, the int8 graph, and its output for the probe."""
    openvino = import_openvino()
    openvino.save_model(graph, scratch / files.INT8_GRAPH, compress_to_fp16=False)
    compiled = openvino.Core().compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    outputs = np.concatenate([compiled(image[None])[0] for image in source.probe["pixels"]])
    return {
        **{name: source.read(name) for name in source.files if name not in files.INT8_FILES},
        **{name: (scratch / name).read_bytes() for name in (files.INT8_GRAPH, files.INT8_WEIGHTS)},
        files.INT8_PROBE: safetensors.numpy.save({"memory": outputs}),
    }


def _calibrated(
    exact: Grader,
    source: files.ModelFolder,
    calibration: Sequence[Pixels],
    check: Sequence[Pixels],
    max_changed: float,
) -> Any:
    """NNCF ranks the layers by how far they move the encoder's output, and reverts the worst."""
    head, maker = exact.engine.head, exact.row_maker
    nncf = import_nncf()
    wanted = [row.grade_index for row in exact.predict(check, preprocessed=True)]

    def agreement(compiled: Any, indices: Iterable[int]) -> tuple[float, list[list[Any]]]:
        outputs = {index: compiled(check[index][None])[0] for index in indices}
        same = [maker.grades(head.decode(out, False))[0] == wanted[i] for i, out in outputs.items()]
        return float(np.mean(same)), [[output] for output in outputs.values()]

    graph = read_graph(source, "fp32")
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
        ),
        advanced_accuracy_restorer_parameters=nncf.AdvancedAccuracyRestorerParameters(
            ranking_subset_size=_MOST_TO_RANK, num_ranking_workers=1
        ),
    )


def _compare(model: Path, exact: Grader, pixels: Sequence[Pixels], first: int) -> Comparison:
    """Through the engine that will grade, beside the floating type that it would choose."""
    found = Comparison(first, {}, {})
    for precision in dict.fromkeys(["fp32", fastest_float(), "int8"]):
        with Grader(
            model, device="cpu", precision=precision, threads=exact.threads, lone_images=False
        ) as grader:
            start = time.perf_counter()
            rows = grader.predict(pixels[first:], preprocessed=True)
            found.speeds[precision] = len(rows) / (time.perf_counter() - start)
            found.grades[precision] = [row.grade_index for row in rows]
    return found
