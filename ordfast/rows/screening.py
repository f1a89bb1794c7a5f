"""Which rows are flagged: by the model's operating point, unless the user names another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..errors import InputError, OptionError
from ..model.scale import position_of, tail
from ..model.spec import ModelSpec

DEFAULT_THRESHOLD = 0.5


class Screening(NamedTuple):
    """Flag a row where the probability of the grade at `first`, or higher, reaches `threshold`."""

    first: int
    threshold: float

    def of(self, probabilities: Sequence[float], unfamiliar: bool | None) -> tuple[float, bool]:
        """A row's `at_least` and `flagged`. What the model can't judge is never cleared."""
        chance = tail(probabilities, self.first)
        return chance, chance >= self.threshold or bool(unfamiliar)


def check_screening(sensitivity: float | None, threshold: float | None) -> None:
    if sensitivity is not None and threshold is not None:
        raise OptionError("pass either --sensitivity or --threshold, not both")
    if sensitivity is not None and not 0 < sensitivity <= 1:
        raise OptionError("--sensitivity must be above 0 and at most 1, such as 0.9")
    if threshold is not None and not 0 <= threshold <= 1:
        raise OptionError("--threshold must be a probability from 0 to 1")


def screening_of(
    spec: ModelSpec, at_least: str | None = None, threshold: float | None = None
) -> Screening | None:
    """What isn't given is the model's own. A stored threshold holds only for its own grade."""
    stored = spec.calibration.operating_point if spec.calibration else None
    if at_least is None:
        if stored is None and threshold is not None:
            raise InputError("--threshold needs --at-least, since the model has no operating point")
        if stored is None:
            return None
        at_least = stored.at_least
    if threshold is None:
        is_stored = stored is not None and stored.at_least == at_least
        threshold = stored.threshold if stored and is_stored else DEFAULT_THRESHOLD
    return Screening(position_of(at_least, spec.grades), threshold)
