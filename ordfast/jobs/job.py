"""A grading job: a selection of inputs goes through a grader, or a Ray cluster, to records."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..clock import Clock
from ..errors import InputError, OrdfastError
from ..grader import Grader
from ..images import MAX_PIXELS
from ..pipeline import Guard, Options
from ..rows.results import Columns, Record, Row, columns, position_of, tail
from ..sources.item import Item
from ..sources.listing import BROKEN_LISTING
from .journal import Entry, IdSet
from .selection import Listed, Selection
from .suspects import Suspects

MOST_UNREACHABLE_IN_A_ROW = 100


@dataclass(frozen=True)
class Job:
    selection: Selection
    grades: tuple[str, ...]
    greedy: bool = False
    at_least: str | None = None
    threshold: float = 0.5
    max_pixels: int = MAX_PIXELS

    @property
    def columns(self) -> Columns:
        screening = {"at_least": float, "flagged": bool} if self.at_least is not None else {}
        return columns(self.grades) | screening

    def settings(self, output: Path, model_id: str, precision: str) -> dict[str, Any]:
        """All that the rows depend on."""
        return {
            "model": model_id,
            "inputs": self.selection.fingerprint(output),
            "--shard": "{}/{}".format(*self.selection.shard),
            "--greedy": self.greedy,
            "--at-least": self.at_least,
            "--threshold": self.threshold,
            "--precision": precision,
            "--max-pixels": self.max_pixels,
        }

    def record(self, row: Row) -> Record:
        record = row.to_dict()
        if self.at_least is not None:
            first = position_of(self.at_least, self.grades)
            chance = tail(row.probabilities, first) if row.probabilities else None
            record["at_least"] = chance
            record["flagged"] = None if chance is None else chance >= self.threshold
        return record

    def guard(self, grader: Grader, state: Path | None) -> Guard:
        """Watches for a codec's crash, if the job has a folder to keep its state in."""
        if state is None or not state.is_dir():
            return Options().guard
        return Suspects(state, grader.spec.preprocessing, self.max_pixels).guard

    def grade(
        self, grader: Grader, items: Iterable[Item], clock: Clock, guard: Guard
    ) -> Generator[Entry, None, None]:
        options = Options(self.greedy, "record", clock=clock, guard=guard)
        for item, row in grader.pipeline.run(items, options):
            yield item.position, item.is_container, self.record(row)


@dataclass
class Tally:
    """What the closing summary tells."""

    listed: Listed = field(default_factory=Listed)
    clock: Clock = field(default_factory=Clock)
    grades: Counter[int] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)  # The first error of each code.
    flagged: int = 0

    def see(self, record: Record) -> None:
        if code := record["error_code"]:
            self.errors[code] += 1
            self.examples.setdefault(code, f"{record['id']}: {record['error']}")
        else:
            self.grades[record["grade_index"]] += 1
            self.flagged += bool(record.get("flagged"))


# Grades a job's inputs but for those that are done, with its state in a folder if it has one.
Runner = Callable[[Job, IdSet, Tally, Path | None], Generator[Entry, None, None]]


def run_locally(
    grader: Grader, job: Job, done: IdSet, tally: Tally, state: Path | None
) -> Generator[Entry, None, None]:
    items = job.selection.items(done, tally.listed)
    return job.grade(grader, items, tally.clock, job.guard(grader, state))


def watched(entries: Iterable[Entry], listed: Listed, failed_before: IdSet) -> Iterator[Entry]:
    """Stop when the source has gone away, or has no images.

    Inputs that had failed in an earlier run don't count towards a stop, so that a long stretch of
    files that are gone for good can't hold a job up for ever.
    """
    streak, only_listings_failed, last_error = 0, True, ""
    for entry in entries:
        yield entry
        _, is_container, record = entry
        only_listings_failed = only_listings_failed and is_container
        last_error = f"{record['id']}: {record['error']}"
        if record["error_code"] != "unreachable":
            streak = 0
        elif record["id"] not in failed_before:
            streak += 1
        broke_off = is_container and record["error"].startswith(BROKEN_LISTING)
        if streak == MOST_UNREACHABLE_IN_A_ROW or (streak and broke_off):
            raise OrdfastError(f"stopped, since the source can't be reached ({last_error})")
    if last_error and only_listings_failed and listed.found == 1:
        raise InputError(last_error)
    if not listed.found:
        skipped = ", ".join(f"{count:,} {kind}" for kind, count in listed.skipped.most_common(5))
        raise InputError("no images were found" + (f" (skipped: {skipped})" if skipped else ""))
