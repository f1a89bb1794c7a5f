"""One pass over a grades file, which keeps its counts and a fixed number of its rows."""

from __future__ import annotations

import heapq
import random
from collections import Counter, defaultdict
from pathlib import Path

from ..errors import InputError
from ..jobs import tables
from ..rows.columns import Record

EXAMPLES, ERRORS_A_CODE = 8, 25
_ON_A_LIST = 24


class Shortlist:
    """Counts the rows that are offered, and keeps the most urgent: the earlier, of two alike."""

    def __init__(self) -> None:
        self.count = 0
        self._kept: list[tuple[tuple[float, ...], int, Record]] = []

    def offer(self, record: Record, *urgency: float) -> None:
        self.count += 1
        push = heapq.heappush if len(self._kept) < _ON_A_LIST else heapq.heappushpop
        push(self._kept, (urgency, -self.count, record))

    @property
    def records(self) -> list[Record]:
        return [record for *_, record in sorted(self._kept, reverse=True)]


class Digest:
    """`unfamiliar` and `flagged` are None if the file has no such values."""

    def __init__(self, file: Path) -> None:
        self.grades: list[str] = []
        self.counts: Counter[str] = Counter()
        self.examples: dict[str, list[Record]] = defaultdict(list)
        self.error_counts: Counter[str] = Counter()
        self.errors: dict[str, list[Record]] = defaultdict(list)
        self.unfamiliar: Shortlist | None = None
        self.flagged: Shortlist | None = None
        self.uncertain = Shortlist()
        self.has_ranges = False
        self._positions: dict[str, int] = {}
        self._random = random.Random(0)
        for number, record in enumerate(tables.read(file), 1):
            try:
                self._see(record | {"id": record["id"] + ""})
            except (KeyError, TypeError, ValueError) as error:
                message = f"row {number} of {file} isn't a row of `ordfast grade`"
                raise InputError(message) from error
        if not self.counts and not self.error_counts:
            raise InputError(f"{file} has no rows")

    def _see(self, record: Record) -> None:
        if not self.grades:
            self.grades = [name[2:] for name in record if name.startswith("p_")]
            self._positions = {grade: index for index, grade in enumerate(self.grades)}
        if code := record["error_code"]:
            self.error_counts[code] += 1
            if self.error_counts[code] <= ERRORS_A_CODE:
                self.errors[code].append(record)
            return
        if not 0 <= record["grade_index"] < len(self.grades):
            raise ValueError
        grade = self.grades[record["grade_index"]]
        self.counts[grade] += 1
        sample = self.examples[grade]  # Each row of the grade is equally likely to end up in it.
        if len(sample) < EXAMPLES:
            sample.append(record)
        elif (place := self._random.randrange(self.counts[grade])) < EXAMPLES:
            sample[place] = record
        self._list(record)

    def _list(self, record: Record) -> None:
        if record.get("unfamiliar") is not None:
            self.unfamiliar = self.unfamiliar or Shortlist()
            if record["unfamiliar"]:
                self.unfamiliar.offer(record)
        if "flagged" in record:
            self.flagged = self.flagged or Shortlist()
            if record["flagged"]:
                self.flagged.offer(record, not record.get("unfamiliar"), float(record["at_least"]))
        span = 0
        if record.get("grade_low") is not None:
            self.has_ranges = True
            # A spreadsheet may have rewritten a grade such as 1.0, which then only sorts less well.
            low, high = (self._positions.get(record[end], 0) for end in ("grade_low", "grade_high"))
            span = high - low
        if not record.get("unfamiliar"):
            self.uncertain.offer(record, span, -record["confidence"])
