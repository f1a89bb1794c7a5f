"""A job's rows on standard output."""

from __future__ import annotations

import sys
from collections.abc import Iterable

from ..archive import tables
from ..archive.job import Job
from ..rows.columns import Record
from ..text import harmless

_ELSEWHERE = ("id", "grade", "grade_index", "error", "error_code")  # At the ends of a table's line.


def print_rows(job: Job, records: Iterable[Record]) -> None:
    if sys.stdout.isatty():
        return _print_table(job, records)
    for line in tables.csv_lines(job.columns, records):
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()


def _print_table(job: Job, records: Iterable[Record]) -> None:
    """Rows as they come, with the id last, since its width isn't known ahead."""
    widths = {
        f"{s.prefix}grade": max(len("model_failed"), len(s.prefix) + 5, *map(len, s.spec.grades))
        for s in job.scales
    }
    figures = [name for name in job.columns if name not in _ELSEWHERE and not name.startswith("p_")]
    if len(widths) > 1:  # A line has no room for more.
        figures = [name for name in figures if name.endswith(".flagged")]
    for number, record in enumerate(records):
        if number == 0:
            heads = (f"{name:<{width}}" for name, width in widths.items())
            print(*heads, *(f"{name:>10}" for name in figures), " id")
        grades = [f"{record[k] or record['error_code']:<{width}}" for k, width in widths.items()]
        cells = [f"{_cell(record[name]):>{max(10, len(name))}}" for name in figures]
        name = f"{record['id']}: {record['error']}" if record["error"] else record["id"]
        print(harmless(" ".join([*grades, *cells, f" {name}"])))


def _cell(value: object) -> str:
    return f"{value:.3f}" if isinstance(value, float) else "" if value is None else str(value)
