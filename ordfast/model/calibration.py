"""What a calibrated model stores, beside its temperature, to turn probabilities into a row."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Literal

from msgspec import Meta, Struct

Rule = Literal["walk", "likeliest", "median", "cuts"]
Share = Annotated[float, Meta(ge=0, le=1)]
Distance = Annotated[float, Meta(gt=0, le=1e30)]

UNFAMILIAR_SHARE = 0.01  # Of images like those that a model was calibrated on.


class OperatingPoint(Struct, frozen=True, forbid_unknown_fields=True):
    """Flag an image whose probability of the grade `at_least`, or higher, reaches `threshold`."""

    at_least: str
    threshold: Share
    sensitivity: Annotated[float, Meta(gt=0, le=1)] | None = None  # If that set the threshold.


class Calibration(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A grade is in an image's range if the probability of it, and all beyond it, reaches `tail`.

    An image is unfamiliar if its distance is over the limit. With too few images there is none.
    """

    images: Annotated[int, Meta(ge=1)]
    rule: Rule
    cuts: tuple[float, ...] | None = None  # The scores at which the second and later grades begin.
    coverage: Annotated[float, Meta(gt=0, lt=1)]
    tail: Share
    familiar_limit: Distance | None = None
    familiar_limit_int8: Distance | None = None
    operating_point: OperatingPoint | None = None

    def __post_init__(self) -> None:
        if (self.rule == "cuts") != (self.cuts is not None):
            raise ValueError("cuts are set for the rule `cuts`, and null for other rules")
        cuts = self.cuts or ()
        if not all(map(math.isfinite, cuts)) or any(low > high for low, high in pairwise(cuts)):
            raise ValueError("cuts must be numbers in rising order")
        if self.familiar_limit is None and self.familiar_limit_int8 is not None:
            raise ValueError("familiar_limit_int8 needs a familiar_limit")

    def check_scale(self, grades: Sequence[str]) -> None:
        if self.cuts is not None and len(self.cuts) != len(grades) - 1:
            raise ValueError(
                f"{len(grades)} grades need {len(grades) - 1} cuts, not {len(self.cuts)}"
            )
        if self.operating_point and self.operating_point.at_least not in grades:
            raise ValueError(
                f"the operating point's {self.operating_point.at_least} is not one of the grades"
            )

    def limit_in(self, precision: str) -> float | None:
        """The rounding of int8 moves every image a little away from the familiar ones."""
        if precision == "int8" and self.familiar_limit_int8 is not None:
            return self.familiar_limit_int8
        return self.familiar_limit
