"""A grading job: a selection of inputs goes through a grader, or a Ray cluster, to records."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ..clock import Clock
from ..engine.orders import Guard
from ..errors import InputError, OrdfastError
from ..grading import BaseGrader
from ..images import MAX_PIXELS
from ..meter import Stage
from ..model.spec import ModelSpec, Preprocessing
from ..rows.columns import Columns, Record, joint_columns, prefixes_in
from ..rows.making import schema_of
from ..rows.screening import DEFAULT_THRESHOLD, Screening, screening_of
from ..sources.item import Item
from ..sources.listing import BROKEN_LISTING
from .ids import IdSet, stamp_of
from .segments import Entry
from .selection import Listed, Selection
from .suspects import Suspects

MOST_UNREACHABLE_IN_A_ROW = 100


class Scale(NamedTuple):
    """One of a job's models."""

    prefix: str  # Of its columns.
    spec: ModelSpec
    screening: Screening | None


@dataclass(frozen=True)
class Job:
    """`specs` are by name, which is "" for a lone model. Only that one takes another threshold."""

    selection: Selection
    specs: Mapping[str, ModelSpec]
    greedy: bool = False
    at_least: str | None = None
    threshold: float | None = None
    max_pixels: int = MAX_PIXELS

    @cached_property
    def scales(self) -> list[Scale]:
        return [
            Scale(name and f"{name}.", spec, screening_of(spec, self.at_least, self.threshold))
            for name, spec in self.specs.items()
        ]

    @property
    def preprocessing(self) -> Preprocessing:
        """The first model's."""
        return self.scales[0].spec.preprocessing

    @property
    def columns(self) -> Columns:
        schemas = {s.prefix[:-1]: schema_of(s.spec, s.screening) for s in self.scales}
        return schemas[""].columns if "" in schemas else joint_columns(schemas)

    def settings(self, output: Path, model_id: str, precision: str) -> dict[str, Any]:
        """All that the rows depend on."""
        _, spec, screening = self.scales[0]
        return {
            "model": model_id,
            "inputs": self.selection.fingerprint(output),
            "--shard": "{}/{}".format(*self.selection.shard),
            "--greedy": self.greedy,
            "--at-least": spec.grades[screening.first] if screening else None,
            "--threshold": screening.threshold if screening else DEFAULT_THRESHOLD,
            "--precision": precision,
            "--max-pixels": self.max_pixels,
            "--frame": self.preprocessing.frame,
        }

    def guard(self, grader: BaseGrader[Any], state: Path | None) -> Guard | None:
        """Watches for a codec's crash, if the job has a folder to keep its state in."""
        if state is None or not state.is_dir():
            return None
        return Suspects(state, self.preprocessing, self.max_pixels).guard

    def grade(
        self, grader: BaseGrader[Any], items: Iterable[Item], clock: Clock, guard: Guard | None
    ) -> Generator[Entry, None, None]:
        maker = grader.row_maker
        if self.at_least is not None or self.threshold is not None:
            maker = replace(maker, screening=self.scales[0].screening)
        options = grader.options(wanted=maker.wanted(self.greedy), clock=clock, guard=guard)
        with closing(grader.parts(items, options, may_block=self.selection.may_block)) as parts:
            for part in parts:
                rows = maker.rows(part, self.greedy, "record")
                for item, row in zip(part.items, rows, strict=True):
                    yield item.position, item.is_container, row.to_dict(), stamp_of(item)


@dataclass
class Counts:
    """Of one model's rows."""

    grades: Counter[int] = field(default_factory=Counter)
    flagged: int = 0
    unfamiliar: int = 0


class CountsByModel(defaultdict[str, Counts]):
    """By the prefix of its columns."""

    def __init__(self) -> None:
        super().__init__(Counts)
        self._prefixes: list[str] = []

    def see(self, record: Record) -> None:
        self._prefixes = self._prefixes or prefixes_in(record)
        for prefix in self._prefixes:
            if (position := record[f"{prefix}grade_index"]) is not None:
                counts = self[prefix]
                counts.grades[position] += 1
                counts.flagged += bool(record.get(f"{prefix}flagged"))
                counts.unfamiliar += bool(record.get(f"{prefix}unfamiliar"))


@dataclass
class Tally:
    """What the closing summary tells."""

    listed: Listed = field(default_factory=Listed)
    clock: Clock = field(default_factory=Clock)
    graded: int = 0
    errors: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)  # The first error of each code.
    whole: CountsByModel = field(default_factory=CountsByModel)  # Of the output.
    now: CountsByModel = field(default_factory=CountsByModel)  # Of this run.
    stage: Stage = field(default_factory=lambda: Stage("Grading"))

    @property
    def count(self) -> int:
        """The rows of this run."""
        return self.stage.done - self.stage.done_before

    def see(self, record: Record) -> None:
        if code := record["error_code"]:
            self.errors[code] += 1
            self.examples.setdefault(code, f"{record['id']}: {record['error']}")
        else:
            self.graded += 1
        self.whole.see(record)


class Runner(Protocol):
    """A loaded model, here or on a cluster."""

    precision: str
    backend: str

    def run(
        self, job: Job, done: IdSet, tally: Tally, state: Path | None
    ) -> Generator[Entry, None, None]:
        """Grade the inputs that aren't done. `state` is the job's folder, if it has one."""


class LocalRunner:
    def __init__(self, grader: BaseGrader[Any]) -> None:
        self._grader, self.precision, self.backend = grader, grader.precision, grader.backend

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
