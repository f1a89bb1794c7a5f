"""Timing in turns, so that a machine's slow spell falls on every contestant. `bench/` shares it."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

SECONDS_A_TURN = 0.25  # Long enough for the last contestant's threads to stop spinning.
RUNS_FOR_A_TAIL = 100


class Times(NamedTuple):
    """In seconds. Too few runs have no 99th percentile."""

    median: float
    spread: float  # Between the quartiles, as a share of the median.
    p99: float | None

    @classmethod
    def of(cls, seconds: Sequence[float]) -> Times:
        low, median, high, p99 = map(float, np.percentile(seconds, [25, 50, 75, 99]))
        return cls(median, (high - low) / median, p99 if len(seconds) >= RUNS_FOR_A_TAIL else None)


def seconds_of(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def turn(run: Callable[[], object]) -> list[float]:
    """The times of as many runs as fill a turn, and at least one."""
    end, seconds = time.perf_counter() + SECONDS_A_TURN, [seconds_of(run)]
    while time.perf_counter() < end:
        seconds.append(seconds_of(run))
    return seconds
