"""The operating point: the threshold at which an image, or a subject, is referred."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..evaluation.cases import Subjects
from ..evaluation.metrics import Figures, ratios
from ..evaluation.screening import screening_shares
from ..model.calibration import OperatingPoint, Pooling
from ..model.rules import Floats, Positions
from ..model.scale import position_of
from . import guarantees
from .targets import Targets


class Referrals:
    """Labelled images as the cases that are screened: themselves, or their subjects."""

    def __init__(
        self,
        grades: Sequence[str],
        truth: Positions,
        subjects: Sequence[str],
        at_least: str,
        pooling: Pooling | None,
    ) -> None:
        self._first, self._pooling = position_of(at_least, grades), pooling
        if self._first == 0:
            raise InputError(f"every image is at least {at_least}: screen for a higher grade")
        self._groups, self._subjects = Subjects(subjects), np.array(subjects)
        if pooling:
            truth, self._subjects = self._groups.grades(truth, pooling), self._groups.names
        self.positive = truth >= self._first

    def chances(self, probabilities: Floats) -> NDArray[Any]:
        chances = probabilities[:, self._first :].sum(1)
        return self._groups.pooled(chances, self._pooling) if self._pooling else chances

    def point(self, views: Sequence[Floats], targets: Targets) -> OperatingPoint:
        """It keeps its sensitivity for each of the `views`, which are the images' probabilities."""
        assert targets.at_least is not None
        if targets.sensitivity is None:
            assert targets.threshold is not None
            return OperatingPoint(targets.at_least, targets.threshold, by_subject=self._pooling)
        if self.positive.all() or not self.positive.any():
            raise InputError("screening needs images both below the grade and at or above it")
        subjects, aim = self._subjects[self.positive], targets.sensitivity
        chances = (self.chances(view)[self.positive] for view in views)
        threshold, promise = min(
            guarantees.threshold_for(each, subjects, aim, targets.confidence) for each in chances
        )
        promised = round(promise.share, 4)
        return OperatingPoint(
            targets.at_least, threshold, aim, self._pooling, promised, promise.subjects
        )

    def figures(self, probabilities: Floats, threshold: float) -> Figures:
        shares = screening_shares(self.chances(probabilities) >= threshold, self.positive)
        return ratios(shares, np.ones(len(self.positive)))


def shortfall(point: OperatingPoint, confidence: float) -> list[str]:
    """A warning, if the threshold can't promise the sensitivity that was asked for."""
    if point.sensitivity is None or point.promised is None:
        return []
    if point.promised >= round(point.sensitivity, 4):
        return []
    needed = guarantees.subjects_needed(1 - point.sensitivity, confidence)
    return [
        f"only {point.subjects:,} subjects are of at least {point.at_least}, so the threshold "
        f"flags them all and can promise a sensitivity of {point.promised:.1%}. "
        f"{100 * point.sensitivity:g}% "
        + (f"needs {needed:,}, with equal numbers of images" if needed else "can never be promised")
    ]
