"""Finding the file that crashed a codec, so that a resumed job doesn't crash on it again.

Each thread notes which input it is reading. After a crash or a kill, those few inputs are the
suspects: each is read first in a process of its own, and only one that kills that gets an error.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import InputError
from ..images import preprocess
from ..model.spec import Preprocessing
from ..sources.item import Item
from .journal import digest

_TRIAL_SECONDS = 120


class Suspects:
    def __init__(self, folder: Path, settings: Preprocessing, max_pixels: int) -> None:
        self._folder, self._reading = folder, (settings, max_pixels)
        self._suspects = {note.read_bytes() for note in folder.glob("reading-*")}
        self._thread = threading.local()

    @contextmanager
    def guard(self, item: Item) -> Iterator[None]:
        mark = digest(item.id)
        if mark in self._suspects:
            self._try_apart(item)
        self._note(mark)
        try:
            yield
        finally:
            self._note(bytes(len(mark)))

    def _note(self, mark: bytes) -> None:
        with suppress(OSError):  # A full disk is for the journal to report.
            if not hasattr(self._thread, "note"):
                name = self._folder / f"reading-{os.urandom(8).hex()}"
                self._thread.note = _Note(os.open(name, os.O_WRONLY | os.O_CREAT, 0o666))
            os.pwrite(self._thread.note.descriptor, mark, 0)

    def _try_apart(self, item: Item) -> None:
        content = item.readable()
        try:
            trial = subprocess.run(
                [sys.executable, "-P", "-m", __name__],
                input=pickle.dumps((content, item.id, *self._reading)),
                capture_output=True,
                timeout=_TRIAL_SECONDS,
                start_new_session=True,  # Ctrl-C must not look like a crash.
            )
        except subprocess.TimeoutExpired as error:
            raise InputError(f"its codec hangs for over {_TRIAL_SECONDS} s", "corrupt") from error
        if trial.returncode < 0 and trial.returncode != -15:  # SIGTERM is a scheduler's doing.
            raise InputError(f"it crashes its codec (signal {-trial.returncode})", "corrupt")


class _Note:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def __del__(self) -> None:
        os.close(self.descriptor)


def _trial() -> None:
    content, name, settings, max_pixels = pickle.load(sys.stdin.buffer)
    with suppress(InputError):
        preprocess(content, settings, max_pixels=max_pixels, name=name)


if __name__ == "__main__":
    _trial()
