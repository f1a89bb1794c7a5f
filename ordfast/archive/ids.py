"""Which inputs a job has dealt with, and as what each one was then, in a few bytes for each."""

from __future__ import annotations

import hashlib
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..sources.item import Item, file_stamp

DIGEST_BYTES = 16
UNKNOWN = 0  # The stamp of an input whose source tells neither its size nor its time.


def digest(item_id: str) -> bytes:
    return hashlib.blake2b(item_id.encode(), digest_size=DIGEST_BYTES).digest()


def stamp_file(item: Item) -> None:
    """Give a local file its stamp. Done before it is read, so that no later change is missed."""
    if isinstance(item.content, str):
        item.stamp = file_stamp(item.content)


def stamp_of(item: Item) -> int:
    """Its stamp in 64 bits."""
    stamp = item.stamp or (item.download.stamp if item.download else "")
    if not stamp:
        return UNKNOWN
    return int.from_bytes(hashlib.blake2b(os.fsencode(stamp), digest_size=8).digest())


def has_changed(before: int, now: int) -> bool:
    return before != now and UNKNOWN not in (before, now)


class IdSet:
    """Sorted digests of ids, each with the stamp that its input had."""

    def __init__(
        self, digests: NDArray[Any] | None = None, stamps: NDArray[Any] | None = None
    ) -> None:
        self._digests = np.empty(0, f"S{DIGEST_BYTES}") if digests is None else digests
        self._stamps = np.empty(0, np.uint64) if stamps is None else stamps

    def __len__(self) -> int:
        return len(self._digests)

    def __contains__(self, item_id: str) -> bool:
        return self._place(item_id) is not None

    def has_stamp(self, item_id: str) -> bool:
        place = self._place(item_id)
        return place is not None and self._stamps[place] != UNKNOWN

    def has_unchanged(self, item: Item) -> bool:
        place = self._place(item.id)
        return place is not None and not has_changed(int(self._stamps[place]), stamp_of(item))

    def _place(self, item_id: str) -> int | None:
        if not len(self._digests):
            return None
        key = digest(item_id)
        place = int(self._digests.searchsorted(key))
        return place if place < self._digests.searchsorted(key, "right") else None
