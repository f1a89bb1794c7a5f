"""Timing contestants in turns, so that a machine's slow spell falls on all of them."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Row = dict[str, Any]
Table = tuple[str, list[Row]]

_SECONDS_A_TURN = 0.25  # Long enough for the last contestant's threads to stop spinning.


@dataclass
class Entry:
    run: Callable[[], object]
    notes: Row = field(default_factory=dict)  # More columns for its row.


@dataclass
class Race:
    """pytest-benchmark times our contestant, and the others take their turns between its rounds.

    So a saved run has our times as its statistics, and every contestant's row as `extra_info`.
    """

    benchmark: Any  # Its fixture, or None where it isn't installed.
    turns: int  # With 0, each contestant runs once, and there are no rows.
    tables: list[Table]

    def __call__(
        self, title: str, entries: Mapping[str, Entry], images: int = 0, ours: str = "ordfast"
    ) -> dict[str, Row]:
        warm_up = {name: _seconds(entry.run) for name, entry in entries.items()}
        if not self.turns:
            return {name: {} for name in entries}
        samples: dict[str, list[float]] = {name: [] for name in entries}
        rounds_a_turn = math.ceil(_SECONDS_A_TURN / warm_up[ours])

        def run(name: str = ours) -> None:
            samples[name].append(_seconds(entries[name].run))

        def give_the_others_a_turn() -> None:
            if len(samples[ours]) % rounds_a_turn == 0:
                for name in (name for name in entries if name != ours):
                    end = time.perf_counter() + _SECONDS_A_TURN
                    while time.perf_counter() < end:
                        run(name)

        rounds = self.turns * rounds_a_turn
        if self.benchmark:
            self.benchmark.pedantic(run, setup=give_the_others_a_turn, rounds=rounds)
        else:
            for _ in range(rounds):
                give_the_others_a_turn()
                run()
        rows = {
            name: {"name": name, **_figures(samples[name], samples[ours], images), **entry.notes}
            for name, entry in entries.items()
        }
        self.tables.append((title, list(rows.values())))
        if self.benchmark:
            self.benchmark.group = title
            self.benchmark.extra_info["rows"] = list(rows.values())
        return rows


def _seconds(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def _figures(seconds: list[float], ours: list[float], images: int) -> Row:
    """Spread is between quartiles. "Our lead" is how many times as fast ordfast is."""
    low, median, high = map(float, np.percentile(seconds, [25, 50, 75]))
    row: Row = {"median ms": 1000 * median, "spread %": 100 * (high - low) / median}
    if images:
        row["images/s"] = images / median
    elif len(seconds) >= 100:
        row["p99 ms"] = 1000 * float(np.percentile(seconds, 99))
    return row | {"runs": len(seconds), "our lead": median / float(np.median(ours))}
