"""The future of an order, which neither Ctrl-C nor a caller's callback can leave stuck.

A KeyboardInterrupt can arrive between any two lines of Python. `threading.Condition` is written in
Python, so an interrupt can leave it locked, and the worker that came to deliver would wait for
ever. Here a caller uses only a `Mutex` and queues written in C, whose steps can't be split.
"""

from __future__ import annotations

import logging
import queue
import threading
from collections.abc import Callable, Collection
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Self, TypeVar

from ..errors import OrdfastError
from ..mutex import Mutex

Value = TypeVar("Value")


class _Condition(Mutex):  # type: ignore[misc]
    """What `Future` needs of one. Its callers have done their waiting before they take the lock."""

    def __init__(self) -> None:
        self.waiters: list[queue.SimpleQueue[None]] = []

    def notify_all(self) -> None:
        for waiter in self.waiters.copy():
            waiter.put(None)

    def wait(self, timeout: float | None) -> None:
        pass


class Answer(Future[Value]):
    def __init__(self) -> None:
        super().__init__()
        self._changes = _Condition()
        self._condition = self._changes  # type: ignore[assignment]
        self.workers: Collection[threading.Thread] = ()  # That are to give it.

    def begin(self) -> bool:
        """False if it was cancelled. From here on, it can't be."""
        with self._changes:
            if self._state in ("PENDING", "CANCELLED"):
                self.set_running_or_notify_cancel()
            return not self.cancelled()

    def cancel(self) -> bool:
        """`concurrent.futures.wait` learns of it at once, and not when its turn would have come."""
        return super().cancel() and not self.begin()

    def wait(self, timeout: float | None = None) -> None:
        if self.done() or (timeout is not None and timeout <= 0):
            return
        if threading.current_thread() in self.workers:
            raise OrdfastError(
                "a callback runs on one of the grader's own threads, so it can't wait for a row"
            )
        waiter: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._changes.waiters.append(waiter)
        try:
            if not self.done():
                with suppress(queue.Empty):
                    waiter.get(timeout=timeout)
        finally:
            self._changes.waiters.remove(waiter)

    def result(self, timeout: float | None = None) -> Value:
        self.wait(timeout)
        return super().result(0)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self.wait(timeout)
        return super().exception(0)

    def add_done_callback(self, fn: Callable[[Self], Any]) -> None:
        def guarded(_: object) -> None:
            """`Future` logs an Exception, but lets `sys.exit` end the worker."""
            try:
                fn(self)
            except BaseException:
                if threading.current_thread() not in self.workers:
                    raise
                logging.getLogger("concurrent.futures").exception("a callback of %r failed", self)

        super().add_done_callback(guarded)
