"""From probabilities (batch, n) to a grade, and to a range of grades. nn/rules.py is its twin."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .calibration import Rule

Floats = NDArray[np.floating]
Positions = NDArray[np.intp]


def with_offsets(probabilities: Floats, offsets: Sequence[float] | Floats | None) -> Floats:
    """Where the grades are more or less common than in training: each log gains its offset."""
    if offsets is None:
        return probabilities
    weights = probabilities * np.exp(offsets)
    return weights / weights.sum(1, keepdims=True)


def grade_by(
    rule: Rule, probabilities: Floats, walk: Positions, values: Floats, cuts: Sequence[float] | None
) -> Positions:
    """`walk` is where the head's own decisions lead, and `values` are what the cuts are set on."""
    if rule == "likeliest":
        return probabilities.argmax(1)
    if rule == "median":
        return (probabilities[:, :-1].cumsum(1) < 0.5).sum(1)
    if rule == "cuts":
        assert cuts is not None
        return np.searchsorted(cuts, (probabilities * values).sum(1), side="right")
    return walk


def tails_beyond(grade: Positions, probabilities: Floats) -> Floats:
    """(batch, n) the probability of each grade together with all that are farther from `grade`.

    It is 1 at `grade` and falls on both sides, so the grades that reach any level form a range.
    """
    positions = np.arange(probabilities.shape[1])
    at_most = probabilities.cumsum(1)
    at_least = probabilities[:, ::-1].cumsum(1)[:, ::-1]
    tails = np.where(positions < grade[:, None], at_most, at_least)
    return np.where(positions == grade[:, None], 1.0, np.minimum(tails, 1.0))


def range_around(
    grade: Positions, probabilities: Floats, tail: float | Sequence[float]
) -> tuple[Positions, Positions]:
    """The lowest and the highest grade whose tail reaches its level."""
    inside = tails_beyond(grade, probabilities) >= np.asarray(tail)
    return inside.argmax(1), inside.shape[1] - 1 - inside[:, ::-1].argmax(1)
