"""Scores on grade positions, always over the whole scale."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ordfast.errors import InputError

Floats = NDArray[np.float64]
Figures = dict[str, Any]  # None stands for what is undefined.

BINS = 15
RESAMPLES = 1000


class Outcomes:
    """Each image's label, grade and probabilities. Weights stand for a bootstrap's resample."""

    def __init__(
        self,
        truth: ArrayLike,
        predicted: ArrayLike,
        probabilities: ArrayLike,
        minority: Sequence[int] = (),
    ) -> None:
        self.truth, self.predicted = np.asarray(truth), np.asarray(predicted)
        self.probabilities = shares = np.asarray(probabilities, np.float64)
        images, self._grades = np.arange(len(shares)), shares.shape[1]
        self._minority = list(minority)
        self._cell = self.truth * self._grades + self.predicted
        self._surprise = -np.log(shares[images, self.truth].clip(1e-15))
        self._expected_error = np.abs(self.truth - shares @ np.arange(self._grades))
        self._confidence, self._right = shares[images, self.predicted], self.truth == self.predicted
        self._bin = np.minimum(self._confidence * BINS, BINS - 1).astype(int)

    def figures(self, weights: Floats) -> Figures:
        """`mae` is of the predicted grade, and `mae_expected` of the expected one."""
        confusion, positions = self.confusion(weights), np.arange(self._grades)
        total, labelled = confusion.sum(), confusion.sum(1)
        apart = np.abs(positions[:, None] - positions)
        by_chance = (apart**2 * np.outer(labelled, confusion.sum(0))).sum() / total
        disagreement = _ratio((apart**2 * confusion).sum(), by_chance)
        gaps = np.bincount(self._bin, weights * (self._confidence - self._right))
        right, errors, few = confusion.diagonal(), (apart * confusion).sum(1), self._minority
        return {
            "accuracy": _ratio(right.sum(), total),
            "mae": _ratio(errors.sum(), total),
            "mae_expected": _ratio(weights @ self._expected_error, total),
            "qwk": None if disagreement is None else 1 - disagreement,
            "within_one": _ratio(confusion[apart <= 1].sum(), total),
            "minority_accuracy": _ratio(right[few].sum(), labelled[few].sum()),
            "minority_mae": _ratio(errors[few].sum(), labelled[few].sum()),
            "ece": _ratio(np.abs(gaps).sum(), total),
            "log_loss": _ratio(weights @ self._surprise, total),
            "recall": list(map(_ratio, right, labelled)),
        }

    def confusion(self, weights: Floats | None = None) -> NDArray[Any]:
        """Labels down, grades across."""
        return np.bincount(self._cell, weights, self._grades**2).reshape(self._grades, -1)

    def scores(self) -> Figures:
        figures = self.figures(np.ones(len(self.truth)))
        return {"count": len(self.truth), **figures, "confusion": self.confusion().tolist()}

    def reliability(self) -> list[Figures]:
        """For each bin of confidence that has images, how often their grade was right."""
        return [
            {
                "count": int(inside.sum()),
                "confidence": float(self._confidence[inside].mean()),
                "accuracy": float(self._right[inside].mean()),
            }
            for inside in (self._bin == number for number in np.unique(self._bin))
        ]


class Screening:
    """The highest threshold on P(at least `first`) that flags `sensitivity` of those images."""

    def __init__(self, outcomes: Outcomes, first: int, sensitivity: float) -> None:
        self._positive = outcomes.truth >= first
        if self._positive.all() or not self._positive.any():
            raise InputError("screening needs images both below the grade and at or above it")
        chances = outcomes.probabilities[:, first:].sum(1)
        needed = max(1, math.ceil(round(sensitivity * self._positive.sum(), 9)))
        # Rounded down, so that the printed figure still flags the image that set it.
        self.threshold = math.floor(np.sort(chances[self._positive])[-needed] * 1e6) / 1e6
        self._flagged = chances >= self.threshold

    def figures(self, weights: Floats) -> Figures:
        positive, flagged = self._positive, self._flagged
        return {
            "sensitivity": _ratio(weights @ (positive & flagged), weights @ positive),
            "specificity": _ratio(weights @ ~(positive | flagged), weights @ ~positive),
        }


def intervals(figures: Callable[[Floats], Figures], subjects: Sequence[str]) -> Figures:
    """Each figure's 95% percentile interval, over resamples of whole subjects."""
    numbers = {subject: number for number, subject in enumerate(dict.fromkeys(subjects))}
    owner, count = np.array([numbers[subject] for subject in subjects]), len(numbers)
    generator = np.random.default_rng(0)
    draws = [
        figures(np.bincount(generator.integers(count, size=count), None, count)[owner] * 1.0)
        for _ in range(RESAMPLES)
    ]

    def ends(values: Sequence[Any]) -> Any:
        if isinstance(values[0], list):
            return [ends(column) for column in zip(*values, strict=True)]
        defined = [value for value in values if value is not None]
        return np.percentile(defined, [2.5, 97.5]).tolist() if defined else None

    return {name: ends([draw[name] for draw in draws]) for name in draws[0]}


def minority_grades(images_by_grade: Sequence[int]) -> list[int]:
    """Those with less than an even share of the images."""
    even = sum(images_by_grade) / len(images_by_grade)
    return [position for position, count in enumerate(images_by_grade) if count < even]


def _ratio(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
