"""All of one model's figures on some cases, as functions of a bootstrap's weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from ordfast.errors import InputError
from ordfast.model.spec import ModelSpec
from ordfast.rows.screening import screening_of

from .cases import Cases
from .metrics import Figures, Floats, Outcomes, ratio
from .screening import Ranking, Screen, threshold_for

Source = Literal["stored", "given", "default", "refitted"]

_MOST_CURVES = 8


class Asked(NamedTuple):
    """The screening flags that the user gave."""

    at_least: str | None = None
    sensitivity: float | None = None
    threshold: float | None = None


class _Point(NamedTuple):
    first: int
    threshold: float
    source: Source


class Scoring:
    """`screening` is the threshold that was asked for, or else the model's own.

    If both exist and differ, the model's own is scored too, under names that start with `stored_`.
    """

    def __init__(self, cases: Cases, spec: ModelSpec, asked: Asked, few: Sequence[int]) -> None:
        self._cases, self._grades = cases, spec.grades
        self.outcomes = Outcomes(cases.truth, cases.grade, cases.probabilities, few)
        self._rankings = [
            Ranking(cases.at_least[:, first], cases.truth >= first)
            for first in range(1, len(spec.grades))
        ]
        chosen, stored = _point(cases, spec, asked), _point(cases, spec, Asked())
        self._points = {"": chosen} if chosen else {}
        if stored and stored != chosen:
            self._points["stored_"] = stored

    def figures(self, weights: Floats) -> Figures:
        """`auc` is the mean over the grades of `auc_at_least`, which starts at the second."""
        cases, areas = self._cases, [ranking.auc(weights) for ranking in self._rankings]
        defined = [area for area in areas if area is not None]
        figures = self.outcomes.figures(weights)
        figures |= {"auc": ratio(sum(defined), len(defined)), "auc_at_least": areas}
        if cases.low is not None and cases.high is not None:
            inside = (cases.low <= cases.truth) & (cases.truth <= cases.high)
            figures["coverage"] = ratio(weights @ inside, weights.sum())
            figures["range_size"] = ratio(weights @ (cases.high - cases.low + 1), weights.sum())
        if cases.unfamiliar is not None:
            figures["unfamiliar"] = ratio(weights @ cases.unfamiliar, weights.sum())
        for prefix, point in self._points.items():
            figures |= {prefix + k: v for k, v in self._screen(point).figures(weights).items()}
        return figures

    def scores(self) -> Figures:
        """The figures of all the cases, with each threshold's in a section of its own."""
        ones = np.ones(len(self._cases.truth))
        scores = self.outcomes.scores() | self.figures(ones)
        for prefix, point in self._points.items():
            scores[f"{prefix}screening"] = {
                "at_least": self._grades[point.first],
                "threshold": point.threshold,
                "source": point.source,
                "auc": self._rankings[point.first - 1].auc(ones),
                **{name: scores.pop(prefix + name) for name in self._screen(point).figures(ones)},
            }
        return scores

    def curves(self) -> dict[str, list[list[float]]]:
        """ROC curves by the grade screened for: the one in use, or else all on a short scale."""
        firsts = sorted({point.first for point in self._points.values()})
        if not firsts:
            count = len(self._grades)
            firsts = list(range(1, count)) if count - 1 <= _MOST_CURVES else [count // 2]
        curves = {self._grades[first]: self._rankings[first - 1].curve() for first in firsts}
        return {grade: curve for grade, curve in curves.items() if curve}

    def _screen(self, point: _Point) -> Screen:
        cases = self._cases
        return Screen(cases.at_least[:, point.first], cases.truth >= point.first, point.threshold)


def check_asked(spec: ModelSpec, asked: Asked) -> None:
    """Raise now, before the images are graded, what scoring them would raise for the flags."""
    screening = screening_of(spec, asked.at_least, asked.threshold)
    if screening is None and asked.sensitivity is not None:
        raise InputError("--sensitivity needs --at-least, since the model has no operating point")
    if screening and screening.first == 0:
        raise InputError(f"every image is at least {asked.at_least}: screen for a higher grade")


def _point(cases: Cases, spec: ModelSpec, asked: Asked) -> _Point | None:
    screening = screening_of(spec, asked.at_least, asked.threshold)
    if screening is None:
        return None
    first, threshold = screening
    if asked.sensitivity is not None:
        found = threshold_for(cases.at_least[:, first], cases.truth >= first, asked.sensitivity)
        return _Point(first, found, "refitted")
    if screening == screening_of(spec):
        return _Point(first, threshold, "stored")
    return _Point(first, threshold, "default" if asked.threshold is None else "given")


def difference(ours: Figures, theirs: Figures) -> Figures:
    """Each figure that both have, ours less theirs."""

    def less(one: object, other: object) -> object:
        if isinstance(one, list) and isinstance(other, list):
            return list(map(less, one, other))
        return one - other if isinstance(one, float) and isinstance(other, float) else None

    return {name: less(value, theirs[name]) for name, value in ours.items() if name in theirs}
