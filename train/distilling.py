"""A small model that learns a teacher's probabilities, alone or as the first half of a cascade."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace as changed

from ordfast.calibration.fitting import fit_calibration
from ordfast.calibration.guarantees import check_confidence
from ordfast.calibration.joining import joined
from ordfast.calibration.observing import observe
from ordfast.calibration.targets import Targets
from ordfast.engine.prediction import Floats
from ordfast.errors import InputError, OptionError
from ordfast.grader import Grader, open_model
from ordfast.images import Pixels
from ordfast.images.resize import shrunk
from ordfast.labels import Dataset, Example, PathName, problem
from ordfast.labels.met import with_kept_sides, with_kept_tests
from ordfast.labels.options import any_images
from ordfast.labels.splits import with_validation
from ordfast.meter import Meter
from ordfast.model.folder import FILES, ModelFolder, ModelName
from ordfast.model.spec import ModelSpec
from ordfast.model.writing import Contents, staged, write_files
from ordfast.nn import OrdinalModel
from ordfast.rows.drift import drift_warning
from ordfast.rows.wording import about_members

from .exporting import export
from .fitting import Teaching, check_start, fit_dataset
from .planning import begun_with, split_options
from .recipe import Recipe, make_recipe
from .starting import ABOUT_THE_IMAGES, reading_of, trained_with

_STUDENT_SIZE = 128
_GOLDEN = (math.sqrt(5) - 1) / 2  # Its multiples fall evenly between 0 and 1, in any stretch.


def student_recipe(
    teacher: ModelSpec, settings: Mapping[str, Any], begun: Mapping[str, Any], *, cascade: bool
) -> Recipe:
    reading = teacher.preprocessing
    defaults = trained_with(teacher, ABOUT_THE_IMAGES) | reading_of(reading) | {"loss": "log+rps"}
    if not settings.get("init"):
        scale = min(1, _STUDENT_SIZE / math.sqrt(math.prod(reading.sides)))
        height, width = (max(8, round(scale * side)) for side in reading.sides)
        defaults["image_size"] = height if height == width else (height, width)
    defaults |= begun
    recipe = make_recipe(settings, defaults)
    if "margin" not in settings and not recipe.init:  # So that both see the same part.
        shrink = recipe.preprocessing.sides[0] / reading.sides[0]
        defaults["margin"] = round(reading.margin * shrink)
        recipe = make_recipe(settings, defaults)
    if recipe.loss == "own" or recipe.cig or recipe.epochs == 0:
        raise InputError("a student learns probabilities: it can't have loss=own, cig or 0 epochs")
    if cascade:
        for name, value in reading_of(reading).items():
            if getattr(recipe, name) != value:
                raise InputError(
                    f"a cascade reads each image once, so {name} must be the teacher's: {value}"
                )
        sizes = np.divide(recipe.preprocessing.sides, reading.sides)
        if sizes.max() > 1.1 * sizes.min() and reading.fit != "squash":
            raise InputError("a cascade's student must have its teacher's shape")
        if sizes.max() > 1:
            raise InputError(
                f"a cascade's student sees at most the teacher's {reading.size} pixels"
            )
        if recipe.rule not in (None, teacher.rule):
            raise InputError(f"a cascade grades by its teacher's rule, {teacher.rule}")
    return recipe


def distil(
    teacher: ModelName,
    images: PathName,
    out: PathName,
    *,
    max_changed: float | None = None,
    confidence: float | None = None,
    resume: bool = False,
    overwrite: bool = False,
    threads: int | None = None,
    progress: bool = False,
    **options: Any,
) -> Path:
    """Train a small model to grade `images` as `teacher` does, and write the model folder `out`.

    `options` are the label options of `ordfast distil`, and training settings. Labels, if the
    images have them, only choose the epoch and calibrate. With `max_changed` it is a cascade.
    """
    folder, out, notices = ModelFolder(teacher), Path(out).resolve(), Meter(shown=progress)
    folder.check_single()
    if out == folder.path.resolve():
        raise OptionError("--out would replace the teacher")
    if max_changed is not None and not 0 <= max_changed <= 1:
        raise OptionError("--max-changed is a share from 0 to 1")
    check_confidence(confidence)
    labelling, settings = split_options(options)
    dataset, labelled = any_images(images, labelling, folder.spec, notices)
    begun = begun_with(settings, [out] * resume)
    recipe = student_recipe(folder.spec, settings, begun, cascade=max_changed is not None)
    check_start(out, [""], resume=resume, overwrite=overwrite)
    dataset = with_kept_tests(dataset, folder, recipe.test_share, recipe.seed)
    aims = Targets.of(folder.spec)
    aims = aims._replace(confidence=confidence or aims.confidence)
    if aims.at_least and (max_changed is not None or not labelled):
        aims = aims.without_threshold()
        if max_changed is None:
            notices.warn(
                "the student has no threshold, since these images have no labels to set one by: "
                "`ordfast calibrate --at-least` adds it"
            )
    loading: dict[str, Any] = {"threads": threads, "frame": recipe.frame}
    with notices, open_model(folder, notices, **loading) as grader:
        dataset, targets = _taught(grader, dataset, labelled, notices)
    dataset = with_kept_sides(dataset, folder, recipe.validation_share, recipe.seed)
    dataset = with_validation(dataset, recipe.validation_share, recipe.seed)
    if not labelled:
        dataset = _with_drawn_labels(dataset, targets)
        notices.say(
            "The images have no labels, so validation and calibration use grades drawn from the "
            "teacher's probabilities. `ordfast eval` and `ordfast calibrate` use real ones"
        )

    def write(student: OrdinalModel, readable: Dataset, meter: Meter) -> None:
        student.training_record["calibrated_on"] = "labels" if labelled else "teacher"
        # The teacher's scale is the student's, whatever the labels were read as.
        student.training_record["labels"] = folder.spec.training.get("labels", {}) | {
            "fingerprint": readable.fingerprint()
        }
        if not labelled:
            student.scores = {}
        if max_changed is None:
            export(student, out, overwrite=True)
            return
        held_out = replace(readable, examples=readable.split("val"))
        with tempfile.TemporaryDirectory() as scratch:
            alone = ModelFolder(export(student, Path(scratch, "student")))
            _write_cascade(alone, folder, held_out, max_changed, aims, out, meter, loading)

    running: dict[str, Any] = {"resume": resume, "overwrite": overwrite, "progress": progress}
    teaching = Teaching(folder, targets, aims, write)
    return fit_dataset(dataset, recipe, out, **running, threads=threads, teaching=teaching)


def _write_cascade(
    student: ModelFolder,
    teacher: ModelFolder,
    held_out: Dataset,
    max_changed: float,
    aims: Targets,
    out: Path,
    meter: Meter,
    loading: Mapping[str, Any],
) -> None:
    """The teacher keeps its probabilities, its rule and its threshold."""
    with (
        Grader(teacher.path, precision="fp32", lone_images=False, **loading) as large,
        Grader(student.path, precision="fp32", lone_images=False, **loading) as small,
    ):

        def as_in_a_cascade(example: Example) -> Pixels:
            return shrunk(large.preprocess(example.image)[None], small.spec.preprocessing.sides)[0]

        second, examples = observe(large, held_out, meter)
        held_out = replace(held_out, examples=examples)
        first, again = observe(small, held_out, meter, read=as_in_a_cascade, preprocessed=True)
    if len(again) < len(examples):
        raise InputError("some of the images can be graded by the teacher but not by the student")
    floats = {name: teacher.read(name) for name in FILES}
    calibration = teacher.spec.calibration
    if calibration and calibration.unpromised() != calibration:
        calibration = calibration.unpromised()
        meter.say(
            "The cascade has its teacher's threshold, but the few referrals that change may lower "
            "the sensitivity. `ordfast calibrate` promises it again"
        )
    kept = changed(teacher.spec, int8_weight_bits=None, calibration=calibration)
    models = Contents.of(student), Contents(kept, floats)
    unfitted = fit_calibration(student.spec, first, aims).unfitted.probabilities
    strange = np.zeros(len(examples), bool)
    if teacher.familiar and calibration and calibration.familiar_limit:
        strange = teacher.familiar.distances(second.pooled) > calibration.familiar_limit
    members, fitted = joined(models, [first, second], aims, max_changed, [unfitted, None], strange)
    spec, files = members.assembled()
    record = spec.training | {"calibrated_on": student.spec.training["calibrated_on"]}
    scores = {"val": fitted.scores} if student.spec.scores else {}
    with staged(out) as new:
        write_files(new, changed(spec, scores=scores, training=record), files)
    meter.say(*about_members(spec))
    if teacher.int8_backends:
        meter.warn("the teacher's int8 encoder is left out: `ordfast quantize` adds both")
    meter.warn(*fitted.warnings)


def _taught(
    teacher: Grader, dataset: Dataset, labelled: bool, meter: Meter
) -> tuple[Dataset, dict[Path, Floats]]:
    """The examples that the teacher can grade, and its probabilities. Test images stay unread."""
    examples = [example for example in dataset.examples if example.split != "test"]
    if not examples:
        raise InputError("all of the images are in the test split, which is kept for `eval`")
    images = (example.image for example in meter.track(examples, "Asking the teacher"))
    rows = teacher.predict(images, on_error="record")
    drift = drift_warning(sum(bool(row.unfamiliar) for row in rows), len(rows))
    if drift:
        meter.warn(f"for the teacher, {drift}")
    kept, targets, failed, odd = [], {}, [], []
    for example, row in zip(examples, rows, strict=True):
        if row.grade is None:
            failed.append(f"{example.path} ({row.error})")
        elif row.unfamiliar and not (labelled or drift):
            odd.append(example.path)  # An archive's stray picture would become a familiar one.
        else:
            kept.append(example if labelled else replace(example, grade=row.grade))
            targets[example.path] = np.array(row.probabilities, np.float32)
    meter.say(*problem("Left out, since they are unfamiliar to the teacher", odd, shown=3))
    if not kept:
        raise InputError(f"the teacher can grade none of the images: {failed[0]}")
    meter.warn(*problem("left out, since the teacher can't grade them", failed))
    return replace(dataset, examples=kept + dataset.split("test")), targets


def _with_drawn_labels(dataset: Dataset, targets: Mapping[Path, Floats]) -> Dataset:
    """Validation labels as uncertain as the teacher is. Its own grades would make the student's
    probabilities too sharp, and its ranges too narrow."""
    positions = np.arange(len(dataset.grades))
    paths = sorted((e.path for e in dataset.split("val")), key=lambda p: targets[p] @ positions)
    drawn = {}
    for place, path in enumerate(paths, 1):
        position = np.searchsorted(targets[path].cumsum()[:-1], place * _GOLDEN % 1)
        drawn[path] = dataset.grades[position]
    examples = [replace(e, grade=drawn.get(e.path, e.grade)) for e in dataset.examples]
    return replace(dataset, examples=examples)
