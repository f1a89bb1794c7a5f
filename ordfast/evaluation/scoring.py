"""All of one model's figures on some cases, with their intervals."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from ..calibration.guarantees import share_interval
from ..errors import InputError
from ..model.spec import ModelSpec
from ..rows.screening import screening_of
from .cases import Cases, Mistakes, with_repeats
from .intervals import Bootstrap, Weighted
from .metrics import Figures, Floats, Outcomes, Share, Shares, for_each, ratio, ratios
from .screening import Ranking, screening_shares, threshold_at

Source = Literal["stored", "given", "default", "refitted"]

_MOST_CURVES = 8


class ScreeningOptions(NamedTuple):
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

    def __init__(
        self, cases: Cases, spec: ModelSpec, asked: ScreeningOptions, few: Sequence[int]
    ) -> None:
        chosen, stored = _point(cases, spec, asked), _point(cases, spec, ScreeningOptions())
        self._points = {"": chosen} if chosen else {}
        if stored and stored != chosen:
            self._points["stored_"] = stored
        self._grades, self._few = spec.grades, few
        self._take(cases)

    def of_others(self, cases: Cases) -> Scoring:
        """At the same thresholds."""
        other = copy.copy(self)
        other._take(cases)
        return other

    def scores(self) -> Figures:
        """The figures of all the cases, with each threshold's in a section of its own."""
        ones = np.ones(len(self._cases.truth))
        scores = self.outcomes.scores() | self._all_figures(ones)
        for prefix, point in self._points.items():
            scores[f"{prefix}screening"] = {
                "at_least": self._grades[point.first],
                "threshold": point.threshold,
                "source": point.source,
                "auc": self._rankings[point.first - 1].auc(ones),
                **{name: scores.pop(prefix + name) for name in self._screening(point)},
            }
        return scores

    def intervals(self) -> Figures:
        """Noise only adds to the calibration error, so its interval is how far noise moves it."""
        gaps = self.outcomes.gaps(np.ones(len(self._owners)))

        def with_noise(scoring: Scoring) -> Weighted:
            return lambda weights: (
                scoring._figures(weights)
                | {"ece": np.abs(scoring.outcomes.gaps(weights) - gaps).sum()}
            )

        found = self._bootstrap.intervals(with_noise(self), with_noise(self._repeated("any")))
        error, noise = float(np.abs(gaps).sum()), found["ece"][1]
        found["ece"] = [max(0.0, error - noise), min(1.0, error + noise)]
        return found | for_each(
            self._shares, lambda s: share_interval(s.hits[s.among], self._owners[s.among])
        )

    def against(self, theirs: Scoring) -> Figures:
        """Both models meet the same weights, so what the cases themselves vary by cancels."""

        def paired(one: Scoring, other: Scoring) -> Weighted:
            return lambda w: _difference(one._all_figures(w), other._all_figures(w))

        plain = paired(self, theirs)
        ours_wrong = paired(self._repeated("near"), theirs._repeated("none"))
        theirs_wrong = paired(self._repeated("none"), theirs._repeated("near"))
        intervals = self._bootstrap.intervals(plain, ours_wrong, theirs_wrong) | {"ece": None}
        return {"difference": plain(np.ones(len(self._owners))), "intervals": intervals}

    def curves(self) -> dict[str, list[list[float]]]:
        """ROC curves by the grade screened for: the one in use, or else all on a short scale."""
        firsts = sorted({point.first for point in self._points.values()})
        if not firsts:
            count = len(self._grades)
            firsts = list(range(1, count)) if count - 1 <= _MOST_CURVES else [count // 2]
        curves = {self._grades[first]: self._rankings[first - 1].curve() for first in firsts}
        return {grade: curve for grade, curve in curves.items() if curve}

    def _take(self, cases: Cases) -> None:
        self._cases, grades = cases, range(len(self._grades))
        self._owners = np.unique(cases.subjects, return_inverse=True)[1]
        self._bootstrap = Bootstrap(self._owners)
        self.outcomes = Outcomes(cases.truth, cases.grade, cases.probabilities, self._few)
        self._rankings = [Ranking(cases.at_least[:, g], cases.truth >= g) for g in grades[1:]]
        self._shares, everyone = self.outcomes.shares(), np.ones(len(cases.truth), bool)
        if cases.low is not None and cases.high is not None:
            inside = (cases.low <= cases.truth) & (cases.truth <= cases.high)
            self._shares["coverage"] = Share(inside, everyone)
            self._shares["coverage_by_grade"] = [Share(inside, cases.truth == g) for g in grades]
        if cases.unfamiliar is not None:
            self._shares["unfamiliar"] = Share(cases.unfamiliar, everyone)
        for prefix, point in self._points.items():
            self._shares |= {prefix + k: share for k, share in self._screening(point).items()}

    def _repeated(self, mistakes: Mistakes) -> Scoring:
        repeated = self._bootstrap.repeated
        return self.of_others(with_repeats(self._cases, repeated, mistakes))

    def _figures(self, weights: Floats) -> Figures:
        """`auc` is the mean over the grades of `auc_at_least`, which starts at the second."""
        cases, areas = self._cases, [ranking.auc(weights) for ranking in self._rankings]
        defined = [area for area in areas if area is not None]
        figures = self.outcomes.figures(weights)
        figures |= {"auc": ratio(sum(defined), len(defined)), "auc_at_least": areas}
        if cases.low is not None and cases.high is not None:
            figures["range_size"] = ratio(weights @ (cases.high - cases.low + 1), weights.sum())
        return figures

    def _all_figures(self, weights: Floats) -> Figures:
        return ratios(self._shares, weights) | self._figures(weights)

    def _screening(self, point: _Point) -> Shares:
        cases = self._cases
        flagged = cases.at_least[:, point.first] >= point.threshold
        if cases.unfamiliar is not None:
            flagged = flagged | cases.unfamiliar
        return screening_shares(flagged, cases.truth >= point.first)


def check_asked(spec: ModelSpec, asked: ScreeningOptions) -> None:
    """Raise now, before the images are graded, what scoring them would raise for the flags."""
    screening = screening_of(spec, asked.at_least, asked.threshold)
    if screening is None and asked.sensitivity is not None:
        raise InputError("--sensitivity needs --at-least, since the model has no operating point")
    if screening and screening.first == 0:
        raise InputError(f"every image is at least {asked.at_least}: screen for a higher grade")


def _point(cases: Cases, spec: ModelSpec, asked: ScreeningOptions) -> _Point | None:
    screening = screening_of(spec, asked.at_least, asked.threshold)
    if screening is None:
        return None
    first, threshold = screening
    if asked.sensitivity is not None:
        found = threshold_at(cases.at_least[:, first], cases.truth >= first, asked.sensitivity)
        return _Point(first, found, "refitted")
    if screening == screening_of(spec):
        return _Point(first, threshold, "stored")
    return _Point(first, threshold, "default" if asked.threshold is None else "given")


def _difference(ours: Figures, theirs: Figures) -> Figures:
    """Each figure that both have, ours less theirs."""

    def less(one: object, other: object) -> object:
        if isinstance(one, list) and isinstance(other, list):
            return list(map(less, one, other))
        return one - other if isinstance(one, float) and isinstance(other, float) else None

    return {name: less(value, theirs[name]) for name, value in ours.items() if name in theirs}
