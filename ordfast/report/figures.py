"""An evaluation's figures under plain names, for the terminal and the page alike."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

Scores = Mapping[str, Any]
Rows = list[list[str]]

BETTER = "Clearly better"

_MOST_AREAS = 12
_LOWER_IS_BETTER = ("mae", "mae_expected", "minority_mae", "log_loss")
_NEITHER_IS_BETTER = ("coverage", "coverage_by_grade", "range_size", "unfamiliar", "flagged")


class _Figure(NamedTuple):
    name: str
    key: str
    is_share: bool = True
    place: int | None = None  # In a figure that is a list.


_GRADING = [
    _Figure("Accuracy", "accuracy"),
    _Figure("Within one grade", "within_one"),
    _Figure("Quadratic weighted kappa", "qwk", False),
    _Figure("Mean absolute error, in grades", "mae", False),
    _Figure("Mean absolute error of the expected grade", "mae_expected", False),
    _Figure("Accuracy on the minority grades", "minority_accuracy"),
    _Figure("Mean absolute error on the minority grades", "minority_mae", False),
    _Figure("Labels inside their range", "coverage"),
    _Figure("Grades in a range, on average", "range_size", False),
    _Figure("Unfamiliar", "unfamiliar"),
    _Figure("Expected calibration error", "ece", False),
    _Figure("Log loss", "log_loss", False),
    _Figure("AUC, averaged over the grades", "auc", False),
]
_BY_CATEGORY = ("accuracy", "qwk", "mae", "coverage", "unfamiliar")
_SCREENING = [
    _Figure("Sensitivity", "sensitivity"),
    _Figure("Specificity", "specificity"),
    _Figure("Positive predictive value", "ppv"),
    _Figure("Negative predictive value", "npv"),
    _Figure("Flagged", "flagged"),
]
_SOURCES = {
    "stored": "the model's stored threshold of {threshold:g}",
    "given": "the given threshold of {threshold:g}",
    "default": "the default threshold of {threshold:g}",
    "refitted": "a threshold of {threshold:g}, refitted to these {unit}",
}
_POOLINGS = {"worst": "the worst of its images", "mean": "the mean of its images"}


def unit_of(scores: Scores) -> str:
    return "subjects" if scores["by_subject"] else "images"


def lead(scores: Scores) -> str:
    words = f"Split {scores['split']}: {scores['images']:,} images"
    words += f" of {scores['subjects']:,} subjects"
    words += f", and {scores['errors']:,} that can't be graded." if scores["errors"] else "."
    if scores["trained_on"]:
        words += f" Left out: {scores['trained_on']:,} that the model has met before."
    if scores["by_subject"]:
        words += f" Each subject is scored once, by {_POOLINGS[scores['by_subject']]}."
    return f"{words} Minority grades: {', '.join(scores['minority']) or 'none'}."


def figure_rows(scores: Scores) -> Rows:
    """A header, then each figure that is defined, with its interval."""
    grades, figures = scores["grades"], list(_GRADING)
    if len(grades) <= _MOST_AREAS:
        figures += [
            _Figure(f"AUC for at least {grade}", "auc_at_least", False, place)
            for place, grade in enumerate(grades[1:])
        ]
    figures += [_Figure(f"Recall of {grade}", "recall", True, n) for n, grade in enumerate(grades)]
    figures += [
        _Figure(f"Labels of {grade} inside their range", "coverage_by_grade", True, place)
        for place, grade in enumerate(grades)
    ]
    return _rows(figures, scores, scores, scores.get("against"))


def category_rows(scores: Scores) -> Rows:
    """A header, then the main figures for each value of `--by`. Empty without it."""
    if not (parts := scores.get("categories")):
        return []
    figures = [f for f in _GRADING if f.key in _BY_CATEGORY and f.key in scores]
    figures += _SCREENING[:2] if "screening" in scores else []
    rows = [[scores.get("by") or "Category", "Images", "Subjects", *(f.name for f in figures)]]
    for name, part in parts.items():
        cells = []
        for figure in figures:
            value = _find(part.get("screening", {}) | part, figure)
            ends = _interval(_find(part["intervals"], figure), figure)
            cells.append(f"{_number(value, figure)} ({ends})" if ends else _number(value, figure))
        rows.append([name, f"{part['images']:,}", f"{part['subjects']:,}", *cells])
    return rows


def screenings(scores: Scores) -> Iterator[tuple[str, Rows]]:
    """For each threshold that was scored, a sentence on where it comes from, and its figures."""
    against = scores.get("against", {})
    for prefix in ("stored_", ""):
        if section := scores.get(f"{prefix}screening"):
            words = (
                f"Screening for at least {section['at_least']}, with {_source(section, scores)}."
            )
            theirs = None if prefix else against.get("screening")
            if theirs:
                words += f" {against['model']} is scored with {_source(theirs, scores)}."
            yield words, _rows(_SCREENING, scores, section, theirs, prefix)
    if against and ("screening" in scores) != ("screening" in against):
        lacking = against["model"] if "screening" in scores else scores["model"]
        advice = "Pass --at-least and --sensitivity to score both."
        yield f"Screening isn't compared, since {lacking} has no threshold. {advice}", []


def _source(section: Scores, scores: Scores) -> str:
    return _SOURCES[section["source"]].format(**section, unit=unit_of(scores))


def _rows(
    figures: Sequence[_Figure],
    scores: Scores,
    ours: Scores,
    theirs: Scores | None,
    prefix: str = "",
) -> Rows:
    rows = [["Figure", "Value", "95% interval"]]
    if theirs:
        rows[0][1] = scores["model"]
        rows[0] += [scores["against"]["model"], "Difference", "Paired 95% interval", BETTER]
    for figure in figures:
        if (value := _find(ours, figure)) is None:
            continue
        ends = _find(scores["intervals"], figure._replace(key=prefix + figure.key))
        row = [figure.name, _number(value, figure), _interval(ends, figure)]
        if theirs:
            against = scores["against"]
            paired = _find(against["intervals"], figure)
            row += [
                _number(_find(theirs, figure), figure),
                _number(_find(against["difference"], figure), figure, "+"),
                _interval(paired, figure, "+"),
                _better(paired, figure, scores),
            ]
        rows.append(row)
    return rows


def _better(paired: Sequence[float] | None, figure: _Figure, scores: Scores) -> str:
    """The model's name, where the interval of the difference leaves out 0."""
    if not paired or paired[0] <= 0 <= paired[1] or figure.key in _NEITHER_IS_BETTER:
        return ""
    is_ours = (paired[0] > 0) != (figure.key in _LOWER_IS_BETTER)
    return scores["model"] if is_ours else scores["against"]["model"]


def _find(values: Scores, figure: _Figure) -> Any:
    value = values.get(figure.key)
    return value if value is None or figure.place is None else value[figure.place]


def _number(value: float | None, figure: _Figure, sign: str = "") -> str:
    if value is None:
        return ""
    return f"{value:{sign}z.1%}" if figure.is_share else f"{value:{sign}z.4f}"


def _interval(ends: Sequence[float] | None, figure: _Figure, sign: str = "") -> str:
    return " to ".join(_number(end, figure, sign) for end in ends or ())
