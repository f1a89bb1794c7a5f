"""An int8 encoder that changes no more grades than the user allows."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from ordfast.engine.encoders.native.networks import why_unsupported
from ordfast.engine.processor import fastest_float
from ordfast.errors import InputError, ModelError, require
from ordfast.grader import Grader
from ordfast.images import Pixels
from ordfast.model import folder as files

from .calibrating import keep_calibration
from .folder_writing import check_destination, staged, write_files
from .int8_native import NativeInt8
from .int8_openvino import import_nncf, openvino_int8
from .int8_trial import Trial

FEWEST_IMAGES = 20
_MOST_TO_CALIBRATE = 200


@dataclass(frozen=True)
class Comparison:
    """The grades of the images that didn't calibrate, and images a second, by precision."""

    first: int  # The place of the first of those images.
    grades: dict[str, list[int | None]]
    speeds: dict[str, float]

    @property
    def changed(self) -> float:
        return float(np.mean(np.not_equal(self.grades["fp32"], self.grades["int8"])))  # type: ignore[arg-type]


def quantize(
    exact: Grader,
    pixels: Sequence[Pixels],
    out: Path,
    *,
    max_changed: float,
    overwrite: bool,
    report: Callable[[str], None],
    gpu: bool = False,
    for_openvino: bool = False,
) -> Comparison:
    """`exact` is the model in fp32 on the CPU, and `pixels` are preprocessed and shuffled."""
    check_destination(out, overwrite)
    source = files.ModelFolder(exact.model)
    native = not for_openvino and why_unsupported(source.spec) is None
    if not native:
        import_nncf()
    if gpu:
        require("onnx", "int8", "quantising for GPUs")
    if len(pixels) < FEWEST_IMAGES:
        raise InputError(
            f"quantising needs {FEWEST_IMAGES} readable images, and there are {len(pixels)}"
        )
    first = min(_MOST_TO_CALIBRATE, len(pixels) // 3)
    report(f"Calibrating on {first} images, and checking on {len(pixels) - first} others")
    wanted = [row.grade_index for row in exact.predict(pixels[first:], preprocessed=True)]
    trial = Trial(exact, source, pixels[:first], pixels[first:], wanted, report)
    for_gpus, scores = {}, {k: v for k, v in source.spec.scores.items() if k != "int8_gpu"}
    if gpu:
        from .int8_tensorrt import tensorrt_int8

        for_gpus[files.INT8_TENSORRT], changed = tensorrt_int8(trial, max_changed)
        scores["int8_gpu"] = {"count": len(wanted), "changed": changed}
    within = NativeInt8(trial) if native else partial(openvino_int8, trial)
    with staged(out) as new:
        # The search's count can differ by a few near ties from the engine's, which is what holds.
        for allowed in (max_changed, max_changed / 2, 0):
            if not (encoder := within(allowed)):
                break
            spec = msgspec.structs.replace(source.spec, int8_weight_bits=encoder.weight_bits)
            kept = (name for name in source.files if name not in files.INT8_FILES)
            contents = {name: source.read(name) for name in kept} | encoder.files | for_gpus
            report("Checking the new model, and timing it")
            write_files(new, spec, contents)
            found = _compare(new, exact, pixels, first)
            if found.changed <= max_changed:
                spec = keep_calibration(spec, exact, new, pixels[first:])
                record = {"int8": {"count": len(pixels) - first, "changed": found.changed}}
                write_files(new, msgspec.structs.replace(spec, scores=scores | record), contents)
                return found
            report(f"int8 changes {found.changed:.1%} of grades, which is too many")
        raise ModelError(
            f"no layer can be int8 without changing over {max_changed:.1%} of grades: "
            "raise --max-changed"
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
