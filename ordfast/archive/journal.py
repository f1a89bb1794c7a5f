"""A job's rows while it is unfinished: one append-only segment for each run of it.

A run grades the inputs that have no row yet, those that have changed, and all that had an error:
a codec reports a lack of memory as it reports damage, so no error is known to be for good.
"""

from __future__ import annotations

import heapq
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import OrdfastError
from ..rows.columns import Columns
from .ids import DIGEST_BYTES, IdSet, digest, has_changed
from .segments import Entry, SegmentReader, SegmentWriter, next_number, segments_in

# What is kept of each row. As bytes, these sort by id and then in the order of writing.
_SUMMARY = np.dtype([("id", f"S{DIGEST_BYTES}"), ("row", ">u8"), ("stamp", ">u8"), ("failed", "?")])
_pack_summary = struct.Struct(f">{DIGEST_BYTES}sQQ?").pack


class Journal:
    """`done` has the inputs that earlier runs graded, and `failed_before` those that they couldn't.

    Segments whose number is below `first_checked` are of version 1.
    """

    def __init__(self, folder: Path, columns: Columns, first_checked: int = 0) -> None:
        self._reader = SegmentReader(columns, first_checked)
        self._earlier = segments_in(folder)
        summaries, self._counts = self._summarise(self._earlier)
        standing = _standing(summaries, self._counts)
        done, failed = standing & ~summaries["failed"], standing & summaries["failed"]
        self.done = IdSet(summaries["id"][done], summaries["stamp"][done])
        self.failed_before = IdSet(summaries["id"][failed], summaries["stamp"][failed])
        self._writer = SegmentWriter(folder, max(first_checked, next_number(folder)))

    def append(self, entry: Entry) -> None:
        self._writer.append(entry)

    def close(self) -> None:
        self._writer.close()

    def entries(self) -> Iterator[Entry]:
        """All runs' rows in listing order, less those that a later run has replaced.

        A file that was never listed again keeps its row, so that it isn't forgotten. A folder or
        an archive keeps none, since each run lists it afresh.
        """
        segments = [*self._earlier, self._writer.path]
        counts = [*self._counts, self._writer.count]
        replaced = self._replaced(segments) if any(self._counts) else np.empty(0, bool)

        def standing(run: int) -> Iterator[Entry]:
            first, count = sum(counts[:run]), 0
            for entry in self._reader.entries(segments[run]):
                row, count = first + count, count + 1
                if count > counts[run]:
                    break
                if run == len(self._earlier) or not (entry[1] or replaced[row]):
                    yield entry
            if count != counts[run]:
                raise OrdfastError(f"{segments[run]} was damaged while the job ran")

        return heapq.merge(*map(standing, range(len(segments))), key=lambda entry: entry[0])

    def _replaced(self, segments: Sequence[Path]) -> NDArray[np.bool_]:
        """For each row, in the order of writing."""
        summaries, counts = self._summarise(segments)
        if counts != [*self._counts, self._writer.count]:
            raise OrdfastError(f"{segments[0].parent} was damaged while the job ran")
        replaced = np.zeros(len(summaries), bool)
        replaced[summaries["row"][~_standing(summaries, counts)]] = True
        return replaced

    def _summarise(self, segments: Sequence[Path]) -> tuple[NDArray[Any], list[int]]:
        """The sorted summaries of all rows, and how many rows each segment has."""
        packed, counts, row = bytearray(), [], 0
        for segment in segments:
            first = row
            for _, _, record, stamp in self._reader.entries(segment):
                packed += _pack_summary(digest(record["id"]), row, stamp, record["error_code"])
                row += 1
            counts.append(row - first)
        np.frombuffer(packed, f"S{_SUMMARY.itemsize}").sort()
        return np.frombuffer(packed, _SUMMARY), counts


def _standing(summaries: NDArray[Any], counts: Sequence[int]) -> NDArray[np.bool_]:
    """Marks each id's one row: a later run's replaces one that failed, or whose input changed.

    Version 1 gave an archive's repeated names one id. The first keeps it, as it does in a listing.
    """
    standing, ends = np.ones(len(summaries), bool), np.cumsum(counts)
    rows, stamps, failed = summaries["row"], summaries["stamp"], summaries["failed"]
    kept = previous = -1
    for later in map(int, np.flatnonzero(summaries["id"][:-1] == summaries["id"][1:]) + 1):
        if later != previous + 1:
            kept = later - 1
        previous = later
        first_run, later_run = ends.searchsorted([rows[kept], rows[later]], "right")
        changed = has_changed(int(stamps[kept]), int(stamps[later]))
        if later_run > first_run and (failed[kept] or changed):
            standing[kept], kept = False, later
        else:
            standing[later] = False
    return standing
