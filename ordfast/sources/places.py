"""How many downloads run at once: more while that adds no delay, and fewer when it does."""

from __future__ import annotations

import asyncio
import functools
import math
import os
from collections import deque

FEWEST, MOST = 16, 256
_BYTES_AT_ONCE = 64 * 2**20
_QUEUEING = 2  # Downloads that take this many times their best are waiting for each other.
_SMOOTHING = 1 / 16


class Places:
    """A semaphore, for the one event loop that runs the downloads. Any thread may read `count`."""

    def __init__(self) -> None:
        self.count, self._taken = FEWEST, 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._seconds, self._best_seconds, self._bytes = math.nan, math.inf, 0.0

    async def __aenter__(self) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():  # It had just been given a place.
                await self.__aexit__()
            raise

    async def __aexit__(self, *exception: object) -> None:
        self._taken -= 1
        self._admit()

    def note_download(self, seconds: float, size: int) -> None:
        earlier = seconds if math.isnan(self._seconds) else self._seconds
        self._seconds = earlier + _SMOOTHING * (seconds - earlier)
        self._bytes += _SMOOTHING * (size - self._bytes)
        if self.count == FEWEST:  # The best is forgotten, since this may be another server.
            self._best_seconds = math.inf
        self._best_seconds = min(self._best_seconds, self._seconds)
        is_crowded = self._seconds > _QUEUEING * self._best_seconds
        if is_crowded or (self.count + 1) * max(size, self._bytes) > _BYTES_AT_ONCE:
            self.count = max(self.count - 1, FEWEST)
        elif self._waiting:
            self.count = min(self.count + 1, MOST)

    def note_size(self, size: int) -> None:
        """Of a download that has only begun, so that few more start if it is large."""
        self.count = max(min(self.count, _BYTES_AT_ONCE // max(size, 1)), FEWEST)

    def note_trouble(self) -> None:
        self.count = max(self.count // 2, FEWEST)

    def _admit(self) -> None:
        while self._waiting and self._taken < self.count:
            if not (turn := self._waiting.popleft()).cancelled():
                turn.set_result(None)
                self._taken += 1


def places() -> Places:
    return _places_of(os.getpid())


@functools.cache
def _places_of(process: int) -> Places:
    return Places()
