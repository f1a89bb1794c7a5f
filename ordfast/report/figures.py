"""An evaluation's figures under plain names, for the terminal and the page alike."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

Scores = Mapping[str, Any]
Rows = list[list[str]]

_MOST_AREAS = 12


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
    "refitted": "a threshold of {threshold:g}, refitted to these images",
}
_POOLINGS = {"worst": "the worst of its images", "mean": "the mean of its images"}


def lead(scores: Scores) -> str:
    words = f"Split {scores['split']}: {scores['images']:,} images"
    words += f" of {scores['subjects']:,} subjects"
    words += f", and {scores['errors']:,} that can't be graded." if scores["errors"] else "."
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
    return _rows(figures, scores, scores, scores.get("against"))


def screenings(scores: Scores) -> Iterator[tuple[str, Rows]]:
    """For each threshold that was scored, a sentence on where it comes from, and its figures."""
    for prefix in ("stored_", ""):
        if section := scores.get(f"{prefix}screening"):
            words = f"Screening for at least {section['at_least']}, with {_source(section)}."
            theirs = None if prefix else scores.get("against", {}).get("screening")
            if theirs:
                words += f" The other is scored with {_source(theirs)}."
            yield words, _rows(_SCREENING, scores, section, theirs, prefix)


def _source(section: Scores) -> str:
    return _SOURCES[section["source"]].format(**section)


def _rows(
    figures: Sequence[_Figure],
    scores: Scores,
    ours: Scores,
    theirs: Scores | None,
    prefix: str = "",
) -> Rows:
    rows = [["Figure", "Value", "95% interval"]]
    if theirs:
        rows[0] += ["Other model", "Difference", "Paired 95% interval"]
    for figure in figures:
        if (value := _find(ours, figure)) is None:
            continue
        ends = _find(scores["intervals"], figure._replace(key=prefix + figure.key))
        row = [figure.name, _number(value, figure), _interval(ends, figure)]
        if theirs:
            against = scores["against"]
            row += [
                _number(_find(theirs, figure), figure),
                _number(_find(against["difference"], figure), figure, "+"),
                _interval(_find(against["intervals"], figure), figure, "+"),
            ]
        rows.append(row)
    return rows


def _find(values: Scores, figure: _Figure) -> Any:
    value = values.get(figure.key)
    return value if value is None or figure.place is None else value[figure.place]


def _number(value: float | None, figure: _Figure, sign: str = "") -> str:
    if value is None:
        return ""
    return f"{value:{sign}z.1%}" if figure.is_share else f"{value:{sign}z.4f}"


def _interval(ends: Sequence[float] | None, figure: _Figure, sign: str = "") -> str:
    return " to ".join(_number(end, figure, sign) for end in ends or ())
