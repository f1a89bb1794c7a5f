"""The grades of a scale, as numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def grade_numbers(grades: Sequence[str]) -> list[float] | None:
    """The grades' own numbers, if all of them are numbers."""
    try:
        numbers = [float(grade.replace("_", "?")) for grade in grades]  # 0_2 is a range, not 2.
    except ValueError:
        return None
    return numbers if all(map(math.isfinite, numbers)) else None


def grade_values(grades: Sequence[str]) -> NDArray[np.float64]:
    """What each grade counts for in `score`: its number, or else its position."""
    return np.array(grade_numbers(grades) or range(len(grades)), float)


def rising_values(grades: Sequence[str]) -> NDArray[np.float64]:
    """What cuts are set on: the same, but positions where the numbers don't rise with the scale."""
    values = grade_values(grades)
    return values if (np.diff(values) > 0).all() else np.arange(len(grades), dtype=float)
