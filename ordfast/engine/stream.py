"""One caller's items through the scheduler: in order, and in bounded memory."""

from __future__ import annotations

import contextvars
import threading
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing

from ..errors import InputError
from ..sources.item import DeviceImage, Item
from .orders import Answer, Options, Order, Part
from .scheduler import Scheduler

_BYTES_IN_FLIGHT = 256 * 2**20
_BYTES_IN_AN_ORDER = 16 * 2**20
_FEWEST_IN_FLIGHT = 32  # Enough to keep remote reads going.


def in_order(
    scheduler: Scheduler, items: Iterable[Item], options: Options, *, may_block: bool = False
) -> Generator[Part, None, None]:
    """The parts of `items`. If their source raises, what it gave until then comes first.

    A source that `may_block` is read on a thread of its own, so that it holds back no part.
    """
    order_size = 1 if may_block else scheduler.batch_size
    window = _Window(max(_FEWEST_IN_FLIGHT, scheduler.appetite(order_size)))
    orders = _orders(scheduler, items, options, order_size)
    try:
        if may_block:
            context = contextvars.copy_context()
            arguments = (window.fill_from, orders)
            threading.Thread(None, context.run, "ordfast-source", arguments, daemon=True).start()
        else:
            yield from _while_listing(window, orders)
        while window.wait_for_order():
            yield from window.take()
        if window.failure:
            raise window.failure
    finally:  # The caller may have walked away.
        window.abandon()


def submit(scheduler: Scheduler, order: Order[Answer]) -> Future[Answer]:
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


class _Window:
    """The orders that have been submitted and not yet passed on."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._orders: deque[Order] = deque()
        self._count = self._bytes = 0
        self._ended = False
        self._changed = threading.Condition()
        self.failure: BaseException | None = None

    @property
    def is_full(self) -> bool:
        return self._count >= self._most or (self._bytes > _BYTES_IN_FLIGHT and self._count > 2)

    @property
    def has_answer(self) -> bool:
        return bool(self._orders) and self._orders[0].answer.done()

    def add(self, order: Order) -> None:
        with self._changed:
            self._orders.append(order)
            self._count += len(order.items)
            self._bytes += sum(item.size for item in order.items)
            self._changed.notify_all()

    def take(self) -> list[Part]:
        parts = self._orders[0].answer.result()
        with self._changed:
            order = self._orders.popleft()
            self._count -= len(order.items)
            self._bytes -= sum(item.size for item in order.items)
            self._changed.notify_all()
        return parts

    def wait_for_order(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._orders or self._ended)
            return bool(self._orders)

    def fill_from(self, orders: Generator[Order, None, None]) -> None:
        try:
            with closing(orders):
                for order in orders:
                    self.add(order)
                    with self._changed:
                        self._changed.wait_for(lambda: self._ended or not self.is_full)
                        if self._ended:
                            order.answer.cancel()
                            return
        except BaseException as error:
            self.end(error)
        else:
            self.end()

    def end(self, failure: BaseException | None = None) -> None:
        with self._changed:
            self._ended, self.failure = True, failure
            self._changed.notify_all()

    def abandon(self) -> None:
        with self._changed:
            self.end()
            for order in self._orders:
                order.answer.cancel()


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
