"""A grading job: a selection of inputs goes through a grader, or a Ray cluster, to records."""

from __future__ import annotations

from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from ..clock import Clock
from ..engine.orders import Guard, Options
from ..errors import InputError, OrdfastError
from ..grader import Grader
from ..images import MAX_PIXELS
from ..model.spec import ModelSpec
from ..rows.columns import Columns, Record
from ..rows.making import schema_of
from ..rows.screening import DEFAULT_THRESHOLD, Screening, screening_of
from ..sources.item import Item
from ..sources.listing import BROKEN_LISTING
from .ids import IdSet, stamp_of
from .segments import Entry
from .selection import Listed, Selection
from .suspects import Suspects

MOST_UNREACHABLE_IN_A_ROW = 100


@dataclass(frozen=True)
class Job:
    selection: Selection
    spec: ModelSpec
    greedy: bool = False
    at_least: str | None = None
    threshold: float | None = None
    max_pixels: int = MAX_PIXELS

    @property
    def grades(self) -> tuple[str, ...]:
        return self.spec.grades

    @property
    def screening(self) -> Screening | None:
        return screening_of(self.spec, self.at_least, self.threshold)

    @property
    def columns(self) -> Columns:
        return schema_of(self.spec, self.screening).columns

    def settings(self, output: Path, model_id: str, precision: str) -> dict[str, Any]:
        """All that the rows depend on."""
        return {
            "model": model_id,
            "inputs": self.selection.fingerprint(output),
            "--shard": "{}/{}".format(*self.selection.shard),
            "--greedy": self.greedy,
            "--at-least": self.grades[self.screening.first] if self.screening else None,
            "--threshold": self.screening.threshold if self.screening else DEFAULT_THRESHOLD,
            "--precision": precision,
            "--max-pixels": self.max_pixels,
        }

    def guard(self, grader: Grader, state: Path | None) -> Guard | None:
        """Watches for a codec's crash, if the job has a folder to keep its state in."""
        if state is None or not state.is_dir():
            return None
        return Suspects(state, grader.spec.preprocessing, self.max_pixels).guard

    def grade(
        self, grader: Grader, items: Iterable[Item], clock: Clock, guard: Guard | None
    ) -> Generator[Entry, None, None]:
        maker = replace(grader.row_maker, screening=self.screening)
        wanted, settings = maker.wanted(self.greedy), self.spec.preprocessing
        options = Options(settings, self.max_pixels, wanted, clock=clock, guard=guard)
        with closing(grader.parts(items, options, may_block=self.selection.may_block)) as parts:
            for part in parts:
                clock.passed_on += part.prediction.count_passed_on if part.prediction else 0
                rows = maker.rows(part, self.greedy, "record")
                for item, row in zip(part.items, rows, strict=True):
                    yield item.position, item.is_container, row.to_dict(), stamp_of(item)


@dataclass
class Tally:
    """What the closing summary tells."""

    listed: Listed = field(default_factory=Listed)
    clock: Clock = field(default_factory=Clock)
    grades: Counter[int] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)  # The first error of each code.
    flagged: int = 0
    unfamiliar: int = 0

    def see(self, record: Record) -> None:
        if code := record["error_code"]:
            self.errors[code] += 1
            self.examples.setdefault(code, f"{record['id']}: {record['error']}")
        else:
            self.grades[record["grade_index"]] += 1
            self.flagged += bool(record.get("flagged"))
            self.unfamiliar += bool(record.get("unfamiliar"))


class Runner(Protocol):
    """A loaded model, here or on a cluster."""

    precision: str

    def run(
        self, job: Job, done: IdSet, tally: Tally, state: Path | None
    ) -> Generator[Entry, None, None]:
        """Grade the inputs that aren't done. `state` is the job's folder, if it has one."""


class LocalRunner:
    def __init__(self, grader: Grader) -> None:
        self._grader, self.precision = grader, grader.precision

    def run(
        self, job: Job, done: IdSet, tally: Tally, state: Path | None
    ) -> Generator[Entry, None, None]:
        items = job.selection.items(done, tally.listed, stamped=state is not None)
        return job.grade(self._grader, items, tally.clock, job.guard(self._grader, state))


def watched(entries: Iterable[Entry], listed: Listed, failed_before: IdSet) -> Iterator[Entry]:
    """Stop when the source has gone away, or has no images.

    Inputs that had failed in an earlier run don't count towards a stop, so that a long stretch of
    files that are gone for good can't hold a job up for ever.
    """
    streak, only_listings_failed, last_error = 0, True, ""
    for entry in entries:
        yield entry
        _, is_container, record, _ = entry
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
