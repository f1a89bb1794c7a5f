"""One caller's items through the scheduler: in order, and in bounded memory."""

from __future__ import annotations

import _thread
import contextvars
import queue
import threading
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing
from typing import Any

from ..errors import InputError
from ..sources.item import DeviceImage, Item
from ..sources.places import places
from .answers import Answer, Value
from .orders import Options, Order, Part
from .scheduler import Scheduler

_BYTES_IN_FLIGHT = 256 * 2**20
_BYTES_IN_AN_ORDER = 16 * 2**20
_MOST_SUBMITTED = 1024


def in_order(
    scheduler: Scheduler, items: Iterable[Item], options: Options, *, may_block: bool = False
) -> Generator[Part, None, None]:
    """The parts of `items`. If their source raises, what it gave until then comes first.

    A source that `may_block` is read on a thread of its own, so that it holds back no part.
    """
    order_size = 1 if may_block else scheduler.batch_size
    window = _Window(scheduler.appetite(order_size))
    orders = _orders(scheduler, items, options, order_size)
    try:
        if may_block:
            arguments = (contextvars.copy_context(), window, orders)
            _thread.start_new_thread(_start_reading, arguments)
        else:
            yield from _while_listing(window, orders)
        while window.wait_for_order():
            yield from window.take()
        if window.failure:
            raise window.failure
    finally:  # The caller may have walked away.
        window.abandon()


def _start_reading(
    context: contextvars.Context, window: _Window, orders: Generator[Order, None, None]
) -> None:
    """Not on the caller's thread, where Ctrl-C inside `Thread.start` would leave a lock held."""
    try:
        arguments = (window.fill_from, orders)
        threading.Thread(None, context.run, "ordfast-source", arguments, daemon=True).start()
    except RuntimeError as error:
        window.end(error)


def submit(scheduler: Scheduler, order: Order[Value]) -> Answer[Value]:
    """Images on a GPU are graded before this returns, since their stream is the caller's."""
    options, image = order.options, order.items[0].content
    if not isinstance(image, DeviceImage):
        scheduler.submit(order)
        return order.answer
    if not options.preprocessed or options.channels != "rgb":
        raise InputError("a CUDA tensor needs preprocessed=True, and channels in RGB order")
    options.check_preprocessed(tuple(image.array.shape)[-3:])
    first = 0
    for prediction in scheduler.engine.run_on_device(image.array, options.wanted):
        order.parts[first] = Part(order.items[first : first + len(prediction)], {}, prediction)
        first += len(prediction)
    order.deliver()
    return order.answer


class Submitted:
    """The images that callers have submitted one by one, and that have no row yet."""

    def __init__(self) -> None:
        self._sizes: dict[Answer[Any], int] = {}

    def wait_for_room(self) -> None:
        sizes = self._sizes
        while len(sizes) >= _MOST_SUBMITTED or sum(sizes.values()) > _BYTES_IN_FLIGHT:
            for oldest in list(sizes)[:1]:
                if threading.current_thread() in oldest.workers:  # A callback, which can't wait.
                    return
                oldest.wait()
                sizes.pop(oldest, None)

    def add(self, answer: Answer[Any], size: int) -> None:
        sizes = self._sizes
        sizes[answer] = size
        answer.add_done_callback(lambda done: sizes.pop(done, None))


class _Window:
    """The orders that have been submitted and not yet passed on.

    One thread may add them while another takes them. Each has its own counts, so neither needs a
    lock that Ctrl-C could leave held.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._orders: deque[Order] = deque()
        self._added = self._added_bytes = self._taken = self._taken_bytes = 0
        self._ended = self._has_downloads = False
        self._for_taker, self._for_adder = _Bell(), _Bell()
        self.failure: BaseException | None = None

    @property
    def is_full(self) -> bool:
        # Rows keep their order, so downloads that have ended wait here for slower ones.
        most = self._most + (2 * places().count if self._has_downloads else 0)
        count, size = self._added - self._taken, self._added_bytes - self._taken_bytes
        return count >= most or (size > _BYTES_IN_FLIGHT and count > 2)

    @property
    def has_answer(self) -> bool:
        return bool(self._orders) and self._orders[0].answer.done()

    def add(self, order: Order) -> None:
        self._has_downloads |= isinstance(order.items[0].content, Future)
        self._added += len(order.items)
        self._added_bytes += sum(item.size for item in order.items)
        self._orders.append(order)
        self._for_taker.ring()

    def take(self) -> list[Part]:
        parts = self._orders[0].answer.result()
        order = self._orders.popleft()
        self._taken += len(order.items)
        self._taken_bytes += sum(item.size for item in order.items)
        self._for_adder.ring()
        return parts

    def wait_for_order(self) -> bool:
        while not (self._orders or self._ended):
            self._for_taker.get()
        return bool(self._orders)

    def fill_from(self, orders: Generator[Order, None, None]) -> None:
        try:
            with closing(orders):
                for order in orders:
                    self.add(order)
                    while self.is_full and not self._ended:
                        self._for_adder.get()
                    if self._ended:
                        order.answer.cancel()
                        return
        except BaseException as error:
            self.end(error)
        else:
            self.end()

    def end(self, failure: BaseException | None = None) -> None:
        self.failure = failure
        self._ended = True
        self._for_taker.ring()
        self._for_adder.ring()

    def abandon(self) -> None:
        self.end()
        for order in self._orders.copy():
            order.answer.cancel()


class _Bell(queue.SimpleQueue[None]):
    def ring(self) -> None:
        if self.empty():
            self.put(None)


def _while_listing(window: _Window, orders: Iterator[Order]) -> Iterator[Part]:
    while True:
        try:
            window.add(next(orders))
        except StopIteration:
            return window.end()
        except Exception as error:
            return window.end(error)
        while window.has_answer or window.is_full:
            yield from window.take()


def _orders(
    scheduler: Scheduler, items: Iterable[Item], options: Options, most: int
) -> Generator[Order, None, None]:
    start = time.perf_counter()
    for group in _groups(items, most):
        options.clock.add("listing", time.perf_counter() - start)
        order: Order[list[Part]] = Order(group, options, list)
        submit(scheduler, order)
        yield order
        start = time.perf_counter()


def _groups(items: Iterable[Item], most: int) -> Iterator[list[Item]]:
    """Up to `most` items at a time. A download goes alone, and so does a GPU's whole array."""
    group: list[Item] = []
    size = 0
    try:
        for item in items:
            content = item.taken().content
            starts_an_array = isinstance(content, DeviceImage) and content.index == 0
            if group and (starts_an_array or isinstance(content, Future)):
                yield group
                group, size = [], 0
            group.append(item)
            size += item.size
            if isinstance(content, DeviceImage):
                shape = content.array.shape
                ends = len(shape) < 4 or content.index == shape[0] - 1
            else:
                ends = (
                    len(group) >= most or size > _BYTES_IN_AN_ORDER or isinstance(content, Future)
                )
            if ends:
                yield group
                group, size = [], 0
    except Exception:
        if group:
            yield group
        raise
    if group:
        yield group
