"""Graders on engines that a test makes."""

import threading
import time
from unittest.mock import patch

import numpy as np

import ordfast
from ordfast.engine.engine import Engine
from ordfast.engine.prediction import Prediction


def grader_on(make_engine, model, **loading):
    # Patches that overlap can end in the wrong order, and leave one in place for later tests.
    assert threading.current_thread() is threading.main_thread()
    with patch("ordfast.grader.engine_for", make_engine):
        return ordfast.Grader(model, **loading)


class StandInGpu(Engine):
    """A GPU's timing: one batch at a time, which takes as long whatever its size.

    An image's grade is its first byte, modulo their number. `launches` has each batch's size.
    """

    accelerator_slots, device = 2, "cuda:0"
    name, precision, lone_threads = "stand-in", "fp16", 1

    def __init__(self, request, seconds=0.008):
        super().__init__(self, None, 32, "a stand-in")
        self.launches, self.seconds, self.busy = [], seconds, threading.Lock()
        self.grades = len(request.folder.spec.grades)

    def run(self, pixels, wanted, clock, threads=1):
        with self.busy:
            self.launches.append(len(pixels))
            time.sleep(self.seconds)
        grades = pixels[:, 0, 0, 0].astype(np.intp) % self.grades
        shares = np.eye(self.grades)[grades]
        return Prediction(grades, shares.max(1), None if wanted.greedy else shares, shares)
