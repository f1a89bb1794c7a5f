"""What every remote read shares: a place among the downloads, a deadline, and bounded retries.

Requests run on fsspec's event loop. They wait on the network, so they are outside the thread
budget, and one that is cancelled stops at once.
"""

from __future__ import annotations

import asyncio
import email.utils
import random
import time
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import fsspec.asyn

from ..errors import InputError, one_line
from .places import places

Result = TypeVar("Result")

CONNECT_SECONDS, READ_SECONDS = 10, 30
SLOWEST_BYTES_A_SECOND = 2048
MOST_SECONDS = 1800  # For one try at an object.
PAUSES: tuple[float, ...] = (0.5, 2.0)  # Before the second and third tries.
MOST_ASKED_SECONDS, MOST_ASKED_PAUSES = 120, 6  # Of those that `Retry-After` asks for one object.

_PASSING_STATUSES = (408, 425, 429)  # And all from 500.
_jitter = random.SystemRandom()  # Shards that seed `random` alike must not come back together.


class OutageError(InputError):
    """Every try failed, in a way that may pass."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "unreachable")


class StatusError(Exception):
    """A server's refusal. `retry_after` is that header, if it sent one."""

    def __init__(self, status: int, message: str, retry_after: str | None) -> None:
        super().__init__(message)
        self.status, self.pause = status, _seconds(retry_after or "")
        self.may_pass = status in _PASSING_STATUSES or status >= 500


def _seconds(retry_after: str) -> float | None:
    if retry_after.strip().isdecimal():
        return float(retry_after)
    date = email.utils.parsedate_tz(retry_after)
    return max(email.utils.mktime_tz(date) - time.time(), 0) if date else None


@dataclass
class Body:
    """An answer whose headers have come."""

    receive: Callable[[int], Awaitable[bytes]]
    close: Callable[[], object]
    length: int | None
    whole_size: int | None = None  # The object's, if this is the range that was asked for.
    version: str | None = None
    modified: str | None = None  # Like `version`, but a site's servers may each give their own.
    is_framed: bool = True  # False if it ends by hanging up, so that a cut can't be told.
    _behind: float = 0.0  # Seconds by which it trails the slowest rate.

    async def read(self, count: int) -> bytes:
        """Up to `count` bytes, or none at the end. Only the time spent waiting here counts."""
        start = time.monotonic()
        data = await answered(self.receive(count))
        waited = time.monotonic() - start
        self._behind = max(self._behind + waited - len(data) / SLOWEST_BYTES_A_SECOND, 0)
        if data and self._behind > READ_SECONDS:
            raise failure(f"it came at under {SLOWEST_BYTES_A_SECOND:,} bytes a second")
        return data


class Store(Protocol):
    async def get(self, url: str, span: range | None = None) -> Body:
        """One request for an object, or for those bytes of it."""


def failure(reason: str) -> InputError:
    return InputError(f"can't be read: {reason}", "unreachable")


def start(work: Coroutine[Any, Any, Result]) -> Future[Result]:
    return asyncio.run_coroutine_threadsafe(work, fsspec.asyn.get_loop())


def wait(work: Coroutine[Any, Any, Result]) -> Result:
    future = start(work)
    try:
        return future.result()
    finally:
        future.cancel()  # After Ctrl-C.


async def answered(request: Awaitable[Result]) -> Result:
    """A socket's own time-out starts again with each byte. This one doesn't."""
    try:
        async with asyncio.timeout(READ_SECONDS):
            return await request
    except TimeoutError as error:
        raise TimeoutError("the server didn't answer in time") from error


async def in_turn(attempt: Callable[[], Awaitable[bytes]]) -> bytes:
    """As `retried`. A read keeps its place while it pauses, so a busy server gets fewer."""

    async def timed() -> bytes:
        start = time.monotonic()
        data = await attempt()
        places().note_download(time.monotonic() - start, len(data))
        return data

    async with places():
        return await retried(timed)


async def retried(attempt: Callable[[], Awaitable[Result]]) -> Result:
    """Any failure is an `InputError`: an `OutageError` if it may pass."""
    pauses, asked_pauses = iter(PAUSES), []
    while True:
        try:
            async with asyncio.timeout(MOST_SECONDS) as deadline:
                return await attempt()
        except InputError:
            raise
        except Exception as error:  # aiohttp and botocore each have their own types.
            if deadline.expired():
                raise failure(f"it took over {MOST_SECONDS:,} s") from error
            reason, asked = one_line(error), None
            if isinstance(error, StatusError):
                if not error.may_pass:
                    raise failure(reason) from error
                asked = error.pause
            places().note_trouble()
            if asked is None:
                pause = next(pauses, None)
            else:
                pause = max(asked, *PAUSES[:1], 0)
                asked_pauses.append(pause)
                if sum(asked_pauses) > MOST_ASKED_SECONDS or len(asked_pauses) > MOST_ASKED_PAUSES:
                    pause, reason = None, f"{reason}, and the server asks to wait {asked:,.0f} s"
            if pause is None:
                raise OutageError(f"can't be read: {reason}") from error
        await asyncio.sleep(pause + _jitter.uniform(0, min(pause / 2, 5)))
