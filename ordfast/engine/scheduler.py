"""The one queue of a `Grader`. Every caller's items wait here, and share threads and batches.

Each worker takes the next task that there is: running a batch that is ready, or else reading a few
waiting items into one. So no stage can starve another, and no thread count has to be guessed.

On a CPU a reader fills a small batch alone and then runs it, while the pixels are in its cache.
For an accelerator all readers fill one batch, which runs when it is full or no more is on its way.

Only workers touch the state. A caller, whom Ctrl-C may stop at any line, just puts a message in the
inbox, which is one step. Whatever a worker meets fails the images that it held, and not the worker.
"""

from __future__ import annotations

import atexit
import math
import queue
import threading
import weakref
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from ..errors import BackendError, OrdfastError
from ..mutex import Mutex
from .batch import Batch, Claim
from .engine import Engine
from .forks import never_free_in_a_child, refuse_after_fork, was_forked
from .orders import Order
from .prediction import Wanted

_MOST_TO_READ_INTO_A_SHARED_BATCH = 4  # At a time, so that all the readers work on the same batch.
_CLOSED = "this Grader has been closed"

Task = Callable[[], None]

_open: weakref.WeakSet[Scheduler] = weakref.WeakSet()
# A worker outlives the scheduler of a Grader that was dropped, while it frees the engine.
_all_workers: weakref.WeakSet[threading.Thread] = weakref.WeakSet()


class Scheduler:
    def __init__(self, engine: Engine, threads: int) -> None:
        self._engine: Engine | None = engine
        self._threads, self._slots = threads, engine.accelerator_slots
        self.batch_size, self._accelerators = engine.batch_size, engine.accelerators
        # Each message is run by one worker, with the lock. None only wakes one.
        self._inbox: queue.SimpleQueue[Order | Task | None] = queue.SimpleQueue()
        self._lock = Mutex()  # Over all that follows.
        self._orders: deque[Order] = deque()
        self._downloading: dict[Order, Future[bytes]] = {}
        self._waiting: Counter[Wanted] = Counter()  # Items that no reader has claimed.
        self._batches: list[Batch] = []
        self._free_threads, self._free_launches = threads, self._slots
        self._closed = self._ended = False
        self._awaits_downloads, self._workers_gone = True, 0
        self._batch_sizes: Counter[int] = Counter()
        self.workers: set[threading.Thread] = set()
        never_free_in_a_child(engine)
        _open.add(self)
        try:  # A worker that waits for the accelerator takes no CPU, so those are extra.
            for _ in range(threads + self._slots):
                worker = threading.Thread(None, self._work, "ordfast", (engine,), daemon=True)
                worker.start()
                self.workers.add(worker)
                _all_workers.add(worker)
        except BaseException as error:
            self.stop()
            if isinstance(error, RuntimeError):
                raise BackendError(f"this process can't start {threads:,} threads") from error
            raise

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
        with self._lock:
            return self._batch_sizes.copy()

    def submit(self, order: Order) -> None:
        """Queue an order. One whose only item is a download joins the queue when that ends."""
        self.engine  # noqa: B018 (it raises after a fork or a close)
        order.answer.workers = self.workers
        self._inbox.put(order)
        if self._ended:
            self._refuse_the_rest()

    def stop(self, *, downloads: bool = True) -> None:
        """Take no more orders. The workers end once they have answered those that they have.

        Without `downloads`, those that are still on their way are given up.
        """
        if not was_forked():
            self._inbox.put(partial(self._close, downloads))
            self._engine = None

    def close(self) -> None:
        """`stop`, and wait for the workers."""
        self.stop()
        if not was_forked() and threading.current_thread() not in self.workers:
            for worker in self.workers:
                worker.join()

    def _close(self, downloads: bool) -> None:
        self._closed = True
        self._awaits_downloads &= downloads
        for download in () if downloads else list(self._downloading.values()):
            download.cancel()

    def _refuse_the_rest(self) -> None:
        """An order may have come as the last worker left."""
        with suppress(queue.Empty):
            while True:
                order = self._inbox.get_nowait()
                if isinstance(order, Order) and order.answer.begin():
                    order.answer.set_exception(OrdfastError(_CLOSED))
        self._inbox.put(None)

    def _work(self, engine: Engine) -> None:
        while task := self._wait_for_task(engine):
            task()
            del task  # Or an idle worker would keep its last images alive.
        if self._ended:
            self._refuse_the_rest()

    def _wait_for_task(self, engine: Engine) -> Task | None:
        message = None
        while True:
            with self._lock:
                self._take_messages(message)
                if task := self._next_task(engine):
                    if self._orders or any(map(self._is_ready, self._batches)):
                        self._inbox.put(None)
                    return task
                if self._closed and not (self._orders or self._batches or self._downloading):
                    # Another worker may have taken an earlier order, and be waiting for the lock.
                    self._workers_gone += 1
                    self._ended = self._workers_gone >= len(self.workers)
                    self._inbox.put(None)
                    return None
            del message  # As for a task.
            message = self._inbox.get()

    def _take_messages(self, message: Order | Task | None) -> None:
        with suppress(queue.Empty):
            while True:
                if isinstance(message, Order):
                    self._receive(message)
                elif message:
                    message()
                message = self._inbox.get_nowait()

    def _receive(self, order: Order) -> None:
        download = order.items[0].content
        if isinstance(download, Future):  # So that no worker sits waiting for the network.
            self._downloading[order] = download
            order.answer.add_done_callback(lambda _: self._inbox.put(download.cancel))  # type: ignore[arg-type]
            download.add_done_callback(lambda _: self._inbox.put(partial(self._enqueue, order)))
            if not self._awaits_downloads:
                download.cancel()
        else:
            self._enqueue(order)

    def _enqueue(self, order: Order) -> None:
        self._downloading.pop(order, None)
        self._orders.append(order)
        self._waiting[order.options.wanted] += len(order.items)

    def _next_task(self, engine: Engine) -> Task | None:
        while self._orders and not self._orders[0].answer.begin():
            cancelled = self._orders.popleft()
            self._waiting[cancelled.options.wanted] -= len(cancelled.items)
        can_run = self._free_launches if self._slots else self._free_threads
        if can_run and (batch := next(filter(self._is_ready, self._batches), None)):
            return self._start_running(batch, engine)
        backlog = sum(batch.sealed for batch in self._batches)
        if self._orders and self._free_threads and backlog < (2 * self._slots or self._threads):
            return self._start_reading(engine)
        return None

    def _is_ready(self, batch: Batch) -> bool:
        if batch.readers or batch.running:
            return False
        if batch.sealed:
            return True
        # While every accelerator is busy, or about to be, waiting costs nothing, and more may come.
        ahead = sum(other.sealed and other.wanted == batch.wanted for other in self._batches)
        return not self._waiting[batch.wanted] and ahead < self._accelerators

    def _start_reading(self, engine: Engine) -> Task:
        options = self._orders[0].options
        wanted = options.wanted
        # An even share, so that the last items don't all fall to one worker.
        share = min(self.batch_size, math.ceil(self._waiting.total() / self._threads))
        batch = next((b for b in self._batches if b.wanted == wanted and not b.sealed), None)
        if batch is None:
            capacity = self.batch_size if self._slots else share
            try:
                batch = Batch(wanted, capacity, options.shape, engine)
            except BaseException as error:
                return self._fail_first_order(error)
            self._batches.append(batch)
        if self._slots:
            share = min(share, batch.free_slots, _MOST_TO_READ_INTO_A_SHARED_BATCH)
        claims = []
        while share and self._orders:
            order = self._orders[0]
            if order.options.wanted != wanted or not order.answer.begin():
                break
            count = min(share, len(order.items) - order.claimed)
            claims.append(batch.claim(order, count))
            share -= count
            self._waiting[wanted] -= count
            if order.claimed == len(order.items):
                self._orders.popleft()
        batch.sealed = not self._slots or not batch.free_slots
        batch.readers += 1
        self._free_threads -= 1
        return partial(self._read, batch, claims)

    def _fail_first_order(self, error: BaseException) -> Task:
        """It is answered now, or else with the last batch that has some of its items."""
        order = self._orders.popleft()
        unclaimed = len(order.items) - order.claimed
        self._waiting[order.options.wanted] -= unclaimed
        order.unfinished -= unclaimed
        order.failure = error
        return (lambda: None) if order.unfinished else order.deliver

    def _read(self, batch: Batch, claims: list[Claim]) -> None:
        for claim in claims:
            claim.read()
        with self._lock:
            batch.readers -= 1
            self._free_threads += 1

    def _start_running(self, batch: Batch, engine: Engine) -> Task:
        batch.sealed = batch.running = True
        if self._slots:
            self._free_launches -= 1
            return partial(self._run, batch, engine, 1)
        nothing_else = len(self._batches) == batch.count == 1 and not self._orders
        threads = engine.encoder.lone_threads if nothing_else and batch.claims[0].order.lone else 1
        self._free_threads -= threads
        return partial(self._run, batch, engine, threads)

    def _run(self, batch: Batch, engine: Engine, threads: int) -> None:
        batch.run(engine, threads)
        answered = []
        with self._lock:
            self._batches.remove(batch)
            self._batch_sizes[batch.count] += 1
            if self._slots:
                self._free_launches += 1
            else:
                self._free_threads += threads
            for claim in batch.claims:
                claim.order.unfinished -= len(claim.slots)
                if not claim.order.unfinished:
                    answered.append(claim.order)
            if self._orders or self._batches:  # Callers' callbacks may keep this worker a while.
                self._inbox.put(None)
        for order in answered:
            order.deliver()


@atexit.register
def _close_all() -> None:
    """Python can't end safely while a thread of ours is inside a native library."""
    workers = list(_all_workers)  # First, so that none is waited for that wasn't told to stop.
    for scheduler in list(_open):
        scheduler.stop(downloads=False)
    if not was_forked():
        for worker in workers:
            worker.join()
