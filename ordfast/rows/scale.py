"""The grades of a scale, as positions."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..errors import InputError
from ..model.scale import grade_numbers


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
