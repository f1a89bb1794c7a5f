"""A cache of things that are slow to build. With nowhere to write, they are just built again."""

from __future__ import annotations

import hashlib
import os
import re
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from .. import atomic
from ..errors import InputError
from ..resources import cache_folder

MOST_BYTES = 8 * 2**30  # Past this, the entries that have gone unread the longest are removed.

_SECONDS_TO_WRITE = 600
_ALIGNMENT = 64  # Of each part, in the file and in memory: a cache line.
_ENTRY_NAME = re.compile(r"[0-9a-f]{32}\.(engine|timings|native|openvino)")


class CacheEntry:
    """One file, named by all that its contents depend on.

    It holds its parts, then 64-bit numbers: each part's size, their count, and a checksum.
    """

    def __init__(self, kind: str, *key: object) -> None:
        self.path = cache_folder() / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.{kind}"

    def read(self) -> bytes | None:
        """None if it is missing or damaged."""
        parts = self.read_parts()
        return bytes(parts[0]) if parts else None

    def write(self, data: bytes) -> None:
        self.write_parts([data])

    def read_parts(self) -> list[memoryview] | None:
        try:
            stored = _read_aligned(self.path)
        except OSError:
            return None
        if len(stored) < 16 or len(stored) % 8:
            return None
        numbers = stored.cast("Q")
        if zlib.crc32(stored[:-8]) != numbers[-1]:
            return None
        with suppress(OSError):
            os.utime(self.path)
            _sweep(self.path.parent)
        parts, start = [], 0
        for size in numbers[-2 - numbers[-2] : -2]:
            parts.append(stored[start : start + size])
            start += size + -size % _ALIGNMENT
        return parts

    def write_parts(self, parts: Sequence[Any]) -> None:
        """Each is bytes or a contiguous array."""
        views = [memoryview(part).cast("B") for part in parts]
        pieces = [piece for view in views for piece in (view, bytes(-len(view) % _ALIGNMENT))]
        pieces.append(np.array([*map(len, views), len(views)], np.uint64).tobytes())
        with suppress(OSError, InputError):
            with atomic.writing(self.path) as stream:
                checksum = 0
                for piece in pieces:
                    stream.write(piece)
                    checksum = zlib.crc32(piece, checksum)
                stream.write(np.uint64(checksum).tobytes())
            _sweep(self.path.parent)
            _trim(self.path.parent)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Makes a second process wait for this one's result, rather than build it too."""
        import filelock  # Here, since it is slow to import and a CPU never needs it.

        with ExitStack() as stack:
            with suppress(OSError):
                self.path.parent.mkdir(parents=True, exist_ok=True)
                stack.enter_context(filelock.FileLock(self.path.with_suffix(".lock")))
            yield


def _read_aligned(path: Path) -> memoryview:
    """Into NumPy's memory, which has huge pages where the system offers them."""
    with path.open("rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        padded = np.empty(size + _ALIGNMENT, np.uint8)
        start = -padded.ctypes.data % _ALIGNMENT
        view = padded[start : start + size].data
        return view[: stream.readinto(view)]


def _sweep(folder: Path) -> None:
    """Remove what a process left that was killed as it wrote."""
    for path in folder.glob(".ordfast-" + "[0-9a-f]" * 12):
        if path.is_file() and time.time() - path.stat().st_mtime > _SECONDS_TO_WRITE:
            path.unlink()


def _trim(folder: Path) -> None:
    """`ORDFAST_CACHE_DIR` may hold other files, which are left alone."""
    entries = [(path.stat(), path) for path in folder.iterdir() if _ENTRY_NAME.fullmatch(path.name)]
    entries.sort(key=lambda entry: entry[0].st_mtime_ns, reverse=True)
    total = 0
    for place, (status, path) in enumerate(entries):
        total += status.st_size
        if total > MOST_BYTES and place > 0:
            path.unlink()
