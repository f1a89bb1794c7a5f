"""Making a cascade's folder from two models, and calibrating it as one. It needs no torch."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import safetensors.numpy
from msgspec.structs import replace as changed

from ordfast.errors import InputError
from ordfast.grader import Grader
from ordfast.meter import Meter
from ordfast.model import folder as files
from ordfast.model.calibration import Calibration
from ordfast.model.spec import Cascade, ModelSpec

from ..assessing.calibration import Aims, Fitted, Observations, calibration_of, fit_calibration
from ..assessing.familiarity import limit_for_int8
from ..assessing.observing import Track, observe
from ..assessing.passing_on import Pair, doubts_about
from ..data.labels import Dataset
from ..data.labels.recorded import carry_splits
from .calibrating import in_int8, recalibrated, unchanged_folder
from .folder_writing import Contents, spec_text, staged, write_files

Both = tuple[Observations, Observations]  # The teacher's, and the student's.


def joined(teacher: Contents, student: Contents) -> Contents:
    """`teacher.spec` is the cascade's own. What is familiar is the student's to say."""
    ours, theirs = teacher.spec.calibration, student.spec.calibration
    assert ours is not None and theirs is not None
    calibration = changed(
        ours, familiar_limit=theirs.familiar_limit, familiar_limit_int8=theirs.familiar_limit_int8
    )
    inner = student.files | {files.SPEC: spec_text(*student)}
    outer = {name: data for name, data in teacher.files.items() if name != files.FAMILIAR}
    contents = outer | {files.STUDENT + name: data for name, data in inner.items()}
    return Contents(changed(teacher.spec, calibration=calibration), contents)


def parted(cascade: files.ModelFolder) -> tuple[Contents, Contents]:
    """The teacher and the student, each as a model that stands alone."""
    spec, calibration = cascade.spec, cascade.spec.calibration
    assert calibration is not None
    calibration = changed(calibration, familiar_limit=None, familiar_limit_int8=None)
    own = {name: cascade.read(name) for name in cascade.files if not name.startswith(files.STUDENT)}
    teacher = Contents(changed(spec, cascade=None, calibration=calibration), own)
    return teacher, Contents.of(cascade.first)


def write_cascade(
    teacher: files.ModelFolder,
    student: files.ModelFolder,
    held_out: Dataset,
    max_changed: float,
    out: Path,
    meter: Meter,
) -> tuple[ModelSpec, list[str]]:
    """The teacher keeps its temperature and its rule, so that it gives the grades that it gave."""
    spec, small = teacher.spec, Contents.of(student)
    floats = {name: teacher.read(name) for name in files.FILES}
    untried = Cascade(tilt=0, max_changed=max_changed, images=1, changed=0, passed_on=0)
    walking = Calibration(images=1, rule="walk", coverage=0.9, tail=0)
    calibration, aims = spec.calibration or walking, Aims.of(spec)._replace(rule=spec.rule)
    spec = changed(spec, calibration=calibration, cascade=untried, int8_weight_bits=None)
    warnings: list[str] = []
    with tempfile.TemporaryDirectory() as draft:
        write_files(Path(draft), *joined(Contents(spec, floats), small))
        with Grader(draft, precision="fp32", lone_images=False) as grader:
            seen, _ = _observe_both(grader, held_out, warnings.append, meter.track)
    fitted, large, small = _fit(Contents(spec, floats), small, seen, aims, max_changed)
    scores = {"val": fitted.scores} if student.spec.scores else {}
    record = student.spec.training["calibrated_on"]
    spec = changed(large.spec, scores=scores, training=spec.training | {"calibrated_on": record})
    with staged(out) as new:
        write_files(new, *joined(large._replace(spec=spec), small))
    if teacher.int8_backends:
        warnings.append("the teacher's int8 encoder is left out: `ordfast quantize` adds both")
    assert spec.cascade is not None
    return spec, warnings + doubts_about(spec.cascade)


def calibrate_cascade(
    exact: Grader,
    dataset: Dataset,
    aims: Aims,
    out: Path,
    warn: Callable[[str], None],
    track: Track = iter,
) -> tuple[Fitted, ModelSpec]:
    """As `calibrate`. The teacher's grades change, so what is passed on is chosen again."""
    source = unchanged_folder(exact)
    assert source.spec.cascade is not None
    seen, dataset = _observe_both(exact, dataset, warn, track)
    large, small = parted(source)
    large = recalibrated(large, fit_calibration(large.spec, seen[0], aims))
    small = recalibrated(small, fit_calibration(small.spec, seen[1], aims))
    aims = aims._replace(rule=large.spec.rule)
    fitted, large, small = _fit(large, small, seen, aims, source.spec.cascade.max_changed)
    spec = changed(large.spec, scores={"calibration": fitted.scores})
    assert spec.cascade is not None
    if source.int8_on_cpus:
        with in_int8(exact.model, exact) as quantised:
            rounded, again = _observe_both(quantised, dataset, warn, track)
        if len(again.examples) < len(dataset.examples):
            raise InputError("some of the images can be graded in fp32 but not in int8")
        before, after = (
            Pair(spec, teacher, small.spec, student).outcome(spec.cascade.tilt).grade
            for teacher, student in (seen, rounded)
        )
        spec.scores["int8"] = {"count": len(before), "changed": float((before != after).mean())}
        own = small.spec.calibration
        if fitted.familiar and own and own.familiar_limit:
            pooled = seen[1].pooled, rounded[1].pooled
            limit = limit_for_int8(fitted.familiar, own.familiar_limit, *pooled)
            own = changed(own, familiar_limit_int8=limit)
            small = small._replace(spec=changed(small.spec, calibration=own))
    with staged(out) as new:
        write_files(new, *joined(large._replace(spec=spec), small))
    carry_splits(source.path, out)
    return replace(fitted, warnings=fitted.warnings + doubts_about(spec.cascade)), spec


def _observe_both(
    grader: Grader, dataset: Dataset, warn: Callable[[str], None], track: Track
) -> tuple[Both, Dataset]:
    teacher, examples = observe(grader, dataset, warn, track, "teacher")
    dataset = replace(dataset, examples=examples)
    student, again = observe(grader, dataset, warn, track, "student")
    if len(again) < len(examples):
        raise InputError("some of the images can be graded by the teacher but not by the student")
    return (teacher, student), dataset


def _fit(
    teacher: Contents, student: Contents, seen: Both, aims: Aims, max_changed: float
) -> tuple[Fitted, Contents, Contents]:
    """Choose what is passed on, and then fit the ranges and the threshold to what the two give."""
    spec = teacher.spec
    assert spec.calibration is not None and student.spec.calibration is not None
    pair = Pair(spec, seen[0], student.spec, seen[1])
    cascade = pair.choose(max_changed)
    outcome = pair.outcome(cascade.tilt)
    together = seen[1]._replace(walk=outcome.walk)
    fitted = calibration_of(spec, together, outcome.probabilities, aims, spec.calibration.cuts)
    teacher = teacher._replace(spec=changed(spec, calibration=fitted.calibration, cascade=cascade))

    own = changed(student.spec.calibration, familiar_limit=fitted.calibration.familiar_limit)
    contents = {name: data for name, data in student.files.items() if name != files.FAMILIAR}
    if fitted.familiar:
        contents[files.FAMILIAR] = safetensors.numpy.save(fitted.familiar._asdict())
    return fitted, teacher, Contents(changed(student.spec, calibration=own), contents)
