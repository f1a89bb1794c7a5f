"""A small model that learns a teacher's probabilities, alone or as the first half of a cascade."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ordfast.engine.prediction import Floats
from ordfast.errors import InputError
from ordfast.grader import Grader
from ordfast.meter import Meter
from ordfast.model.folder import ModelFolder
from ordfast.model.spec import ModelSpec
from ordfast.nn import OrdinalModel
from ordfast.rows.drift import drift_warning

from .assessing.wording import cascade_lines
from .data.labels import Dataset, problem
from .data.labels.recorded import with_recorded_splits
from .data.labels.splits import with_validation
from .exporting.cascading import write_cascade
from .exporting.export import export
from .fitting import Teaching, fit_dataset
from .recipe import Recipe, make_recipe
from .starting import settings_of_a_student

_STUDENT_SIZE = 128
_GOLDEN = (math.sqrt(5) - 1) / 2  # Its multiples fall evenly between 0 and 1, in any stretch.

Say = Callable[[str], None]


def student_recipe(teacher: ModelSpec, settings: Mapping[str, Any], *, cascade: bool) -> Recipe:
    reading = teacher.preprocessing
    defaults = settings_of_a_student(teacher) | {"loss": "log+rps"}
    if not settings.get("init"):
        defaults["image_size"] = min(_STUDENT_SIZE, reading.size)
    recipe = make_recipe(settings, defaults)
    if "margin" not in settings and not recipe.init:  # So that both see the same part.
        defaults["margin"] = round(reading.margin * recipe.image_size / reading.size)
        recipe = make_recipe(settings, defaults)
    if recipe.loss == "own" or recipe.cig or recipe.epochs == 0:
        raise InputError("a student learns probabilities: it can't have loss=own, cig or 0 epochs")
    if cascade:
        for name in ("fit", "enlarge", "srgb", "trim", "black_level", "white_level"):
            if getattr(recipe, name) != defaults[name]:
                raise InputError(
                    f"a cascade reads each image once, so {name} must be the teacher's: "
                    f"{defaults[name]}"
                )
        if recipe.image_size > reading.size:
            raise InputError(
                f"a cascade's student sees at most the teacher's {reading.size} pixels"
            )
        if recipe.rule not in (None, teacher.rule):
            raise InputError(f"a cascade grades by its teacher's rule, {teacher.rule}")
    return recipe


def distil(
    teacher: Grader,
    dataset: Dataset,
    recipe: Recipe,
    out: Path,
    *,
    labelled: bool,
    max_changed: float | None,
    resume: bool,
    overwrite: bool,
    say: Say,
) -> None:
    """Labels, if the images are `labelled`, only choose the epoch and calibrate."""
    folder = ModelFolder(teacher.model)
    with Meter() as meter:
        dataset, targets = _taught(teacher, dataset, labelled, meter, say)
    teacher.close()
    dataset = with_recorded_splits(dataset, folder.path, recipe.validation_share, recipe.seed)
    dataset = with_validation(dataset, recipe.validation_share, recipe.seed)
    if not labelled:
        dataset = _with_drawn_labels(dataset, targets)
        say(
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
            spec, warnings = write_cascade(folder, alone, held_out, max_changed, out, meter)
        for line in (*cascade_lines(spec), *(f"Warning: {text}" for text in warnings)):
            say(line)

    teaching = Teaching(folder, targets, write)
    fit_dataset(dataset, recipe, out, resume=resume, overwrite=overwrite, teaching=teaching)


def _taught(
    teacher: Grader, dataset: Dataset, labelled: bool, meter: Meter, say: Say
) -> tuple[Dataset, dict[Path, Floats]]:
    """The examples that the teacher can grade, and its probabilities. Test images stay unread."""
    examples = [example for example in dataset.examples if example.split != "test"]
    if not examples:
        raise InputError("all of the images are in the test split, which is kept for `eval`")
    images = (example.image for example in meter.track(examples, "Asking the teacher"))
    rows = teacher.predict(images, on_error="record")
    drift = drift_warning(sum(bool(row.unfamiliar) for row in rows), len(rows))
    if drift:
        say(f"Warning: for the teacher, {drift}")
    kept, targets, failed, odd = [], {}, [], []
    for example, row in zip(examples, rows, strict=True):
        if row.grade is None:
            failed.append(f"{example.path} ({row.error})")
        elif row.unfamiliar and not (labelled or drift):
            odd.append(example.path)  # An archive's stray picture would become a familiar one.
        else:
            kept.append(example if labelled else replace(example, grade=row.grade))
            targets[example.path] = np.array(row.probabilities, np.float32)
    for text in problem("Left out, since they are unfamiliar to the teacher", odd, shown=3):
        say(text)
    if not kept:
        raise InputError(f"the teacher can grade none of the images: {failed[0]}")
    for text in problem("left out, since the teacher can't grade them", failed):
        say(f"Warning: {text}")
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
