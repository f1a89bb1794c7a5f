"""Choosing how unsure a cascade's student may be before it passes an image on."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfast.engine.distributions import log_probabilities
from ordfast.engine.prediction import Floats
from ordfast.model.scale import rising_values
from ordfast.model.spec import Cascade, ModelSpec
from ordfast.rows.doubt import MOST_TILT, Doubt
from ordfast.rows.rules import Positions, grade_by

from .calibration import Observations

_TILTS = (0.0, *np.geomspace(0.01, MOST_TILT, 400).round(4).tolist())
_SURE = 1.645  # Standard deviations, for 95% on one side.


class Outcome(NamedTuple):
    walk: Positions
    probabilities: Floats
    grade: Positions
    passed_on: NDArray[np.bool_]


class Pair:
    """Both models' answers for the same images. `spec` is the teacher's, and gives the rule."""

    def __init__(
        self, spec: ModelSpec, teacher: Observations, student_spec: ModelSpec, student: Observations
    ) -> None:
        self._spec, self._doubt = spec, Doubt(spec, student_spec)
        self._walks = teacher.walk, student.walk
        self._teacher = np.exp(log_probabilities(teacher.margins, spec, spec.temperature))
        self._student = np.exp(
            log_probabilities(student.margins, student_spec, student_spec.temperature)
        )

    def outcome(self, tilt: float) -> Outcome:
        return self._mixed(self._doubt.unsure(self._student, tilt))

    def choose(self, max_changed: float) -> Cascade:
        """The least tilt at which new images, too, are likely to keep `max_changed`.

        If the images are too few to show that, it is the least that changes none of their grades.
        """
        count = len(self._student)
        wanted = self._mixed(np.ones(count, bool)).grade
        for tilt in _TILTS:
            outcome = self.outcome(tilt)
            changed = float(np.mean(outcome.grade != wanted))
            if changed == 0 or upper_bound(changed, count) <= max_changed:
                break
        return Cascade(tilt, max_changed, count, changed, float(outcome.passed_on.mean()))

    def _mixed(self, passed_on: NDArray[np.bool_]) -> Outcome:
        calibration, values = self._spec.calibration, rising_values(self._spec.grades)
        assert calibration is not None
        walk = np.where(passed_on, *self._walks)
        probabilities = np.where(passed_on[:, None], self._teacher, self._student)
        grade = grade_by(calibration.rule, probabilities, walk, values, calibration.cuts)
        return Outcome(walk, probabilities, grade, passed_on)


def upper_bound(seen: float, count: int) -> float:
    """The upper end of Wilson's interval for a share that was `seen` among `count`."""
    pull = _SURE**2 / count
    reach = _SURE * math.sqrt(seen * (1 - seen) / count + pull / count / 4)
    return (seen + pull / 2 + reach) / (1 + pull)


def doubts_about(cascade: Cascade) -> list[str]:
    doubts = []
    if (most := upper_bound(cascade.changed, cascade.images)) > cascade.max_changed:
        doubts.append(
            f"{cascade.images:,} images are too few to show that at most "
            f"{100 * cascade.max_changed:g}% of grades change: on new ones, up to {most:.1%} may"
        )
    if cascade.passed_on > 0.8:
        doubts.append(
            "the student passes on most images, so the cascade is little faster than its teacher: "
            "train it longer or on more images, or raise --max-changed"
        )
    return doubts
