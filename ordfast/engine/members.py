"""A model's engine. In a cascade, a student grades every image, and its teacher the unsure ones."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..clock import Clock
from ..errors import BackendError
from ..images import Pixels
from ..images.resize import shrunk
from ..model.rules import Floats, Positions, grade_by, with_offsets
from ..model.scale import position_of, rising_values
from ..model.spec import ModelSpec
from ..model.tree import Tree
from .choice import choose
from .engine import Engine
from .prediction import Prediction, Wanted
from .request import Request

MOST_TILT = 30.0  # It changes any grade, since no probability counts as less than the next.
_LEAST_PROBABILITY = 1e-12
_STUDENT, _TEACHER = 0, 1


def engine_for(request: Request) -> Engine:
    """Each member has the back end that suits it. They have one precision, as a job records."""
    folder = request.folder
    if folder.student is None:
        return choose(request)
    small, large = choose(replace(request, folder=folder.student)), choose(request)
    if small.encoder.precision == large.encoder.precision:
        return CascadeEngine(small, large, folder.student.spec, folder.spec)
    for_large, for_small = large.encoder.precision, small.encoder.precision
    del small, large  # A GPU may have no room for four.
    failures = []
    for precision in dict.fromkeys([for_large, for_small, "fp32"]):
        try:
            engine = engine_for(replace(request, precision=precision))
        except BackendError as error:
            failures.append(f"not used: {error}")
        else:
            reason = f"alone, the student would run in {for_small} and the teacher in {for_large}"
            engine.passed_over = [f"both in {precision}: {reason}", *failures]
            return engine
    raise BackendError("; ".join(failures))


class CascadeEngine(Engine):
    """It is given the teacher's pixels, and shrinks them for the student."""

    def __init__(self, student: Engine, teacher: Engine, small: ModelSpec, spec: ModelSpec) -> None:
        assert spec.cascade is not None
        batch_size = min(student.batch_size, teacher.batch_size)
        super().__init__(student.encoder, student.head, batch_size, student.hardware)
        self.device, self.accelerators = teacher.device, teacher.accelerators
        self.accelerator_slots = min(student.accelerator_slots, teacher.accelerator_slots)
        self._student, self._teacher, self._size = student, teacher, small.preprocessing.sides
        self._test, self._tilt = TiltTest(spec, small, spec.cascade.referrals), spec.cascade.tilt
        self._own_offsets, self._teachers_offsets = small.offsets, spec.offsets

    def run(self, pixels: Pixels, wanted: Wanted, clock: Clock, threads: int = 1) -> Prediction:
        if wanted.member == _TEACHER:
            return self._ask_teacher(pixels, wanted.pooled, clock, threads)
        with clock("reading"):
            small = shrunk(pixels, self._size)
        first = self._student.run(small, Wanted(pooled=wanted.pooled), clock, threads)
        if wanted.member == _STUDENT:
            return first
        assert first.probabilities is not None
        shares = with_offsets(first.probabilities, self._own_offsets)
        passed_on = (first.walk < 0) | self._test.unsure(shares, self._tilt)
        if self._teachers_offsets:  # Every row is given those, so the student's must lack them.
            shares = with_offsets(shares, np.negative(self._teachers_offsets))
        member = np.where(passed_on, _TEACHER, _STUDENT)
        # The two heads' decisions don't mix. The pooled memory is the student's for every image.
        undecided = np.empty((len(pixels), 0), np.float32)
        first = Prediction(
            first.walk, first.confidence, shares, undecided, pooled=first.pooled, member=member
        )
        if not passed_on.any():
            return first
        second = self._ask_teacher(pixels[passed_on], False, clock, threads)
        merged = {
            name: getattr(first, name).copy() for name in ("walk", "confidence", "probabilities")
        }
        for name, values in merged.items():
            values[passed_on] = getattr(second, name)
        return replace(first, **merged)

    def run_on_device(self, array: Any, wanted: Wanted) -> Iterator[Prediction]:
        pixels = self._teacher.download(array)  # The host shrinks them, as it does any others.
        for first in range(0, len(pixels), self.batch_size):
            yield self.run(pixels[first : first + self.batch_size], wanted, Clock())

    def describe(self) -> str:
        text = f"{self._student.describe()}, then its teacher on {self._teacher.describe()}"
        return "; ".join([text, *self.passed_over])

    def _ask_teacher(self, pixels: Pixels, pooled: bool, clock: Clock, threads: int) -> Prediction:
        threads = min(threads, self._teacher.encoder.lone_threads)
        return self._teacher.run(pixels, Wanted(pooled=pooled), clock, threads)


class TiltTest:
    """By the teacher's rule, on probabilities from the student's head and tree."""

    def __init__(self, teacher: ModelSpec, student: ModelSpec, referrals: bool) -> None:
        calibration = teacher.calibration
        self._point = calibration.operating_point if calibration and referrals else None
        self._teacher, self._values = teacher, rising_values(teacher.grades)
        self._head, self._tree = student.head, Tree.of(len(student.grades), student.tree)

    def unsure(self, probabilities: Floats, tilt: float) -> NDArray[np.bool_]:
        """Whether the grade or the referral changes as the odds of each grade against the one
        below it go from exp(-tilt) to exp(tilt) times what they are."""
        logs = np.log(np.maximum(np.nan_to_num(probabilities.astype(float)), _LEAST_PROBABILITY))
        slope = tilt * np.arange(logs.shape[1])
        lower, higher = _normalised(logs - slope), _normalised(logs + slope)
        unsure: NDArray[np.bool_] = self._grade(lower) != self._grade(higher)
        return unsure | (self.referred(lower) != self.referred(higher))

    def referred(self, probabilities: Floats) -> NDArray[np.bool_]:
        if self._point is None:
            return np.zeros(len(probabilities), bool)
        first = position_of(self._point.at_least, self._teacher.grades)
        referred: NDArray[np.bool_] = probabilities[:, first:].sum(1) >= self._point.threshold
        return referred

    def _grade(self, probabilities: Floats) -> Positions:
        rule, unused = self._teacher.rule, np.empty(0, np.intp)
        if rule == "walk" and self._head == "ord2seq":
            return _walk(self._tree, probabilities)
        if rule == "walk":
            rule = "median" if self._head == "corn" else "likeliest"
        return grade_by(rule, probabilities, unused, self._values, self._teacher.cuts)


def _normalised(logs: Floats) -> Floats:
    weights = np.exp(logs - logs.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


def _walk(tree: Tree, probabilities: Floats) -> Positions:
    """Each decision goes to the side with more probability. A node comes after its parent."""
    lowest = np.zeros(len(probabilities), np.intp)  # Of the grades that are still possible.
    end = np.full(len(probabilities), tree.grades)
    for node in (tree.nodes[index] for index in tree.splits):
        here = (lowest == node.first) & (end == node.end)
        left = probabilities[:, node.first : node.middle].sum(1)
        goes_left = left >= probabilities[:, node.middle : node.end].sum(1)
        end[here & goes_left] = node.middle
        lowest[here & ~goes_left] = node.middle
    return lowest
