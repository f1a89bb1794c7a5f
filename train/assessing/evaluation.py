"""Scoring a model on labelled images, through the engine that grades."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ordfast.errors import InputError
from ordfast.grader import Grader
from ordfast.rows.columns import Record
from ordfast.rows.scale import position_of
from ordfast.sources.names import path_id

from ..data.labels import Dataset, Example, problem
from .metrics import Figures, Outcomes, Screening, intervals, minority_grades

Warn = Callable[[str], None]


@dataclass(frozen=True)
class Evaluation:
    scores: Figures
    records: list[Record]  # Each image's row, with its `label`.


def evaluate(
    grader: Grader,
    dataset: Dataset,
    warn: Warn,
    *,
    minority: Sequence[str] | None = None,
    screening: tuple[str, float] | None = None,
) -> Evaluation:
    """Scores over all of `dataset`. `screening` is a grade, and the sensitivity wanted from it."""
    grades = grader.grades
    first = screening and position_of(screening[0], grades)
    if minority is None:
        counts = np.bincount(dataset.positions(dataset.examples), minlength=len(grades)).tolist()
        few = minority_grades(grader.spec.training.get("images_by_grade") or counts)
    else:
        few = sorted({position_of(grade.strip(), grades) for grade in minority})

    graded = grader.predict((example.image for example in dataset.examples), on_error="record")
    rows = [
        replace(row, id=path_id(str(example.path))) if example.embedded else row
        for row, example in zip(graded, dataset.examples, strict=True)
    ]
    pairs = list(zip(rows, dataset.examples, strict=True))
    unread = [f"{row.id} ({row.error})" for row in rows if row.error]
    for text in problem("not scored, since they can't be read", unread):
        warn(text)
    if len(unread) == len(rows):
        raise InputError("none of the images can be read")

    def outcomes_of(wanted: Callable[[Example], bool]) -> Outcomes:
        graded = [(row, example) for row, example in pairs if not row.error and wanted(example)]
        return Outcomes(
            dataset.positions([example for _, example in graded]),
            [row.grade_index or 0 for row, _ in graded],
            [row.probabilities or () for row, _ in graded],
            few,
        )

    scored = [example for row, example in pairs if not row.error]
    outcomes, subjects = outcomes_of(lambda _: True), [example.group for example in scored]
    scores: Figures = outcomes.scores() | {
        "errors": len(unread),
        "subjects": len(set(subjects)),
        "grades": list(grades),
        "minority": [grades[position] for position in few],
        "intervals": intervals(outcomes.figures, subjects),
        "reliability": outcomes.reliability(),
    }
    for name in sorted({example.category for example in scored if example.category}):
        part = outcomes_of(lambda example: example.category == name)  # noqa: B023 (called here)
        scores.setdefault("categories", {})[name] = part.scores()
    if screening and first is not None:
        screen = Screening(outcomes, first, screening[1])
        scores["screening"] = {"at_least": grades[first], "threshold": screen.threshold}
        scores["screening"] |= screen.figures(np.ones(len(scored)))
        scores["intervals"] |= intervals(screen.figures, subjects)
    return Evaluation(scores, [row.to_dict() | {"label": e.grade} for row, e in pairs])
