"""A job's rows while it is unfinished: one append-only segment for each run of it.

A line is the JSON `[position, is_container, record]`. A line that a kill or a full disk cut short,
or that isn't a row of this job, ends its segment, and the inputs from there are graded again.
"""

from __future__ import annotations

import hashlib
import heapq
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, TypedDict

import msgspec
import numpy as np

from ..errors import ErrorCode
from ..model.tree import MAX_GRADES
from ..rows.columns import Columns, Record

RETRIED = ("unreachable", "missing_extra")
_SECONDS_BETWEEN_SYNCS = 2

Entry = tuple[int, bool, Record]


def digest(item_id: str) -> bytes:
    return hashlib.blake2b(item_id.encode(), digest_size=16).digest()


class IdSet:
    """Ids as sorted 128-bit hashes, 17 bytes each. An id that is there twice can be taken twice."""

    def __init__(self, digests: bytearray | None = None) -> None:
        self._digests = np.frombuffer(digests or bytearray(), "S16")
        self._digests.sort()
        self._taken = bytearray(len(self._digests))

    def __len__(self) -> int:
        return len(self._digests)

    def __contains__(self, item_id: str) -> bool:
        return bool(self._places(item_id))

    def take(self, item_id: str) -> bool:
        for place in self._places(item_id):
            if not self._taken[place]:
                self._taken[place] = True
                return True
        return False

    def _places(self, item_id: str) -> range:
        if not len(self._digests):
            return range(0)
        key = digest(item_id)
        return range(self._digests.searchsorted(key), self._digests.searchsorted(key, "right"))


def _line_decoder(columns: Columns) -> msgspec.json.Decoder[Any]:
    fields: dict[str, Any] = {name: kind | None for name, kind in columns.items()}
    position = Annotated[int, msgspec.Meta(ge=0, lt=MAX_GRADES)]
    fields |= {"id": str, "grade_index": position | None, "error_code": ErrorCode | None}
    record = TypedDict("record", fields)  # type: ignore[misc]
    return msgspec.json.Decoder(tuple[int, bool, record])


class Journal:
    def __init__(self, folder: Path, columns: Columns) -> None:
        self._decoder = _line_decoder(columns)
        self._earlier = sorted(folder.glob(f"rows-{'[0-9]' * 6}.jsonl"))
        number = int(self._earlier[-1].stem[-6:]) + 1 if self._earlier else 0
        done, failed = bytearray(), bytearray()
        for _, _, record in self._entries(self._earlier):
            (failed if record["error_code"] in RETRIED else done).extend(digest(record["id"]))
        self.done, self.failed_before = IdSet(done), IdSet(failed)
        self._segment = folder / f"rows-{number:06}.jsonl"
        self._file = self._segment.open("xb", buffering=0)
        self._synced = time.monotonic()

    def append(self, position: int, is_container: bool, record: Record) -> None:
        """Unbuffered, so a kill loses no row; a power cut loses those since the last sync."""
        line = memoryview(msgspec.json.encode((position, is_container, record)) + b"\n")
        while line:
            line = line[self._file.write(line) :]
        if time.monotonic() - self._synced > _SECONDS_BETWEEN_SYNCS:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()

    def close(self) -> None:
        with self._file:
            if not self._file.closed:
                os.fsync(self._file.fileno())

    def records(self) -> Iterator[Record]:
        """All runs' rows in listing order, less the failures that a later run tried again.

        A failed file that was never listed again keeps its error, so that it isn't forgotten.
        """
        segments = [*self._earlier, self._segment]
        last_run: dict[bytes, int] = {}
        if len(self.failed_before):
            for run, segment in enumerate(segments):
                for _, _, record in self._entries([segment]):
                    if record["id"] in self.failed_before:
                        last_run[digest(record["id"])] = run

        def current(run: int) -> Iterator[Entry]:
            for entry in self._entries([segments[run]]):
                _, is_container, record = entry
                stale = run < len(self._earlier) and record["error_code"] in RETRIED
                if not stale or not (is_container or last_run[digest(record["id"])] > run):
                    yield entry

        merged = heapq.merge(*map(current, range(len(segments))), key=lambda entry: entry[0])
        return (record for _, _, record in merged)

    def _entries(self, segments: Iterable[Path]) -> Iterator[Entry]:
        for segment in segments:
            offset = 0
            while True:  # Reopened for each block, since a job may have more runs than descriptors.
                with segment.open("rb") as file:
                    file.seek(offset)
                    lines, offset = file.readlines(2**15), file.tell()
                try:
                    yield from map(self._decoder.decode, lines)
                except (msgspec.DecodeError, UnicodeError, RecursionError):
                    break
                if not lines:
                    break
