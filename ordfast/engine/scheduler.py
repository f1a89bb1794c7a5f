"""The one queue of a `Grader`. Every caller's items wait here, and share threads and batches.

Each worker takes the next step that there is: running a batch that is ready, or else reading a few
waiting items into one. So no stage can starve another, and no thread count has to be guessed.

On a CPU a reader fills a small batch alone and then runs it, while the pixels are in its cache.
For an accelerator all readers fill one batch, which runs when it is full or no more is on its way.
"""

from __future__ import annotations

import atexit
import math
import threading
import weakref
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from ..errors import OrdfastError
from .batch import Batch, Claim
from .engine import Engine
from .forks import never_free_in_a_child, refuse_after_fork, was_forked
from .orders import Order
from .prediction import Wanted

_MOST_TO_READ_INTO_A_SHARED_BATCH = 4  # At a time, so that all the readers work on the same batch.
_CLOSED = "this Grader has been closed"

Step = Callable[[], None]

_open: weakref.WeakSet[Scheduler] = weakref.WeakSet()
# A worker outlives the scheduler of a Grader that was dropped, while it frees the engine.
_all_workers: weakref.WeakSet[threading.Thread] = weakref.WeakSet()


class Scheduler:
    def __init__(self, engine: Engine, threads: int) -> None:
        self._engine: Engine | None = engine
        self._threads, self._slots = threads, engine.accelerator_slots
        self.batch_size, self._accelerators = engine.batch_size, engine.accelerators
        self._changed = threading.Condition()  # Over all that follows.
        self._orders: deque[Order] = deque()
        self._waiting: Counter[Wanted] = Counter()  # Items that no reader has claimed.
        self._batches: list[Batch] = []
        self._free_threads, self._free_slots = threads, self._slots
        self._closed = False
        self._batch_sizes: Counter[int] = Counter()
        # A worker that waits for the accelerator takes no CPU, so those are extra.
        self._workers = [
            threading.Thread(target=self._work, args=(engine,), name="ordfast", daemon=True)
            for _ in range(threads + self._slots)
        ]
        never_free_in_a_child(engine)
        _open.add(self)
        for worker in self._workers:
            worker.start()
            _all_workers.add(worker)

    @property
    def engine(self) -> Engine:
        refuse_after_fork()
        if self._engine is None:
            raise OrdfastError(_CLOSED)
        return self._engine

    def appetite(self, order_size: int) -> int:
        """How many items a caller should have on their way, to keep every thread and slot busy."""
        if self._slots:
            return max(3 * self._slots * self.batch_size, 4 * self._threads)
        return self._threads * max(24, 3 * order_size)

    def batch_sizes(self) -> Counter[int]:
        with self._changed:
            return self._batch_sizes.copy()

    def submit(self, order: Order) -> None:
        """Queue an order. One whose only item is a download joins the queue when that ends."""
        self.engine  # noqa: B018 (it raises after a fork or a close)
        download = order.items[0].content
        if isinstance(download, Future):  # So that no worker sits waiting for the network.
            order.answer.add_done_callback(lambda _: download.cancel())
            download.add_done_callback(lambda _: self._enqueue(order))
        else:
            self._enqueue(order)

    def stop(self) -> None:
        """Take no more orders. The workers end once they have answered those that they have."""
        if not was_forked():
            with self._changed:
                self._closed, self._engine = True, None
                self._changed.notify_all()

    def close(self) -> None:
        """`stop`, and wait for the workers."""
        self.stop()
        if not was_forked() and threading.current_thread() not in self._workers:
            for worker in self._workers:
                worker.join()

    def _enqueue(self, order: Order) -> None:
        with self._changed:
            if not self._closed:
                self._orders.append(order)
                self._waiting[order.options.wanted] += len(order.items)
                self._changed.notify()
                return
        if order.answer.set_running_or_notify_cancel():
            order.answer.set_exception(OrdfastError(_CLOSED))

    def _work(self, engine: Engine) -> None:
        while step := self._wait_for_step(engine):
            step()
            del step  # Or an idle worker would keep its last images alive.

    def _wait_for_step(self, engine: Engine) -> Step | None:
        with self._changed:
            while not (step := self._next_step(engine)):
                if self._closed and not self._orders and not self._batches:
                    self._changed.notify_all()
                    return None
                self._changed.wait()
            if self._orders or any(map(self._is_ready, self._batches)):
                self._changed.notify()
            return step

    def _next_step(self, engine: Engine) -> Step | None:
        while self._orders and not self._begin(self._orders[0]):
            cancelled = self._orders.popleft()
            self._waiting[cancelled.options.wanted] -= len(cancelled.items)
        can_run = self._free_slots if self._slots else self._free_threads
        if can_run and (batch := next(filter(self._is_ready, self._batches), None)):
            return self._start_running(batch, engine)
        backlog = sum(batch.sealed for batch in self._batches)
        if self._orders and self._free_threads and backlog < (2 * self._slots or self._threads):
            return self._start_reading(engine)
        return None

    @staticmethod
    def _begin(order: Order) -> bool:
        """False if it was cancelled. From here on, it can't be."""
        if order.answer.cancelled():
            return False
        return order.answer.running() or order.answer.set_running_or_notify_cancel()

    def _is_ready(self, batch: Batch) -> bool:
        if batch.readers or batch.running:
            return False
        if batch.sealed:
            return True
        # While every accelerator is busy, or about to be, waiting costs nothing, and more may come.
        ahead = sum(other.sealed and other.wanted == batch.wanted for other in self._batches)
        return not self._waiting[batch.wanted] and ahead < self._accelerators

    def _start_reading(self, engine: Engine) -> Step:
        options = self._orders[0].options
        wanted = options.wanted
        # An even share, so that the last items don't all fall to one worker.
        share = min(self.batch_size, math.ceil(self._waiting.total() / self._threads))
        batch = next((b for b in self._batches if b.wanted == wanted and not b.sealed), None)
        if batch is None:
            capacity = self.batch_size if self._slots else share
            batch = Batch(wanted, capacity, options.preprocessing.size, engine)
            self._batches.append(batch)
        if self._slots:
            share = min(share, batch.room, _MOST_TO_READ_INTO_A_SHARED_BATCH)
        claims = []
        while share and self._orders:
            order = self._orders[0]
            if order.options.wanted != wanted or not self._begin(order):
                break
            count = min(share, len(order.items) - order.claimed)
            claims.append(batch.claim(order, count))
            share -= count
            self._waiting[wanted] -= count
            if order.claimed == len(order.items):
                self._orders.popleft()
        batch.sealed = not self._slots or not batch.room
        batch.readers += 1
        self._free_threads -= 1
        return partial(self._read, batch, claims)

    def _read(self, batch: Batch, claims: list[Claim]) -> None:
        for claim in claims:
            claim.read()
        with self._changed:
            batch.readers -= 1
            self._free_threads += 1

    def _start_running(self, batch: Batch, engine: Engine) -> Step:
        batch.sealed = batch.running = True
        if self._slots:
            self._free_slots -= 1
            return partial(self._run, batch, engine, 1)
        nothing_else = len(self._batches) == batch.count == 1 and not self._orders
        threads = engine.encoder.most_threads if nothing_else and batch.claims[0].order.lone else 1
        self._free_threads -= threads
        return partial(self._run, batch, engine, threads)

    def _run(self, batch: Batch, engine: Engine, threads: int) -> None:
        batch.run(engine, threads)
        answered = []
        with self._changed:
            self._batches.remove(batch)
            self._batch_sizes[batch.count] += 1
            if self._slots:
                self._free_slots += 1
            else:
                self._free_threads += threads
            for claim in batch.claims:
                claim.order.unfinished -= len(claim.slots)
                if not claim.order.unfinished:
                    answered.append(claim.order)
            if self._orders or self._batches:  # Callers' callbacks may keep this worker a while.
                self._changed.notify()
        for order in answered:
            order.deliver()


@atexit.register
def _close_all() -> None:
    """Python can't end safely while a thread of ours is inside a native library."""
    workers = list(_all_workers)  # First, so that none is waited for that wasn't told to stop.
    for scheduler in list(_open):
        scheduler.stop()
    if not was_forked():
        for worker in workers:
            worker.join()
