"""The progress of a long command: a bar on a terminal, and in a log file a line now and then."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING, Self, TypeVar

if TYPE_CHECKING:
    from rich.console import Console

Thing = TypeVar("Thing")

SECONDS_BETWEEN_LINES = 30.0


@dataclass
class Stage:
    """`costs[i]` is the work of the first i steps, if the steps are unequal."""

    doing: str
    total: int | None = None
    done: int = 0
    costs: Sequence[float] | None = None
    note: str = ""
    _start: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        self._done_before = self.done

    def advance(self, steps: int = 1) -> None:
        self.done += steps

    def line(self) -> str:
        done, spent = self.done, time.monotonic() - self._start
        parts = [] if self.total is None else [f"{done:,} of {self.total:,}"]
        if self.note:
            parts.append(self.note)
        if self.total is None or not self._done_before < done < self.total:
            parts.append(f"{_duration(spent)} so far")
        else:
            costs = self.costs or range(self.total + 1)
            rate = (costs[done] - costs[self._done_before]) / spent
            parts.append(f"{_duration((costs[self.total] - costs[done]) / rate)} left")
        return f"{self.doing}: {', '.join(parts)}"


class Meter:
    """Shows the current stage while it is open. It has a thread, so a slow step can't mute it.

    What is printed meanwhile, plainly or through `console`, appears above the bar.
    """

    def __init__(self, *, shown: bool = True, console: Console | None = None) -> None:
        self._shown, self._console, self._stage = shown, console, Stage("Starting")
        self._closing, self._cleanup = threading.Event(), ExitStack()

    def begin(
        self,
        doing: str,
        total: int | None = None,
        done: int = 0,
        costs: Sequence[float] | None = None,
    ) -> Stage:
        self._stage = Stage(doing, total, done, costs)
        return self._stage

    def track(self, things: Sequence[Thing], doing: str = "Grading") -> Iterator[Thing]:
        stage = self.begin(doing, len(things))
        for thing in things:
            yield thing
            stage.advance()

    def __enter__(self) -> Self:
        if self._shown:
            show = self._show_bar if sys.stderr.isatty() else self._print_lines
            thread = threading.Thread(target=show, name="ordfast-meter", daemon=True)
            thread.start()
            self._cleanup.callback(thread.join)
            self._cleanup.callback(self._closing.set)
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def _print_lines(self) -> None:
        while not self._closing.wait(SECONDS_BETWEEN_LINES):
            sys.stderr.write(self._stage.line() + "\n")
            sys.stderr.flush()

    def _show_bar(self) -> None:
        from rich import console, progress

        columns = progress.BarColumn(), progress.TextColumn("{task.description}")
        to = self._console or console.Console(stderr=True)
        with progress.Progress(*columns, console=to, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(self._stage.line(), total=1)
            while not self._closing.wait(0.2):
                stage = self._stage
                share = stage.done / stage.total if stage.total else 0
                bar.update(task, completed=share, description=stage.line())


def _duration(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))
