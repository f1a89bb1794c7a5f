"""The grades of a scale, as positions and as numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError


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


def position_of(grade: str | int, grades: Sequence[str]) -> int:
    """A grade by its name. An int is a position only where no grade could be mistaken for it."""
    if str(grade) in grades:
        return grades.index(str(grade))
    if isinstance(grade, int) and 0 <= grade < len(grades) and not grade_numbers(grades):
        return grade
    raise InputError(f"{grade} is not one of the grades {', '.join(grades)}")


def tail(probabilities: Sequence[float], first: int) -> float:
    """The probability of the grade at position `first`, or a higher one."""
    return 1.0 if first == 0 else min(1.0, math.fsum(probabilities[first:]))
