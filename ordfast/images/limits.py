"""How large an input may be, and how much memory all threads' images may take together.

Each limit is checked before the memory is taken.
"""

from __future__ import annotations

import functools
import os
import time
from collections import deque
from typing import Self

from ..errors import InputError
from ..mutex import Mutex
from ..resources import memory_limit, thread_budget

MAX_PIXELS = 250_000_000
MAX_BYTES = 512 * 2**20

DEEP_BYTES_A_PIXEL = 24  # Three samples as a codec's 32-bit integers, and copies of 16 bits.
_BYTES_A_PIXEL = 8  # Four samples, and one converted copy.
_UNCOUNTED_BYTES = 16 * 2**20  # An image this small never waits.
_SECONDS_BETWEEN_TRIES = 0.005  # In place of a `threading.Condition`, which Ctrl-C can leave held.


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{size:,} bytes is past the limit of {MAX_BYTES:,}", "too_large")


def check_pixels(width: int, height: int, max_pixels: int) -> None:
    if width < 1 or height < 1:
        raise InputError(f"the image is {width} x {height} pixels", "corrupt")
    if width * height > max_pixels:
        raise InputError(
            f"{width:,} x {height:,} pixels is past the limit of {max_pixels:,}", "too_large"
        )


class MemoryBudget:
    """Bytes that threads take in the order in which they ask.

    A request that doesn't fit is granted once no other image is being decoded. So an image that is
    larger than the whole budget is still read, and threads that ask twice can't block each other.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._held: dict[object, int] = {}
        self._queue: deque[object] = deque()
        self._lock = Mutex()

    def take(self, owner: object, size: int) -> None:
        with self._lock:
            self._queue.append(owner)
        while not self._try_to_take(owner, size):
            time.sleep(_SECONDS_BETWEEN_TRIES)

    def _try_to_take(self, owner: object, size: int) -> bool:
        with self._lock:
            fits = sum(self._held.values()) + size <= self.capacity
            all_wait = all(holder in self._queue for holder in self._held)
            if granted := self._queue[0] is owner and (fits or all_wait):
                self._held[owner] = self._held.get(owner, 0) + size
                self._queue.popleft()
            return granted

    def give_back(self, owner: object) -> None:
        """And leave the queue, if its `take` was interrupted."""
        with self._lock:
            self._held.pop(owner, None)
            if owner in self._queue:
                self._queue.remove(owner)


@functools.cache
def _budget_of(process: int) -> MemoryBudget:
    enough = max(2**30, thread_budget() * 2**28)
    return MemoryBudget(min(enough, memory_limit() // 4))


def shared_budget() -> MemoryBudget:
    """This process's: a forked child doesn't have the threads that hold its parent's."""
    return _budget_of(os.getpid())


shared_budget()  # Made before there are threads, two of which could each make one.
os.register_at_fork(after_in_child=shared_budget)


class ImageLimits:
    """One image's limit on pixels, and its share of the memory budget until the block ends."""

    def __init__(self, max_pixels: int) -> None:
        self.max_pixels = max_pixels
        self._budget: MemoryBudget | None = None

    def admit(self, width: int, height: int, bytes_a_pixel: float = _BYTES_A_PIXEL) -> None:
        """Refuse an image of this size, or wait until there is memory to decode it."""
        check_pixels(width, height, self.max_pixels)
        self.reserve(int(width * height * bytes_a_pixel))

    def reserve(self, size: int) -> None:
        if size > _UNCOUNTED_BYTES:
            self._budget = shared_budget()
            self._budget.take(self, size)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._budget:
            self._budget.give_back(self)
