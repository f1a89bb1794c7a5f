"""Cutting scores, such as ages or mean opinion scores, into grades."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..errors import InputError
from ..model.tree import MAX_GRADES

Bins = int | str | Sequence[float]


def parse_bins(bins: Bins) -> int | list[float]:
    """A count of grades, or the edges between them. The text `3,` is one edge."""
    wrong = InputError(
        f"--bins is a count from 2 to {MAX_GRADES}, or rising edges such as 2,3.5, not {bins}"
    )
    if isinstance(bins, str):
        bins = int(bins) if bins.strip().isdecimal() else bins.rstrip(", ").split(",")  # type: ignore[assignment]
    if isinstance(bins, int):
        if not 2 <= bins <= MAX_GRADES:
            raise wrong
        return bins
    try:
        edges = [float(edge) for edge in bins]
    except (TypeError, ValueError) as error:
        raise wrong from error
    if not edges or not all(map(math.isfinite, edges)) or edges != sorted(set(edges)):
        raise wrong
    return edges


def edges_of(bins: int | list[float], scores: Sequence[float], count: int | None) -> list[float]:
    """Where each grade but the first starts. `count` is how many grades are named, if any are."""
    if isinstance(bins, int):
        return _equal_shares(bins, scores)
    encloses = len(bins) > 2 and bins[0] <= min(scores) and bins[-1] >= max(scores)
    has_ends = encloses if count is None else len(bins) == count + 1
    return bins[1:-1] if has_ends else bins


def _equal_shares(count: int, scores: Sequence[float]) -> list[float]:
    ranked = sorted(scores)
    starts = [ranked[len(ranked) * part // count] for part in range(1, count)]
    if len({ranked[0], *starts}) < count:
        raise InputError(
            f"too many scores are the same for {count} grades of equal size: "
            "give --bins fewer, or give it the edges"
        )
    for digits in range(3, 17):  # As short as keeps a score in each grade.
        edges = [float(f"{start:.{digits}g}") for start in starts]
        if len(set(np.searchsorted(edges, ranked, "right"))) == count:
            return edges
    return starts


def names_of(edges: Sequence[float]) -> list[str]:
    spelled = [np.format_float_positional(edge, trim="-") for edge in edges]
    between = [f"{low} to {high}" for low, high in pairwise(spelled)]
    return [f"under {spelled[0]}", *between, f"{spelled[-1]} and up"]
