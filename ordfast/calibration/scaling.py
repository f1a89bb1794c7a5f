"""Fitting probabilities to labels: a temperature, and an offset for how common each grade is."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..engine.distributions import log_probabilities
from ..model.rules import Floats, Positions, with_offsets
from ..model.spec import ModelSpec

_OFFSET_DEVIATION = 2.0  # Of the prior, which keeps the offset of an absent grade finite.
_GOLDEN = (math.sqrt(5) - 1) / 2


class Scaling(NamedTuple):
    temperature: float
    offsets: tuple[float, ...] | None = None  # Added to the log of each grade's probability.

    def probabilities(self, margins: Floats, spec: ModelSpec) -> Floats:
        plain = np.exp(log_probabilities(margins, spec, self.temperature))
        return with_offsets(plain, self.offsets)


class ScalingFit:
    """`subjects` is the effective number of them, among these images."""

    def __init__(self, spec: ModelSpec, margins: Floats, truth: Positions, subjects: float) -> None:
        self._spec, self._margins, self._subjects = spec, margins, subjects
        self._targets = np.eye(len(spec.grades))[truth]
        self._none = np.zeros(len(spec.grades))

    def trust_in_offsets(self) -> float:
        """The part of them to keep: 0 unless they fit clearly better than by chance."""
        gain = self._loss(*self._with_free_offsets()) - self._loss(self._temperature(self._none))
        statistic = -2 * gain * self._subjects / len(self._margins)  # Of the likelihood ratio.
        by_chance = 2 * len(self._none) + 2  # Under 3 in 100 calibrations pass this by chance.
        return 1 - (by_chance / statistic) ** 2 if statistic > by_chance else 0.0

    def scaling(self, trust: float = 0.0) -> Scaling:
        if not trust:
            return self._no_surer_than_shown(Scaling(self._temperature(self._none)))
        offsets = (trust * self._with_free_offsets()[1]).round(4)
        fitted = Scaling(self._temperature(offsets), tuple(offsets.tolist()))
        return self._no_surer_than_shown(fitted)

    def _no_surer_than_shown(self, fitted: Scaling) -> Scaling:
        """By Laplace's rule, n right answers can't show that under 1 in n + 2 will be wrong."""

        def excess(temperature: float) -> float:
            shares = fitted._replace(temperature=temperature).probabilities(
                self._margins, self._spec
            )
            return float(shares.max(1).mean()) - (self._subjects + 1) / (self._subjects + 2)

        if excess(fitted.temperature) <= 0:
            return fitted
        warmer = _least(lambda temperature: abs(excess(temperature)))
        return fitted._replace(temperature=max(fitted.temperature, warmer))

    def _temperature(self, offsets: Floats) -> float:
        return _least(lambda temperature: self._loss(temperature, offsets))

    def _with_free_offsets(self) -> tuple[float, Floats]:
        offsets: Floats = self._none

        def loss(temperature: float) -> float:
            nonlocal offsets
            offsets = self._best_offsets(temperature, offsets)
            return self._loss(temperature, offsets)

        return _least(loss), offsets

    def _loss(self, temperature: float, offsets: Floats | float = 0.0) -> float:
        logs = log_probabilities(self._margins, self._spec, temperature) + offsets
        logs -= np.logaddexp.reduce(logs, 1, keepdims=True)
        prior = np.square(offsets).sum() / (2 * _OFFSET_DEVIATION**2)
        return float(prior - (self._targets * logs).sum())

    def _best_offsets(self, temperature: float, offsets: Floats) -> Floats:
        """By Newton's method. At the end, each grade's mean probability is about its share."""
        plain = np.exp(log_probabilities(self._margins, self._spec, temperature))
        pull, wanted = _OFFSET_DEVIATION**-2, self._targets.sum(0)
        for _ in range(30):
            shares = with_offsets(plain, offsets)
            totals = shares.sum(0)
            curvature = np.diag(totals + pull) - np.einsum("ig,ih->gh", shares, shares)
            step = np.linalg.solve(curvature, wanted - totals - pull * offsets)
            offsets = offsets + step / max(1, np.abs(step).max())
            if np.abs(step).max() < 1e-2:
                break
        return offsets


def _least(loss: Callable[[float], float]) -> float:
    """The temperature with the lowest loss, which has a single dip, by golden sections."""
    low, high = -3.0, 3.0
    left, right = high - _GOLDEN * (high - low), low + _GOLDEN * (high - low)
    at_left, at_right = loss(math.exp(left)), loss(math.exp(right))
    while high - low > 2e-3:
        if at_left <= at_right:
            high, right, at_right = right, left, at_left
            left = high - _GOLDEN * (high - low)
            at_left = loss(math.exp(left))
        else:
            low, left, at_left = left, right, at_right
            right = low + _GOLDEN * (high - low)
            at_right = loss(math.exp(right))
    return round(math.exp((low + high) / 2), 4)
