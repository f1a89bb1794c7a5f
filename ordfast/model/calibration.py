"""What a calibrated model stores, beside its temperature, to turn probabilities into a row."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

Rule = Literal["walk", "likeliest", "median", "cuts"]
Pooling = Literal["worst", "mean"]
Count = Annotated[int, Meta(ge=1)]
Share = Annotated[float, Meta(ge=0, le=1)]
Distance = Annotated[float, Meta(gt=0, le=1e30)]

UNFAMILIAR_SHARE = 0.01  # Of images like those that a model was calibrated on.


class OperatingPoint(Struct, frozen=True, forbid_unknown_fields=True):
    """Flag an image whose probability of the grade `at_least`, or higher, reaches `threshold`."""

    at_least: str
    threshold: Share
    sensitivity: Annotated[float, Meta(gt=0, le=1)] | None = None  # If that set the threshold.
    by_subject: Pooling | None = None  # If it was set for subjects, and not for images.
    promised: Share | None = None  # The sensitivity on new subjects: less, if these were too few.
    subjects: Count | None = None  # At or above the grade, that the promise rests on.


class Calibration(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A grade is in an image's range if the probability of it, and all beyond it, reaches `tail`.

    That is a level for each grade, or in version 2 one for all.
    An image is unfamiliar if its distance is over the limit. With too few images there is none.
    """

    images: Count
    subjects: Count | None = None
    confidence: Annotated[float, Meta(gt=0, lt=1)] | None = None  # Of its promises.
    rule: Rule
    offsets: tuple[Annotated[float, Meta(ge=-30, le=30)], ...] | None = None
    cuts: tuple[float, ...] | None = None  # The scores at which the second and later grades begin.
    coverage: Annotated[float, Meta(gt=0, lt=1)]
    tail: Share | tuple[Share, ...]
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
        for name, values in (("offsets", self.offsets), ("tails", self.tail)):
            if isinstance(values, tuple) and len(values) != len(grades):
                raise ValueError(f"{len(grades)} grades need as many {name}, not {len(values)}")
        if self.operating_point and self.operating_point.at_least not in grades:
            raise ValueError(
                f"the operating point's {self.operating_point.at_least} is not one of the grades"
            )

    def unpromised(self) -> Calibration:
        """For a model that keeps the threshold, but gives slightly other probabilities."""
        if (point := self.operating_point) is None:
            return self
        return replace(self, operating_point=replace(point, promised=None, subjects=None))
