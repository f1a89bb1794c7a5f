"""Scores on grade positions, always over the whole scale."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Figures = dict[str, Any]  # None stands for what is undefined.

BINS = 15


class Share(NamedTuple):
    """A figure that is the share of `hits` `among` some of the cases."""

    hits: Mask
    among: Mask


Shares = dict[str, Share | list[Share]]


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

    def shares(self) -> Shares:
        right, everyone = self._right, np.ones(len(self.truth), bool)
        return {
            "accuracy": Share(right, everyone),
            "within_one": Share(np.abs(self.truth - self.predicted) <= 1, everyone),
            "minority_accuracy": Share(right, np.isin(self.truth, self._minority)),
            "recall": [Share(right, self.truth == grade) for grade in range(self._grades)],
        }

    def figures(self, weights: Floats) -> Figures:
        """All but the shares. `mae` is of the given grade, and `mae_expected` of the expected."""
        confusion, positions = self.confusion(weights), np.arange(self._grades)
        total, labelled = confusion.sum(), confusion.sum(1)
        apart = np.abs(positions[:, None] - positions)
        by_chance = (apart**2 * np.outer(labelled, confusion.sum(0))).sum() / total
        disagreement = ratio((apart**2 * confusion).sum(), by_chance)
        errors, few = (apart * confusion).sum(1), self._minority
        return {
            "mae": ratio(errors.sum(), total),
            "mae_expected": ratio(weights @ self._expected_error, total),
            "qwk": None if disagreement is None else 1 - disagreement,
            "minority_mae": ratio(errors[few].sum(), labelled[few].sum()),
            "ece": float(np.abs(self.gaps(weights)).sum()),
            "log_loss": ratio(weights @ self._surprise, total),
        }

    def gaps(self, weights: Floats) -> Floats:
        """Each bin's confidence less its accuracy, times its share of the images."""
        gaps = np.bincount(self._bin, weights * (self._confidence - self._right), BINS)
        return gaps / weights.sum()

    def confusion(self, weights: Floats | None = None) -> NDArray[Any]:
        """Labels down, grades across."""
        return np.bincount(self._cell, weights, self._grades**2).reshape(self._grades, -1)

    def scores(self) -> Figures:
        ones = np.ones(len(self.truth))
        figures = ratios(self.shares(), ones) | self.figures(ones)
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


def for_each(shares: Shares, measure: Callable[[Share], Any]) -> Figures:
    return {
        name: measure(share) if isinstance(share, Share) else list(map(measure, share))
        for name, share in shares.items()
    }


def ratios(shares: Shares, weights: Floats) -> Figures:
    return for_each(shares, lambda s: ratio(weights @ (s.hits & s.among), weights @ s.among))


def minority_grades(images_by_grade: Sequence[int]) -> list[int]:
    """Those with less than an even share of the images."""
    even = sum(images_by_grade) / len(images_by_grade)
    return [position for position, count in enumerate(images_by_grade) if count < even]


def never_given(grades: Sequence[str], confusion: ArrayLike, rule: str) -> list[str]:
    """A warning, if there are grades that labels have and that no image was given."""
    counts = np.asarray(confusion)
    missed = np.flatnonzero((counts.sum(1) > 0) & (counts.sum(0) == 0))
    if not len(missed):
        return []
    names = ", ".join(grades[position] for position in missed[:12])
    if len(missed) > 12:
        names += f" and {len(missed) - 12} more"
    text = (
        f"no image was given the grade {names}, which {counts[missed].sum():,} have as their label"
    )
    if rule != "cuts":
        text += ". `ordfast calibrate --rule cuts` gives each grade as often as the labels have it"
    return [text]


def ratio(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
