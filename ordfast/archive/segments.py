"""One run's file of the journal, and how a damaged line of it is told.

A line is the JSON `[position, is_container, record, stamp, checksum]`. The checksum is a CRC-32 of
the rest, of the file's number and of the line's offset, so a line that is repeated or out of place
fails it too. Version 1 wrote only the first three.
"""

from __future__ import annotations

import math
import os
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, TypedDict

import msgspec

from ..errors import ErrorCode
from ..model.tree import MAX_GRADES
from ..rows.columns import Columns, Record, prefixes_in
from .ids import UNKNOWN

# An input's place in the listing, whether it is a folder or an archive, its row, and its stamp.
Entry = tuple[int, bool, Record, int]

_SECONDS_BETWEEN_SYNCS = 2
_ENDING = b',"%08x"]\n'
_ENDING_BYTES = len(_ENDING % 0)


def segments_in(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"rows-{'[0-9]' * 6}.jsonl"))


def number_of(segment: Path) -> int:
    return int(segment.stem[-6:])


def next_number(folder: Path) -> int:
    return max(map(number_of, segments_in(folder)), default=-1) + 1


def _ending(start: bytes, number: int, offset: int) -> bytes:
    return _ENDING % zlib.crc32(start, zlib.crc32(b"%d %d" % (number, offset)))


class SegmentWriter:
    def __init__(self, folder: Path, number: int) -> None:
        self.path = folder / f"rows-{number:06}.jsonl"
        self.count = 0
        self._number, self._offset = number, 0
        self._file = self.path.open("xb", buffering=0)
        self._synced = time.monotonic()

    def append(self, entry: Entry) -> None:
        """Unbuffered, so a kill loses no row; a power cut loses those since the last sync."""
        start = msgspec.json.encode(entry)[:-1]
        line = memoryview(start + _ending(start, self._number, self._offset))
        self._offset += len(line)
        while line:
            line = line[self._file.write(line) :]
        self.count += 1
        if time.monotonic() - self._synced > _SECONDS_BETWEEN_SYNCS:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()

    def close(self) -> None:
        if not self._file.closed:
            with self._file:
                os.fsync(self._file.fileno())


class SegmentReader:
    """Files whose number is below `first_checked` are of version 1."""

    def __init__(self, columns: Columns, first_checked: int) -> None:
        fields: dict[str, Any] = {name: kind | None for name, kind in columns.items()}
        index = Annotated[int, msgspec.Meta(ge=0, lt=MAX_GRADES)]
        fields |= {f"{prefix}grade_index": index | None for prefix in prefixes_in(columns)}
        fields |= {"id": str, "error_code": ErrorCode | None}
        record = TypedDict("record", fields)  # type: ignore[misc]
        position = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
        self._checked = msgspec.json.Decoder(tuple[position, bool, record, int, str])
        self._unchecked = msgspec.json.Decoder(tuple[position, bool, record])
        self._first_checked = first_checked
        self._grades = [name.removeprefix("p_") for name in columns if name.startswith("p_")]

    def entries(self, segment: Path) -> Iterator[Entry]:
        """Those of the sound lines. The inputs of the others are graded again."""
        number = number_of(segment)
        for offset, line in _lines(segment):
            entry: Any
            try:
                if number < self._first_checked:
                    entry = self._unchecked.decode(line)
                    if self._adds_up(entry[2]):
                        yield entry[0], entry[1], entry[2], UNKNOWN
                elif line.endswith(_ending(line[:-_ENDING_BYTES], number, offset)):
                    entry = self._checked.decode(line)
                    yield entry[:-1]
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                continue

    def _adds_up(self, record: Record) -> bool:
        """With no checksum, all that can be checked is that a row agrees with itself."""
        if record["error_code"]:
            return True
        index = record["grade_index"]
        if index is None or self._grades[index : index + 1] != [record["grade"]]:
            return False
        shares = [record[f"p_{grade}"] for grade in self._grades]
        if None in shares:  # A greedy walk gives none.
            return not any(shares)
        return shares[index] == record["confidence"] and math.isclose(sum(shares), 1)


def _lines(segment: Path) -> Iterator[tuple[int, bytes]]:
    offset = 0
    while True:  # Reopened for each block, since a job may have more runs than descriptors.
        with segment.open("rb") as file:
            file.seek(offset)
            lines = file.readlines(2**15)
        if not lines:
            return
        for line in lines:
            yield offset, line
            offset += len(line)
