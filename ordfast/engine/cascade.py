"""Two engines as one: a student grades every image, and passes its doubts on to its teacher."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from ..clock import Clock
from ..errors import InputError
from ..images import Pixels
from .choice import choose
from .engine import Engine
from .prediction import Floats, Prediction, Wanted
from .request import Request

Unsure = Callable[[Floats], NDArray[np.bool_]]  # Of probabilities (batch, n).


class CascadeEngine(Engine):
    """It is given the teacher's pixels, and shrinks them to `student_size` for the student."""

    def __init__(self, student: Engine, teacher: Engine, student_size: int, unsure: Unsure) -> None:
        batch_size = min(student.batch_size, teacher.batch_size)
        super().__init__(student.encoder, student.head, batch_size, student.hardware)
        self.device, self.accelerators = teacher.device, teacher.accelerators
        self.accelerator_slots = min(student.accelerator_slots, teacher.accelerator_slots)
        self._student, self._teacher = student, teacher
        self._size, self._unsure = student_size, unsure

    def run(self, pixels: Pixels, wanted: Wanted, clock: Clock, threads: int = 1) -> Prediction:
        if wanted.member == "teacher":
            return self._ask_teacher(pixels, wanted.pooled, clock, threads)
        with clock("reading"):
            small = shrunk(pixels, self._size)
        first = self._student.run(small, Wanted(pooled=wanted.pooled), clock, threads)
        if wanted.member == "student":
            return first
        assert first.probabilities is not None
        passed_on = (first.walk < 0) | self._unsure(first.probabilities)
        if not passed_on.any():
            return replace(first, passed_on=passed_on)
        second = self._ask_teacher(pixels[passed_on], False, clock, threads)
        return _merged(first, second, passed_on)

    def run_on_device(self, array: Any, wanted: Wanted) -> Iterator[Prediction]:
        raise InputError("a cascade can't take a CUDA tensor: pass tensor.cpu()")

    def describe(self) -> str:
        return f"{self._student.describe()}, then its teacher on {self._teacher.describe()}"

    def _ask_teacher(self, pixels: Pixels, pooled: bool, clock: Clock, threads: int) -> Prediction:
        threads = min(threads, self._teacher.encoder.most_threads)
        return self._teacher.run(pixels, Wanted(pooled=pooled), clock, threads)


def cascade_of(request: Request, unsure: Unsure) -> CascadeEngine:
    """Each of the two has the back end that suits it. They have one precision, as a job records."""
    student = request.folder.student
    assert student is not None
    small, large = choose(replace(request, folder=student)), choose(request)
    if small.encoder.precision != large.encoder.precision:
        return cascade_of(replace(request, precision="fp32"), unsure)
    return CascadeEngine(small, large, student.spec.preprocessing.size, unsure)


def shrunk(pixels: Pixels, size: int) -> Pixels:
    """(batch, size, size, 3), of larger squares."""
    side = pixels.shape[1]
    if side == size:
        return pixels
    small = np.empty((len(pixels), size, size, 3), np.uint8)
    for image, slot in zip(pixels, small, strict=True):
        _native.resize(image, (0, 0, side, side), (size, size), 0, slot)
    return small


def _merged(student: Prediction, teacher: Prediction, passed_on: NDArray[np.bool_]) -> Prediction:
    """The logits and the pooled memory stay the student's, which every image has."""

    def mixed(ours: Any, theirs: Any) -> Any:
        values = ours.copy()
        values[passed_on] = theirs
        return values

    return replace(
        student,
        walk=mixed(student.walk, teacher.walk),
        confidence=mixed(student.confidence, teacher.confidence),
        probabilities=mixed(student.probabilities, teacher.probabilities),
        passed_on=passed_on,
    )
