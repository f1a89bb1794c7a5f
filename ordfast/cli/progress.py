"""What a person sees of a job: its progress, and its rows on a terminal."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from datetime import timedelta

from ..errors import OrdfastError
from ..jobs.ids import IdSet
from ..jobs.job import Job
from ..jobs.segments import Entry
from ..jobs.selection import Listed, Selection
from ..rows.columns import Record
from .terminal import harmless, say

_SECONDS_BETWEEN_LINES = 10
_ELSEWHERE = ("id", "grade", "grade_index", "error", "error_code")  # At the ends of a table's line.


class Progress:
    """A bar on a terminal, and otherwise a plain line now and then."""

    def __init__(self, selection: Selection, done_before: int, *, shown: bool = True) -> None:
        self._selection, self._done_before, self._shown = selection, done_before, shown
        self._total: int | None = None
        self.count = self.errors = 0
        self._start = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    def track(self, entries: Iterable[Entry]) -> Generator[Entry, None, None]:
        counter = threading.Timer(2, self._count_inputs)  # A short job is over before this starts.
        counter.daemon = True
        if self._selection.is_cheap_to_count:
            counter.start()
        try:
            if not self._shown:
                yield from self._follow(entries, lambda: None, 3600)
            elif sys.stderr.isatty():
                yield from self._with_bar(entries)
            else:
                yield from self._follow(entries, lambda: say(self._line()), _SECONDS_BETWEEN_LINES)
        finally:
            counter.cancel()

    def _with_bar(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        from rich import console, progress

        columns = progress.BarColumn(), progress.TextColumn("{task.description}")
        to = console.Console(stderr=True)
        with progress.Progress(*columns, console=to, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task("Starting", total=None)

            def show() -> None:
                done = self._done_before + self.count
                bar.update(task, completed=done, total=self._total, description=self._line())

            yield from self._follow(entries, show, 0.1)

    def _follow(
        self, entries: Iterable[Entry], show: Callable[[], None], pause: float
    ) -> Iterator[Entry]:
        shown = time.monotonic()
        for entry in entries:
            self.count += 1
            self.errors += entry[2]["error"] is not None
            yield entry
            if time.monotonic() - shown > pause:
                show()
                shown = time.monotonic()

    def _count_inputs(self) -> None:
        with suppress(OrdfastError):  # The job itself meets the same error, and reports it.
            self._total = sum(1 for _ in self._selection.items(IdSet(), Listed()))

    def _line(self) -> str:
        done, rate = self._done_before + self.count, self.count / self.seconds
        line = f"{done:,} of {self._total:,}" if self._total else f"{done:,} done"
        line += f", {rate:,.1f} images/s, {self.errors:,} errors"
        if self._total:
            line += f", {timedelta(seconds=round(max(0, self._total - done) / rate))} left"
        return line


def print_table(job: Job, records: Iterable[Record]) -> None:
    """Rows as they come, with the id last, since its width isn't known ahead."""
    width = max(len("model_failed"), *map(len, job.grades))
    figures = [name for name in job.columns if name not in _ELSEWHERE and not name.startswith("p_")]
    for number, record in enumerate(records):
        if number == 0:
            print(f"{'grade':<{width}}", *(f"{name:>10}" for name in figures), " id")
        values = [record[name] for name in figures]
        cells = [
            f"{v:.3f}" if isinstance(v, float) else "" if v is None else str(v) for v in values
        ]
        grade = f"{record['grade'] or record['error_code']:<{width}}"
        name = f"{record['id']}: {record['error']}" if record["error"] else record["id"]
        print(harmless(" ".join([grade, *(f"{cell:>10}" for cell in cells), f" {name}"])))
