"""One pass over grades files: their counts, and on disk the rows that a person should review."""

from __future__ import annotations

import pickle
import random
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..archive import tables
from ..errors import InputError
from ..rows.columns import Record, own_record
from .cards import chance_of_being_near, reasons_for

REASONS = ("failed", "unfamiliar", "referred", "uncertain")
EXAMPLES = 6


class Entry(NamedTuple):
    record: Record
    file: int  # Its place among the files.
    row: int


class Digest:
    """`listed` counts each image to review once, under the first of its reasons."""

    def __init__(self, files: Sequence[Path], prefix: str) -> None:
        self.grades: list[str] = []
        self.counts: Counter[int] = Counter()
        self.examples: dict[int, list[Entry]] = defaultdict(list)
        self.reasons: Counter[str] = Counter()
        self.listed: Counter[str] = Counter()
        self.errors: Counter[str] = Counter()
        self.screens = self.knows_familiar = False
        self._random = random.Random(0)
        self._store = sqlite3.connect("")  # In a temporary file, once it outgrows its cache.
        self._store.execute("CREATE TABLE seen (rank, urgency, reasons, grade, name, entry)")
        try:
            self._store.executemany(
                "INSERT INTO seen VALUES (?,?,?,?,?,?)", self._read(files, prefix)
            )
            self._store.execute(
                "CREATE TABLE ordered AS SELECT rowid AS place, rank, reasons, grade, name "
                "FROM seen ORDER BY rank, urgency DESC, rowid"
            )
        except sqlite3.OperationalError as error:
            raise InputError(f"the worklist can't be sorted in TMPDIR: {error}") from error
        if not self.counts and not self.errors:
            raise InputError(f"{files[0]} has no rows")

    def to_review(self, first: int, count: int) -> list[Entry]:
        """By reason, and the most urgent first."""
        found = self._store.execute(
            "SELECT entry FROM ordered JOIN seen ON seen.rowid = place "
            "WHERE ordered.rowid BETWEEN ? AND ? ORDER BY ordered.rowid",
            (first + 1, first + count),
        )
        return [Entry(*pickle.loads(entry)) for (entry,) in found]

    def names_after(self, count: int) -> Iterator[tuple[str, int | None, str]]:
        """The reasons, grade and name of all the later ones, with those that are alike together."""
        return self._store.execute(
            "SELECT reasons, grade, name FROM ordered WHERE rowid > ? "
            "ORDER BY rank, grade DESC, reasons, rowid",
            (count,),
        )

    def close(self) -> None:
        self._store.close()

    def _read(self, files: Sequence[Path], prefix: str) -> Iterator[tuple[object, ...]]:
        for place, file in enumerate(files):
            for row, record in enumerate(tables.read(file)):
                try:
                    entry = Entry(
                        own_record(record, prefix) | {"id": record["id"] + ""}, place, row
                    )
                    if reasons := self._see(entry):
                        yield self._stored(entry, reasons)
                except (KeyError, TypeError, ValueError) as error:
                    message = f"row {row + 1} of {file} isn't a row of `ordfast grade`"
                    raise InputError(message) from error

    def _see(self, entry: Entry) -> list[str]:
        record = entry.record
        self.grades = self.grades or [name[2:] for name in record if name.startswith("p_")]
        if record["error_code"]:
            self.errors[record["error_code"]] += 1
        elif (grade := record["grade_index"]) in range(len(self.grades)):
            self.counts[grade] += 1
            self.screens |= "flagged" in record
            self.knows_familiar |= record.get("unfamiliar") is not None
            sample = self.examples[grade]  # Each row of the grade is equally likely to be in it.
            if len(sample) < EXAMPLES:
                sample.append(entry)
            elif (place := self._random.randrange(self.counts[grade])) < EXAMPLES:
                sample[place] = entry
        else:
            raise ValueError
        reasons = reasons_for(record, self.grades)
        for reason in reasons:
            self.reasons[reason] += 1
        return reasons

    def _stored(self, entry: Entry, reasons: list[str]) -> tuple[object, ...]:
        record, reason, urgency = entry.record, reasons[0], 0.0
        self.listed[reason] += 1
        if reason == "referred":
            urgency = float(record["at_least"])
        elif reason == "uncertain":
            urgency = -chance_of_being_near(record, self.grades)
        name = record["id"].encode(errors="backslashreplace").decode()
        grade, whole = record.get("grade_index"), pickle.dumps(tuple(entry))
        return REASONS.index(reason), urgency, " ".join(reasons), grade, name, whole
