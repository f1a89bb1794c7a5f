"""An int8 encoder that changes no more grades than the user allows."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ordfast.engine.cascade import shrunk
from ordfast.engine.encoders.native.networks import why_unsupported
from ordfast.engine.processor import fastest_float
from ordfast.errors import InputError, ModelError, require
from ordfast.grader import Grader
from ordfast.images import Pixels
from ordfast.meter import Meter
from ordfast.model import folder as files
from ordfast.model.spec import ModelSpec

from .calibrating import keep_calibration
from .cascading import joined, parted
from .folder_writing import Contents, check_destination, staged, write_files
from .int8_native import NativeInt8
from .int8_openvino import import_nncf, openvino_int8
from .int8_trial import Trial

FEWEST_IMAGES = 20
_MOST_TO_CALIBRATE = 200


class Wishes(NamedTuple):
    max_changed: float
    gpu: bool
    openvino: bool | None
    report: Callable[[str], None]
    meter: Meter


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
    exact: Grader, pixels: Sequence[Pixels], out: Path, wishes: Wishes, overwrite: bool = False
) -> Comparison:
    """`exact` is the model in fp32 on the CPU, and `pixels` are preprocessed and shuffled."""
    check_destination(out, overwrite)
    report, meter, source = wishes.report, wishes.meter, files.ModelFolder(exact.model)
    backends = _backends(source.spec, wishes.openvino)
    if wishes.gpu:
        require("onnx", "int8", "quantising for GPUs")
    if len(pixels) < FEWEST_IMAGES:
        raise InputError(
            f"quantising needs {FEWEST_IMAGES} readable images, and there are {len(pixels)}"
        )
    first = min(_MOST_TO_CALIBRATE, len(pixels) // 3)
    report(f"Calibrating on {first} images, and checking on {len(pixels) - first} others")
    wanted = _grades(exact, pixels[first:], meter)
    trial = Trial(exact, source, pixels[:first], pixels[first:], wanted, report, meter)
    scores = {k: v for k, v in source.spec.scores.items() if k != "int8_gpu"}
    floats = {name: source.read(name) for name in source.files if name not in files.INT8_FILES}
    model = Contents(replace(source.spec, int8_weight_bits=None), floats)
    if wishes.gpu:
        from .int8_tensorrt import tensorrt_int8

        model.files[files.INT8_TENSORRT], changed = tensorrt_int8(trial, wishes.max_changed)
        scores["int8_gpu"] = {"count": len(wanted), "changed": changed}
    for backend in backends:
        if added := _with_int8(model, backend, trial, wishes.max_changed):
            model = added
        elif backend == backends[0]:
            raise _too_many_changes(wishes.max_changed)
        else:
            report("OpenVINO's int8 changes too many grades, so only the native back end has int8")
    with staged(out) as new:
        report("Timing the new model")
        write_files(new, *model)
        found = _compare(new, exact, pixels, first, meter)
        spec = keep_calibration(model.spec, exact, new, pixels[first:])
        scores["int8"] = {"count": len(wanted), "changed": found.changed}
        write_files(new, replace(spec, scores=scores), model.files)
    return found


def _backends(spec: ModelSpec, openvino: bool | None) -> list[str]:
    """The first must keep the limit. The first release gave every model OpenVINO's int8."""
    backends = ["openvino"] if why_unsupported(spec) else ["native"]
    if backends == ["native"] and (openvino or (openvino is None and find_spec("nncf"))):
        backends.append("openvino")
    if "openvino" in backends:
        import_nncf()
    return backends


def _with_int8(model: Contents, backend: str, trial: Trial, max_changed: float) -> Contents | None:
    """None if no choice of layers keeps the limit."""
    trial.report(f"Choosing the int8 layers for the {backend} back end")
    within = NativeInt8(trial) if backend == "native" else partial(openvino_int8, trial)
    # The search's count can differ by a few near ties from the engine's, which is what holds.
    for allowed in (max_changed, max_changed / 2, 0):
        if not (encoder := within(allowed)):
            return None
        spec = replace(model.spec, int8_weight_bits=encoder.weight_bits)
        candidate = Contents(spec, model.files | encoder.files)
        with tempfile.TemporaryDirectory() as draft:
            write_files(Path(draft), *candidate)
            with _on_cpu(draft, "int8", trial.exact.threads, backend) as grader:
                grades = _grades(grader, trial.check, trial.meter)
        changed = float(np.mean(np.array(grades) != np.array(trial.wanted)))
        if changed <= max_changed:
            return candidate
        trial.report(f"int8 changes {changed:.1%} of grades, which is too many")
    return None


def quantize_cascade(
    exact: Grader, pixels: Sequence[Pixels], out: Path, wishes: Wishes, overwrite: bool = False
) -> Comparison:
    """Each of its two models as if it stood alone, with the limit held by the two together."""
    check_destination(out, overwrite)
    source = files.ModelFolder(exact.model)
    teacher, student = parted(source)
    small = list(shrunk(np.stack(pixels), student.spec.preprocessing.size)) if pixels else []
    with staged(out) as new:
        for allowed in (wishes.max_changed, wishes.max_changed / 2, 0):
            each = wishes._replace(max_changed=allowed)
            wishes.report("First the teacher")
            large, first = _quantized(teacher, pixels, each, exact.threads)
            wishes.report("Then the student")
            little, _ = _quantized(student, small, each, exact.threads)
            spec = replace(large.spec, cascade=source.spec.cascade)
            spec, contents = joined(large._replace(spec=spec), little)
            write_files(new, spec, contents)
            found = _compare(new, exact, pixels, first, wishes.meter)
            if found.changed <= wishes.max_changed:
                spec.scores["int8"] = {"count": len(pixels) - first, "changed": found.changed}
                write_files(new, spec, contents)
                return found
            wishes.report(f"Together they change {found.changed:.1%} of grades, which is too many")
        raise _too_many_changes(wishes.max_changed)


def _quantized(
    model: Contents, pixels: Sequence[Pixels], wishes: Wishes, threads: int
) -> tuple[Contents, int]:
    with tempfile.TemporaryDirectory() as before, tempfile.TemporaryDirectory() as after:
        write_files(Path(before), *model)
        with _on_cpu(before, "fp32", threads) as exact:
            found = quantize(exact, pixels, Path(after), wishes)
        return Contents.of(files.ModelFolder(after)), found.first


def _too_many_changes(max_changed: float) -> ModelError:
    return ModelError(
        f"no layer can be int8 without changing over {max_changed:.1%} of grades: "
        "raise --max-changed"
    )


def _on_cpu(model: files.ModelName, precision: str, threads: int, backend: str = "auto") -> Grader:
    return Grader(
        model,
        device="cpu",
        backend=backend,
        precision=precision,
        threads=threads,
        lone_images=False,
    )


def _grades(grader: Grader, pixels: Sequence[Pixels], meter: Meter) -> list[int | None]:
    tracked = meter.track(pixels, f"Grading in {grader.precision}")
    return [row.grade_index for row in grader.predict(tracked, preprocessed=True)]


def _compare(
    model: Path, exact: Grader, pixels: Sequence[Pixels], first: int, meter: Meter
) -> Comparison:
    """Through the engine that will grade, beside the floating type that it would choose."""
    found = Comparison(first, {}, {})
    for precision in dict.fromkeys(["fp32", fastest_float(), "int8"]):
        with _on_cpu(model, precision, exact.threads) as grader:
            start = time.perf_counter()
            grades = found.grades[precision] = _grades(grader, pixels[first:], meter)
            found.speeds[precision] = len(grades) / (time.perf_counter() - start)
    return found
