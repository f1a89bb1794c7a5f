"""Progress through a known number of things, for commands other than `grade`."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import TypeVar

from .terminal import say

Thing = TypeVar("Thing")

_SECONDS_BETWEEN_LINES = 30


def tracked(things: Sequence[Thing], doing: str) -> Iterator[Thing]:
    """A bar on a terminal, and in a log file a plain line now and then."""
    if sys.stderr.isatty():
        from rich import console, progress

        to = console.Console(stderr=True)
        yield from progress.track(things, doing, console=to, transient=True)
        return
    start = shown = time.monotonic()
    for done, thing in enumerate(things):
        now = time.monotonic()
        if done and now - shown > _SECONDS_BETWEEN_LINES:
            left = timedelta(seconds=round((now - start) / done * (len(things) - done)))
            say(f"{doing}: {done:,} of {len(things):,}, {left} left")
            shown = now
        yield thing
