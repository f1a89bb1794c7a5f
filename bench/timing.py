"""Racing contestants in turns under pytest-benchmark, with the timing of `ordfast bench`."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ordfast.benchmarking.timing import SECONDS_A_TURN, Times, seconds_of, turn

Row = dict[str, Any]
Table = tuple[str, list[Row]]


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
        warm_up = {name: seconds_of(entry.run) for name, entry in entries.items()}
        if not self.turns:
            return {name: {} for name in entries}
        samples: dict[str, list[float]] = {name: [] for name in entries}
        rounds_a_turn = math.ceil(SECONDS_A_TURN / warm_up[ours])

        def run() -> None:
            samples[ours].append(seconds_of(entries[ours].run))

        def give_the_others_a_turn() -> None:
            if len(samples[ours]) % rounds_a_turn == 0:
                for name in (name for name in entries if name != ours):
                    samples[name] += turn(entries[name].run)

        rounds = self.turns * rounds_a_turn
        if self.benchmark:
            self.benchmark.pedantic(run, setup=give_the_others_a_turn, rounds=rounds)
        else:
            for _ in range(rounds):
                give_the_others_a_turn()
                run()
        notes = {name: entry.notes for name, entry in entries.items()}
        return self.record(title, samples, notes, images, ours)

    def record(
        self,
        title: str,
        samples: Mapping[str, list[float]],
        notes: Mapping[str, Row],
        images: int,
        ours: str = "ordfast",
    ) -> dict[str, Row]:
        """A table of each contestant's seconds."""
        rows = {
            name: {"name": name, **_figures(seconds, samples[ours], images), **notes[name]}
            for name, seconds in samples.items()
        }
        self.tables.append((title, list(rows.values())))
        if self.benchmark:
            self.benchmark.group = title
            self.benchmark.extra_info["rows"] = list(rows.values())
        return rows


def _figures(seconds: list[float], ours: list[float], images: int) -> Row:
    """Our lead is how many times as fast ordfast is."""
    times = Times.of(seconds)
    row: Row = {"median ms": 1000 * times.median, "spread %": 100 * times.spread}
    if images:
        row["images/s"] = images / times.median
    elif times.p99:
        row["p99 ms"] = 1000 * times.p99
    return row | {"runs": len(seconds), "our lead": times.median / Times.of(ours).median}
