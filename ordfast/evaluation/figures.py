"""Scoring a model on labelled images, through the engine that grades."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..engine.orders import Options
from ..errors import InputError
from ..grader import Grader
from ..labels import Dataset, problem
from ..labels.splits import unit_of
from ..meter import Meter
from ..model.calibration import Pooling
from ..model.scale import position_of
from ..rows.drift import drift_warning
from ..rows.results import Results
from ..rows.row import Row
from ..rows.screening import Screening
from ..rows.wording import answer_scores
from ..sources.inputs import items_of
from ..sources.names import path_id
from .cases import Cases, by_subject, cases_of
from .metrics import Figures, minority_grades, never_given
from .scoring import Scoring, ScreeningOptions, check_asked

Warn = Callable[[str], None]

_MOST_CATEGORIES = 100


@dataclass(frozen=True)
class Questions:
    """What to score, beyond the figures that are always given."""

    screening: ScreeningOptions = field(default_factory=ScreeningOptions)
    minority: Sequence[str | int] | None = None
    by_subject: Pooling | None = None
    against: Grader | None = None


def score(
    grader: Grader, dataset: Dataset, meter: Meter, questions: Questions | None = None
) -> tuple[Figures, Results[Row], Counter[int | str]]:
    """Of all of `dataset`: the scores, the rows as they were flagged, and their clock's counts."""
    questions, grades, warn = questions or Questions(), grader.grades, meter.warn
    _check(grader, dataset, questions)
    few = _minority(grader, dataset, questions)
    rows, counts = _rows(grader, dataset, meter)
    their_rows = _rows(questions.against, dataset, meter)[0] if questions.against else rows
    unread = {
        index: f"{row.id} ({row.error or theirs.error})"
        for index, (row, theirs) in enumerate(zip(rows, their_rows, strict=True))
        if row.error or theirs.error
    }
    for text in problem("not scored, since they can't be graded", list(unread.values())):
        warn(text)
    scored = _scored(dataset, set(unread), questions, warn)

    cases = _cases(rows, dataset, scored, questions)
    scoring = Scoring(cases, grader.spec, questions.screening, few)
    scores: Figures = {"model_id": grader.model_id, "rule": grader.spec.rule, **scoring.scores()}
    scores |= {
        "by_subject": questions.by_subject,
        "images": len(scored),
        "errors": len(unread),
        "subjects": len(set(cases.subjects)),
        "grades": list(grades),
        "minority": [grades[position] for position in few],
        "intervals": scoring.intervals(),
        "reliability": scoring.outcomes.reliability(),
        "roc": scoring.curves(),
        **answer_scores(counts),
    }
    for name, inside in _categories(dataset, scored).items():
        part = _cases(rows, dataset, inside, questions)
        scores.setdefault("categories", {})[name] = {
            "images": len(inside),
            "subjects": len(set(part.subjects)),
            **(own := scoring.of_others(part)).scores(),
            "intervals": own.intervals(),
        }
    if questions.against:
        theirs = _cases(their_rows, dataset, scored, questions)
        rival = Scoring(theirs, questions.against.spec, questions.screening, few)
        scores["against"] = _compared(scoring, scores, rival, questions.against, warn)
    _warn_of(scores, grader, [rows[index] for index in scored], warn)
    if screening := scores.get("screening"):
        point = Screening(grades.index(screening["at_least"]), screening["threshold"])
        rows = [_flagged(row, point) for row in rows]
    return scores, Results(rows, grades), counts


def _check(grader: Grader, dataset: Dataset, questions: Questions) -> None:
    check_asked(grader.spec, questions.screening)
    if questions.against:
        if questions.against.grades != grader.grades:
            raise InputError(
                f"the models can't be compared: one has the grades {', '.join(grader.grades)}, "
                f"and the other {', '.join(questions.against.grades)}"
            )
        check_asked(questions.against.spec, questions.screening)
    if questions.by_subject:
        dataset.check_subjects()
    if (count := len({example.category for example in dataset.examples})) > _MOST_CATEGORIES:
        raise InputError(f"--by takes at most {_MOST_CATEGORIES} values, and there are {count:,}")


def _minority(grader: Grader, dataset: Dataset, questions: Questions) -> list[int]:
    grades = grader.grades
    if questions.minority is not None:
        return sorted({position_of(str(grade).strip(), grades) for grade in questions.minority})
    counts = np.bincount(dataset.positions(dataset.examples), minlength=len(grades)).tolist()
    return minority_grades(grader.spec.training.get("images_by_grade") or counts)


def _rows(grader: Grader, dataset: Dataset, meter: Meter) -> tuple[list[Row], Counter[int | str]]:
    maker = grader.row_maker
    options = Options(grader.spec.preprocessing, grader.max_pixels, maker.wanted(False))
    items = items_of(
        (example.image for example in meter.track(dataset.examples)), grader.max_pixels
    )
    rows: list[Row] = []
    for part in grader.parts(items, options):
        rows += maker.rows(part, False, "record")
    named = [
        replace(row, id=path_id(str(example.path))) if example.embedded else row
        for row, example in zip(rows, dataset.examples, strict=True)
    ]
    return named, options.clock.counts


def _scored(dataset: Dataset, unread: set[int], questions: Questions, warn: Warn) -> list[int]:
    """The places of the images to score. A subject's unread image may be its worst."""
    examples = dataset.examples
    if questions.by_subject:
        partial = {unit_of(examples[index]) for index in unread}
        for text in problem("subjects not scored, since an image is missing", sorted(partial)):
            warn(text)
        unread = {index for index, example in enumerate(examples) if unit_of(example) in partial}
    if len(unread) == len(examples):
        raise InputError("none of the images can be scored")
    return [index for index in range(len(examples)) if index not in unread]


def _categories(dataset: Dataset, places: Sequence[int]) -> dict[str, list[int]]:
    found = defaultdict(list)
    for index in places:
        if category := dataset.examples[index].category:
            found[category].append(index)
    return dict(sorted(found.items()))


def _cases(
    rows: Sequence[Row], dataset: Dataset, places: Sequence[int], questions: Questions
) -> Cases:
    examples = [dataset.examples[index] for index in places]
    subjects = list(map(unit_of, examples))
    images = cases_of([rows[index] for index in places], dataset.positions(examples), subjects)
    return by_subject(images, questions.by_subject) if questions.by_subject else images


def _compared(
    ours: Scoring, our_scores: Figures, theirs: Scoring, rival: Grader, warn: Warn
) -> Figures:
    scores = theirs.scores()
    screened = [s.get("screening", {}).get("at_least") for s in (our_scores, scores)]
    if None not in screened and screened[0] != screened[1]:
        raise InputError(
            f"the models screen for different grades, {' and '.join(screened)}: pass --at-least"
        )
    for text in never_given(rival.grades, scores["confusion"], rival.spec.rule):
        warn(f"by the other model, {text}")
    return {"model_id": rival.model_id, "rule": rival.spec.rule, **scores, **ours.against(theirs)}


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
            "construction. `ordfast calibrate` sets one that holds on new subjects"
        )
    if (calibration := spec.calibration) is None:
        return
    if not scores["by_subject"] and ends["coverage"][1] < calibration.coverage:
        warn(
            f"the ranges hold {scores['coverage']:.1%} of these labels, and were set to hold "
            f"{100 * calibration.coverage:g}%: calibrate on more images like these"
        )
    point, prefix = calibration.operating_point, "stored_" if "stored_screening" in scores else ""
    if point is None or not (interval := ends.get(f"{prefix}sensitivity")):
        return
    if point.by_subject != scores["by_subject"]:
        if point.by_subject:
            warn(f"the threshold was set for subjects: pass --by-subject {point.by_subject}")
    elif point.sensitivity and interval[1] < point.sensitivity:
        warn(
            f"the stored threshold finds {scores[f'{prefix}screening']['sensitivity']:.1%} of "
            f"those of at least {point.at_least}, and was set to find {100 * point.sensitivity:g}%"
        )


def _flagged(row: Row, screening: Screening) -> Row:
    assert row.schema is not None
    row = replace(row, schema=row.schema._replace(screening=True))
    if row.probabilities is None:
        return row
    chance, flagged = screening.of(row.probabilities, row.unfamiliar)
    return replace(row, at_least=chance, flagged=flagged)
