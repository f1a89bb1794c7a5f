"""Finding the file that brought a job down, so that the resumed job doesn't fall on it again.

Each thread notes which input it is reading. After a crash or a kill, those few inputs are the
suspects: each is read first in a process of its own, and only one that ends that gets an error.
Each is read while nothing else is, since it may be several images' memory that was too much.
"""

from __future__ import annotations

import fcntl
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from ..errors import InputError
from ..images import preprocess
from ..model.spec import Preprocessing
from ..rows.columns import Record
from ..sources.item import Item
from .ids import DIGEST_BYTES, digest

_NOTES, _LOCK = "reading-*", "trial.lock"
FILES = (_NOTES, _LOCK)  # In a job's folder.

_IDLE = bytes(DIGEST_BYTES)  # The note of a thread that isn't reading.
_TRIAL_SECONDS = 120
_FAULTS = (signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV)
_CRASHES, _HANGS, _NO_MEMORY = "it crashes its codec", "its codec hangs", "memory ran out"
_BEGUN, _ENDED = b"<begun>", b"<ended>"  # A trial prints these, since a codec may call exit().


def failed_its_trial(record: Record) -> bool:
    return (record["error"] or "").startswith((_CRASHES, _HANGS, _NO_MEMORY))


def remember(folder: Path, ids: Iterable[str]) -> None:
    """Make suspects of inputs that failed their trial in a job which has finished since."""
    (folder / "reading-earlier").write_bytes(b"".join(map(digest, ids)))


class Suspects:
    def __init__(self, folder: Path, settings: Preprocessing, max_pixels: int) -> None:
        self._folder, self._reading = folder, (settings, max_pixels)
        self._suspects = {
            marks[start : start + DIGEST_BYTES]
            for marks in map(Path.read_bytes, folder.glob(_NOTES))
            for start in range(0, len(marks), DIGEST_BYTES)
        } - {_IDLE}
        self._thread = threading.local()

    @contextmanager
    def guard(self, item: Item) -> Iterator[None]:
        mark = digest(item.id)
        if mark in self._suspects:
            with self._turn(fcntl.LOCK_EX):
                self._try_apart(item)
                yield
            return
        with self._turn(fcntl.LOCK_SH) if self._suspects else nullcontext():
            self._note(mark)
            try:
                yield
            finally:
                self._note(_IDLE)

    @contextmanager
    def _turn(self, kind: int) -> Iterator[None]:
        """Alone, or beside other ordinary images. The lock is a file, for Ray's processes too."""
        with (self._folder / _LOCK).open("a+b") as lock:
            fcntl.flock(lock, kind)
            yield

    def _note(self, mark: bytes) -> None:
        with suppress(OSError):  # A full disk is for the journal to report.
            if not hasattr(self._thread, "note"):
                name = self._folder / f"reading-{os.urandom(8).hex()}"
                self._thread.note = _Note(os.open(name, os.O_WRONLY | os.O_CREAT, 0o666))
            os.pwrite(self._thread.note.descriptor, mark, 0)

    def _try_apart(self, item: Item) -> None:
        try:
            trial = subprocess.run(
                [sys.executable, "-P", "-m", __name__],
                input=pickle.dumps((item.readable(), item.id, *self._reading)),
                capture_output=True,
                timeout=_TRIAL_SECONDS,
                start_new_session=True,  # Ctrl-C must not look like a crash.
            )
        except subprocess.TimeoutExpired as error:
            raise InputError(f"{_HANGS} for over {_TRIAL_SECONDS} s", "corrupt") from error
        except MemoryError as error:
            raise InputError(f"{_NO_MEMORY} before it could be read", "too_large") from error
        if -trial.returncode in _FAULTS:
            raise InputError(f"{_CRASHES} (signal {-trial.returncode})", "corrupt")
        if trial.returncode >= 0 and _BEGUN in trial.stdout and _ENDED not in trial.stdout:
            raise InputError(f"{_CRASHES} (exit status {trial.returncode})", "corrupt")
        if -trial.returncode == signal.SIGKILL:  # No codec sends that; the kernel does.
            raise InputError(f"{_NO_MEMORY} as it was read: resume with more", "too_large")


class _Note:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def __del__(self) -> None:
        os.close(self.descriptor)


def _trial() -> None:
    with suppress(OSError):  # If memory runs out, Linux is to end this process, and not the job.
        Path("/proc/self/oom_score_adj").write_text("1000")
    content, name, settings, max_pixels = pickle.load(sys.stdin.buffer)
    os.write(sys.stdout.fileno(), _BEGUN)
    with suppress(Exception):  # The job meets it too, and survives it.
        preprocess(content, settings, max_pixels=max_pixels, name=name)
    os.write(sys.stdout.fileno(), _ENDED)


if __name__ == "__main__":
    _trial()
