"""Scores for finding the images at or above a grade, from each image's probability of that."""

from __future__ import annotations

import math

import numpy as np

from ..errors import InputError
from .metrics import Floats, Mask, Share, Shares, ratio

_MOST_POINTS = 200


def threshold_at(chances: Floats, positive: Mask, sensitivity: float) -> float:
    """The highest threshold that flags `sensitivity` of these very images, to compare models at."""
    if positive.all() or not positive.any():
        raise InputError("screening needs images both below the grade and at or above it")
    needed = max(1, math.ceil(round(sensitivity * positive.sum(), 9)))
    # Rounded down, so that the printed figure still flags the image that set it.
    return math.floor(np.sort(chances[positive])[-needed] * 1e6) / 1e6


class Ranking:
    """How well the chances put positive images above the others, whatever the threshold."""

    def __init__(self, chances: Floats, positive: Mask) -> None:
        self._positive = positive
        self._level = np.unique(-chances, return_inverse=True)[1]  # Ties share one.

    def auc(self, weights: Floats) -> float | None:
        """The area under the ROC curve. A tie counts as half."""
        hits, alarms = self._by_level(weights)
        return ratio(alarms @ (hits.cumsum() - hits / 2), hits.sum() * alarms.sum())

    def curve(self) -> list[list[float]]:
        """Points of the ROC curve, as [1 - specificity, sensitivity]. Empty if it has none."""
        hits, alarms = self._by_level(np.ones(len(self._level)))
        if not hits.any() or not alarms.any():
            return []
        points = np.column_stack([alarms.cumsum() / alarms.sum(), hits.cumsum() / hits.sum()])
        steps = (points.sum(1) / 2 * _MOST_POINTS).astype(int)  # Even, along the curve.
        kept = np.append(np.diff(steps) > 0, True)
        return [[0.0, 0.0], *points[kept].round(4).tolist()]

    def _by_level(self, weights: Floats) -> tuple[Floats, Floats]:
        hits = np.bincount(self._level, weights * self._positive).astype(float)
        return hits, np.bincount(self._level, weights) - hits


def screening_shares(flagged: Mask, positive: Mask) -> Shares:
    return {
        "sensitivity": Share(flagged, positive),
        "specificity": Share(~flagged, ~positive),
        "ppv": Share(positive, flagged),
        "npv": Share(~positive, ~flagged),
        "flagged": Share(flagged, np.ones(len(flagged), bool)),
    }
