"""What a long job says: notes, warnings, and a bar, or in a log file a line now and then."""

from __future__ import annotations

import logging
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Self, TypeVar

from .text import harmless

Thing = TypeVar("Thing")

SECONDS_BETWEEN_LINES = 30.0

_logger = logging.getLogger("ordfast")
_logger.addHandler(logging.NullHandler())


@dataclass
class Stage:
    """`costs[i]` is the work of the first i steps, if the steps are unequal."""

    doing: str
    total: int | None = None
    done: int = 0
    costs: Sequence[float] | None = None
    unit: str = ""  # If it has one, its rate is shown.
    note: str = ""
    _start: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        self.done_before = self.done

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    def advance(self, steps: int = 1) -> None:
        self.done += steps

    def line(self) -> str:
        done, spent = self.done, self.seconds
        parts = [] if self.total is None else [f"{done:,} of {self.total:,}"]
        if self.unit:
            parts = parts or [f"{done:,} done"]
            parts.append(f"{(done - self.done_before) / spent:,.1f} {self.unit}/s")
        if self.note:
            parts.append(self.note)
        if self.total is None or not self.done_before < done < self.total:
            parts.append(f"{timedelta(seconds=round(spent))} so far")
        else:
            costs = self.costs or range(self.total + 1)
            rate = (costs[done] - costs[self.done_before]) / spent
            left = round((costs[self.total] - costs[done]) / rate)
            parts.append(f"{timedelta(seconds=left)} left")
        return f"{self.doing}: {', '.join(parts)}"


class Meter:
    """Shows the current stage while it is open. It has a thread, so a slow step can't mute it.

    Unless it is `shown` it prints nothing, and what it is told goes to the logger "ordfast".
    """

    def __init__(self, *, shown: bool = True, bar: bool = True) -> None:
        self._shown, self._has_bar, self._stage = shown, shown and bar, Stage("Starting")
        self.warnings: list[str] = []
        self._closing, self._cleanup = threading.Event(), ExitStack()

    def say(self, *lines: str) -> None:
        for line in lines:
            if self._shown:
                print(harmless(line), file=sys.stderr, flush=True)
            else:
                _logger.info("%s", harmless(line))

    def warn(self, *texts: str) -> None:
        """Each is said once, and kept."""
        for text in texts:
            if text in self.warnings:
                continue
            self.warnings.append(text)
            if self._shown:
                self.say(f"Warning: {text}")
            else:
                _logger.warning("%s", harmless(text))

    def begin(
        self,
        doing: str,
        total: int | None = None,
        done: int = 0,
        costs: Sequence[float] | None = None,
        unit: str = "",
    ) -> Stage:
        self._stage = Stage(doing, total, done, costs, unit)
        return self._stage

    def track(self, things: Sequence[Thing], doing: str = "Grading") -> Iterator[Thing]:
        stage = self.begin(doing, len(things))
        for thing in things:
            yield thing
            stage.advance()

    def __enter__(self) -> Self:
        if self._has_bar:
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
        if self._closing.wait(0.2):  # Too short a job to import rich for.
            return
        from rich import console, progress

        columns = progress.BarColumn(), progress.TextColumn("{task.description}")
        to = console.Console(stderr=True)
        with progress.Progress(*columns, console=to, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(self._stage.line(), total=1)
            while not self._closing.wait(0.2):
                stage = self._stage
                share = stage.done / stage.total if stage.total else 0
                bar.update(task, completed=share, description=stage.line())
