"""The page for a grades file: one pass over its rows, keeping a fixed number of them."""

from __future__ import annotations

import heapq
import random
from collections import Counter, defaultdict
from pathlib import Path

from ..errors import InputError
from ..jobs import tables
from ..rows.columns import Record
from . import page
from .thumbnails import thumbnails

_EXAMPLES, _MOST_EXAMPLES, _DOUBTFUL, _ERRORS_A_CODE = 8, 256, 24, 25


class _Digest:
    def __init__(self) -> None:
        self.grades: list[str] = []
        self.counts: Counter[str] = Counter()
        self.examples: dict[str, list[Record]] = defaultdict(list)
        self.doubtful: list[tuple[float, int, Record]] = []
        self.error_counts: Counter[str] = Counter()
        self.errors: dict[str, list[Record]] = defaultdict(list)
        self.flagged: int | None = None
        self._random = random.Random(0)

    def see(self, number: int, record: Record) -> None:
        self.grades = self.grades or [name[2:] for name in record if name.startswith("p_")]
        if code := record["error_code"]:
            self.error_counts[code] += 1
            if self.error_counts[code] <= _ERRORS_A_CODE:
                self.errors[code].append(record)
            return
        if not 0 <= record["grade_index"] < len(self.grades):
            raise ValueError
        grade = self.grades[record["grade_index"]]
        self.counts[grade] += 1
        if "flagged" in record:
            self.flagged = (self.flagged or 0) + bool(record["flagged"])
        sample = self.examples[grade]  # Each row of the grade is equally likely to end up in it.
        if len(sample) < _EXAMPLES:
            sample.append(record)
        elif (place := self._random.randrange(self.counts[grade])) < _EXAMPLES:
            sample[place] = record
        push = heapq.heappush if len(self.doubtful) < _DOUBTFUL else heapq.heappushpop
        push(self.doubtful, (-record["confidence"], -number, record))


def grades_page(file: Path, *, remote: bool = False) -> str:
    digest = _Digest()
    for number, record in enumerate(tables.read(file), 1):
        try:
            digest.see(number, record | {"id": record["id"] + ""})
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"row {number} of {file} isn't a row of `ordfast grade`") from error
    graded, failed = digest.counts.total(), digest.error_counts.total()
    if not graded + failed:
        raise InputError(f"{file} has no rows")

    each = max(1, min(_EXAMPLES, _MOST_EXAMPLES // max(1, len(digest.counts))))
    examples = {g: digest.examples[g][:each] for g in digest.grades if digest.counts[g]}
    doubtful = [record for *_, record in sorted(digest.doubtful, reverse=True)]
    shown = {record["id"] for records in (doubtful, *examples.values()) for record in records}
    pictures = thumbnails(shown, (Path(), file.parent), remote=remote)

    def gallery(records: list[Record]) -> str:
        return page.gallery(
            (
                pictures.get(r["id"]),
                f"{digest.grades[r['grade_index']]}, {r['confidence']:.0%}",
                r["id"],
            )
            for r in records
        )

    lead = f"{graded:,} graded, {failed:,} with errors"
    lead += "." if digest.flagged is None else f", {digest.flagged:,} flagged."
    if len(pictures) < len(shown):
        lead += (
            f" {len(shown) - len(pictures)} pictures weren't found: make the report in the folder "
            "where the grading ran, with --remote for URLs."
        )
    sections = [page.section("Grades", page.bars([(g, digest.counts[g]) for g in digest.grades]))]
    if graded:
        galleries = (page.heading(g) + gallery(records) for g, records in examples.items())
        sampled = page.note("A random sample of each grade, with the model's confidence.")
        sections.append(page.section("Examples", sampled, *galleries))
        sections.append(page.section("Least confident", gallery(doubtful)))
    errors = [
        page.heading(
            f"{code}: {count:,}" + (f" (the first {_ERRORS_A_CODE})" * (count > _ERRORS_A_CODE))
        )
        + page.table(("id", "error"), ((r["id"], r.get("error")) for r in digest.errors[code]))
        for code, count in digest.error_counts.most_common(8)
    ]
    sections.append(page.section("Errors", *errors or [page.note("None.")]))
    return page.page(file.name, lead, sections)
