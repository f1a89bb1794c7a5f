"""Timing contestants in turns, so that a machine's slow spell falls on all of them."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Row = dict[str, Any]
Table = tuple[str, list[Row]]

WARM_UP = 1
_SECONDS_A_TURN = 0.25  # Long enough for the last contestant's threads to stop spinning.


def race(
    contestants: Mapping[str, Callable[[], object]], turns: int, images: int | None = None
) -> list[Row]:
    """A row for each, with its speed as a multiple of the first's. Spread is between quartiles."""
    samples: dict[str, list[float]] = {name: [] for name in contestants}
    for run in [*contestants.values()] * WARM_UP:
        run()
    for _ in range(turns):
        for name, run in contestants.items():
            end = time.perf_counter() + _SECONDS_A_TURN
            while (start := time.perf_counter()) < end:
                run()
                samples[name].append(time.perf_counter() - start)
    rows: list[Row] = []
    for name, seconds in samples.items():
        low, median, high = 1000 * np.percentile(seconds, [25, 50, 75])
        row = {"name": name, "median ms": median, "spread %": 100 * (high - low) / median}
        row |= {"images/s": 1000 * images / median} if images else {}
        row |= {"p99 ms": 1000 * np.percentile(seconds, 99)} if len(seconds) >= 100 else {}
        rows.append(row | {"runs": len(seconds), "ratio": (rows or [row])[0]["median ms"] / median})
    return rows
