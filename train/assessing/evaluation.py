"""Scoring a model on labelled images, through the engine that grades."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ordfast.engine.orders import Options
from ordfast.errors import InputError
from ordfast.grader import Grader
from ordfast.rows.columns import Record
from ordfast.rows.drift import drift_warning
from ordfast.rows.row import Row
from ordfast.rows.scale import position_of
from ordfast.rows.screening import Screening
from ordfast.sources.inputs import items_of
from ordfast.sources.names import path_id

from ..data.labels import Dataset, problem
from .cases import Cases, Pooling, by_subject, cases_of
from .metrics import Figures, Outcomes, intervals, minority_grades, never_given
from .observing import Track
from .scoring import Asked, Scoring, check_asked, difference

Warn = Callable[[str], None]


@dataclass(frozen=True)
class Plan:
    """What to score, beyond the figures that are always given."""

    screening: Asked = field(default_factory=Asked)
    minority: Sequence[str] | None = None
    by_subject: Pooling | None = None
    against: Grader | None = None


@dataclass(frozen=True)
class Evaluation:
    scores: Figures
    records: list[Record]  # Each image's row, flagged as it was scored, with its `label`.


def evaluate(
    grader: Grader, dataset: Dataset, warn: Warn, plan: Plan | None = None, track: Track = iter
) -> Evaluation:
    """Scores over all of `dataset`."""
    plan, grades = plan or Plan(), grader.grades
    _check(grader, dataset, plan)
    few = _minority(grader, dataset, plan)
    rows, passed_on = _rows(grader, dataset, track)
    their_rows = _rows(plan.against, dataset, track)[0] if plan.against else rows
    unread = {
        index: f"{row.id} ({row.error or theirs.error})"
        for index, (row, theirs) in enumerate(zip(rows, their_rows, strict=True))
        if row.error or theirs.error
    }
    for text in problem("not scored, since they can't be graded", list(unread.values())):
        warn(text)
    scored = _scored(dataset, set(unread), plan, warn)

    cases = _cases(rows, dataset, scored, plan)
    scoring = Scoring(cases, grader.spec, plan.screening, few)
    scores: Figures = {"model_id": grader.model_id, "rule": grader.spec.rule, **scoring.scores()}
    scores |= {
        "by_subject": plan.by_subject,
        "images": len(scored),
        "errors": len(unread),
        "subjects": len(set(cases.subjects)),
        "grades": list(grades),
        "minority": [grades[position] for position in few],
        "intervals": intervals(scoring.figures, cases.subjects),
        "reliability": scoring.outcomes.reliability(),
        "roc": scoring.curves(),
    }
    if grader.spec.cascade:
        scores["passed_on"] = passed_on
    for name in sorted({dataset.examples[index].category or "" for index in scored} - {""}):
        inside = [index for index in scored if dataset.examples[index].category == name]
        part = _cases(rows, dataset, inside, plan)
        found = Outcomes(part.truth, part.grade, part.probabilities, few).scores()
        scores.setdefault("categories", {})[name] = found
    if plan.against:
        theirs = _cases(their_rows, dataset, scored, plan)
        rival = Scoring(theirs, plan.against.spec, plan.screening, few)
        scores["against"] = _compared(scoring, scores, rival, plan.against, cases, warn)
    _warn_of(scores, grader, [rows[index] for index in scored], warn)
    return Evaluation(scores, _records(rows, dataset, scores.get("screening")))


def _check(grader: Grader, dataset: Dataset, plan: Plan) -> None:
    check_asked(grader.spec, plan.screening)
    if plan.against:
        if plan.against.grades != grader.grades:
            raise InputError(
                f"the models can't be compared: one has the grades {', '.join(grader.grades)}, "
                f"and the other {', '.join(plan.against.grades)}"
            )
        check_asked(plan.against.spec, plan.screening)
    if plan.by_subject and not any(example.subject for example in dataset.examples):
        raise InputError(
            "--by-subject needs to know who is pictured: pass --subject-column or --subjects"
        )


def _minority(grader: Grader, dataset: Dataset, plan: Plan) -> list[int]:
    grades = grader.grades
    if plan.minority is not None:
        return sorted({position_of(grade.strip(), grades) for grade in plan.minority})
    counts = np.bincount(dataset.positions(dataset.examples), minlength=len(grades)).tolist()
    return minority_grades(grader.spec.training.get("images_by_grade") or counts)


def _rows(grader: Grader, dataset: Dataset, track: Track) -> tuple[list[Row], int]:
    """Also how many images a cascade passed on."""
    maker, passed_on = grader.row_maker, 0
    options = Options(grader.spec.preprocessing, grader.max_pixels, maker.wanted(False))
    items = items_of((example.image for example in track(dataset.examples)), grader.max_pixels)
    rows: list[Row] = []
    for part in grader.parts(items, options):
        rows += maker.rows(part, False, "record")
        passed_on += part.prediction.count_passed_on if part.prediction else 0
    named = [
        replace(row, id=path_id(str(example.path))) if example.embedded else row
        for row, example in zip(rows, dataset.examples, strict=True)
    ]
    return named, passed_on


def _scored(dataset: Dataset, unread: set[int], plan: Plan, warn: Warn) -> list[int]:
    """The places of the images to score. A subject's unread image may be its worst."""
    examples = dataset.examples
    if plan.by_subject:
        partial = {examples[index].group for index in unread}
        for text in problem("subjects not scored, since an image is missing", sorted(partial)):
            warn(text)
        unread = {index for index, example in enumerate(examples) if example.group in partial}
    if len(unread) == len(examples):
        raise InputError("none of the images can be scored")
    return [index for index in range(len(examples)) if index not in unread]


def _cases(rows: Sequence[Row], dataset: Dataset, places: Sequence[int], plan: Plan) -> Cases:
    examples = [dataset.examples[index] for index in places]
    subjects = [example.group for example in examples]
    images = cases_of([rows[index] for index in places], dataset.positions(examples), subjects)
    return by_subject(images, plan.by_subject) if plan.by_subject else images


def _compared(
    ours: Scoring, our_scores: Figures, theirs: Scoring, rival: Grader, cases: Cases, warn: Warn
) -> Figures:
    """Both models meet the same resamples, so what the cases themselves vary by cancels."""
    scores = theirs.scores()
    screened = [s.get("screening", {}).get("at_least") for s in (our_scores, scores)]
    if None not in screened and screened[0] != screened[1]:
        raise InputError(
            f"the models screen for different grades, {' and '.join(screened)}: pass --at-least"
        )
    for text in never_given(rival.grades, scores["confusion"], rival.spec.rule):
        warn(f"by the other model, {text}")
    paired = intervals(lambda w: difference(ours.figures(w), theirs.figures(w)), cases.subjects)
    ones = np.ones(len(cases.truth))
    return {
        "model_id": rival.model_id,
        "rule": rival.spec.rule,
        **scores,
        "difference": difference(ours.figures(ones), theirs.figures(ones)),
        "intervals": paired,
    }


def _warn_of(scores: Figures, grader: Grader, rows: Sequence[Row], warn: Warn) -> None:
    """What a reader of the figures could miss."""
    spec, ends = grader.spec, scores["intervals"]
    for text in never_given(spec.grades, scores["confusion"], spec.rule):
        warn(text)
    if drift := drift_warning(sum(bool(row.unfamiliar) for row in rows), len(rows)):
        warn(drift)
    if scores.get("screening", {}).get("source") == "refitted":
        warn(
            "the threshold was refitted to these images, so it meets its sensitivity here by "
            "construction. Leave out --sensitivity to score a threshold as it stands"
        )
    calibration = spec.calibration
    if calibration is None or scores["by_subject"]:  # Its aims are for single images.
        return
    if ends["coverage"][1] < calibration.coverage:
        warn(
            f"the ranges hold {scores['coverage']:.1%} of these labels, and were set to hold "
            f"{100 * calibration.coverage:g}%: calibrate on more images like these"
        )
    point, prefix = calibration.operating_point, "stored_" if "stored_screening" in scores else ""
    interval = ends.get(f"{prefix}sensitivity")
    if point and point.sensitivity and interval and interval[1] < point.sensitivity:
        warn(
            f"the stored threshold finds {scores[f'{prefix}screening']['sensitivity']:.1%} of the "
            f"images of at least {point.at_least}, and was set to find {100 * point.sensitivity:g}%"
        )


def _records(rows: Sequence[Row], dataset: Dataset, screening: Figures | None) -> list[Record]:
    if screening:
        point = Screening(dataset.grades.index(screening["at_least"]), screening["threshold"])
        rows = [_flagged(row, point) for row in rows]
    pairs = zip(rows, dataset.examples, strict=True)
    return [row.to_dict() | {"label": example.grade} for row, example in pairs]


def _flagged(row: Row, screening: Screening) -> Row:
    assert row.schema is not None
    row = replace(row, schema=row.schema._replace(screening=True))
    if row.probabilities is None:
        return row
    chance, flagged = screening.of(row.probabilities)
    return replace(row, at_least=chance, flagged=flagged)
