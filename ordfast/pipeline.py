"""Items to rows: reading, encoding and decoding overlap within one thread budget.

Each worker takes a few waiting items through all three stages, so no stage can starve another,
and no thread count has to be guessed. The caller's thread pulls items and puts rows in order.
"""

from __future__ import annotations

import math
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np

from .clock import Clock
from .engine import Backend, Decisions, refuse_after_fork
from .errors import BackendError, InputError, OrdfastError
from .images import Pixels, arrays, preprocess
from .model.spec import ModelSpec
from .rows.results import Row, grade_numbers
from .sources.item import DeviceImage, Item

OnError = Literal["auto", "raise", "record"]
Channels = Literal["rgb", "bgr"]
Guard = Callable[[Item], AbstractContextManager[None]]

_BYTES_IN_FLIGHT = 256 * 2**20
_FEWEST_IN_FLIGHT = 32  # Enough to keep remote reads going.


@dataclass(frozen=True)
class Options:
    greedy: bool = False
    on_error: OnError = "auto"
    channels: Channels = "rgb"
    preprocessed: bool = False
    clock: Clock = field(default_factory=Clock)
    guard: Guard = lambda item: nullcontext()  # Wraps each run of a codec.

    def __post_init__(self) -> None:
        for name, allowed in (("on_error", get_args(OnError)), ("channels", get_args(Channels))):
            if getattr(self, name) not in allowed:
                raise InputError(f"{name} is {' or '.join(allowed)}, not {getattr(self, name)!r}")


@dataclass
class _Task:
    item: Item
    outcome: Future[Row | OrdfastError] = field(default_factory=Future)


@dataclass
class _Waiting:
    """One run's tasks that no worker has begun, and how many turns it has queued in the pool."""

    tasks: deque[_Task] = field(default_factory=deque)
    turns: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


class Pipeline:
    def __init__(self, backend: Backend, spec: ModelSpec, threads: int, max_pixels: int) -> None:
        self._backend: Backend | None = backend
        self._spec, self._max_pixels = spec, max_pixels
        self._workers = backend.workers(threads)
        self._pool = ThreadPoolExecutor(self._workers, "ordfast")
        self._lanes = threading.Semaphore(self._workers)
        self._values = np.array(grade_numbers(spec.grades) or range(len(spec.grades)), float)

    @property
    def backend(self) -> Backend:
        refuse_after_fork()
        if self._backend is None:
            raise OrdfastError("this Grader has been closed")
        return self._backend

    def close(self) -> None:
        self._pool.shutdown()
        self._backend = None

    def run(
        self, items: Iterable[Item], options: Options, *, alone: bool = False
    ) -> Generator[tuple[Item, Row], None, None]:
        """Rows in the order of `items`. An item that is `alone` may have all the threads."""
        most = max(_FEWEST_IN_FLIGHT, 3 * self._workers * self.backend.batch_size)
        window: deque[_Task] = deque()
        waiting = _Waiting()
        held = 0
        try:
            for task in self._tasks(items, options):
                window.append(task)
                held += task.item.size
                if task.outcome.done():
                    pass
                elif alone:
                    self._grade([task], options, alone=True)
                else:
                    self._enqueue(task, waiting, options)
                while window and (
                    window[0].outcome.done()
                    or len(window) >= most
                    or (held > _BYTES_IN_FLIGHT and len(window) > 2)
                ):
                    held -= window[0].item.size
                    yield self._finish(window.popleft(), options)
            while window:
                yield self._finish(window.popleft(), options)
        finally:  # The caller may have walked away: drop what no worker has begun.
            waiting.tasks.clear()
            for task in window:
                if isinstance(task.item.content, Future):
                    task.item.content.cancel()

    def _tasks(self, items: Iterable[Item], options: Options) -> Iterator[_Task]:
        """Tasks for the items, with those on a GPU graded at once, in their stream's order."""
        source, on_device = iter(items), []
        while True:
            with options.clock("listing"):
                item = next(source, None)
                if item is None:
                    return
                task = _Task(item.taken())
            image = task.item.content
            if isinstance(image, DeviceImage):
                if image.index == 0:
                    on_device = self._grade_on_device(image, options)
                task.outcome.set_result(self._row(task.item, *on_device[image.index]))
            yield task

    def _grade_on_device(self, image: DeviceImage, options: Options) -> list[tuple[Decisions, int]]:
        if not options.preprocessed or options.channels != "rgb":
            raise InputError("a CUDA tensor needs preprocessed=True, and channels in RGB order")
        self._check_preprocessed(tuple(image.array.shape)[-3:])
        decisions = self.backend.run_on_device(image.array, options.greedy)
        return [(decisions, index) for index in range(len(decisions))]

    def _enqueue(self, task: _Task, waiting: _Waiting, options: Options) -> None:
        def ready(download: Future[bytes] | None = None) -> None:
            if download is not None and download.cancelled():
                return
            try:
                with waiting.lock:
                    # A turn takes several tasks, so one for each task would pile up without end.
                    if waiting.turns <= len(waiting.tasks):
                        self._pool.submit(self._work, waiting, options)
                        waiting.turns += 1
                    waiting.tasks.append(task)
            except RuntimeError:
                task.outcome.set_exception(OrdfastError("this Grader has been closed"))

        if isinstance(task.item.content, Future):  # No worker sits waiting for the network.
            task.item.content.add_done_callback(ready)
        else:
            ready()

    def _work(self, waiting: _Waiting, options: Options) -> None:
        """Take an even share of what waits, so that the last items don't all fall to one worker."""
        backend = self._backend
        assert backend is not None  # `close` waits for the workers first.
        sharers = 1 if options.preprocessed and backend.device != "cpu" else self._workers
        tasks = []
        with waiting.lock, suppress(IndexError):  # The caller may clear them at any time.
            waiting.turns -= 1
            for _ in range(min(backend.batch_size, math.ceil(len(waiting.tasks) / sharers))):
                tasks.append(waiting.tasks.popleft())
        if tasks:
            self._grade(tasks, options)

    def _grade(self, tasks: Sequence[_Task], options: Options, *, alone: bool = False) -> None:
        try:
            with self._take_lanes(self._workers if alone else 1) as lanes:
                readable, pixels = [], []
                with options.clock("reading"):
                    for task in tasks:
                        try:
                            pixels.append(self._read(task.item, options))
                            readable.append(task)
                        except InputError as error:
                            # A bare copy: the traceback would keep the decoded image alive.
                            task.outcome.set_result(InputError(str(error), error.code))
                if readable:
                    spread = alone and lanes == self._workers
                    decisions = self.backend.run(pixels, options.greedy, options.clock, spread)
                    for index, task in enumerate(readable):
                        task.outcome.set_result(self._row(task.item, decisions, index))
        except BaseException as error:
            for task in tasks:
                if not task.outcome.done():
                    task.outcome.set_exception(error)

    @contextmanager
    def _take_lanes(self, wanted: int) -> Iterator[int]:
        """One thread's share of the budget, and as many more of those wanted as are free now."""
        self._lanes.acquire()
        lanes = 1
        try:
            while lanes < wanted and self._lanes.acquire(blocking=False):
                lanes += 1
            if lanes < wanted and lanes > 1:
                self._lanes.release(lanes - 1)
                lanes = 1
            yield lanes
        finally:
            self._lanes.release(lanes)

    def _read(self, item: Item, options: Options) -> Pixels:
        content = item.content.result() if isinstance(item.content, Future) else item.content
        if isinstance(content, InputError):
            raise content
        if options.preprocessed:
            if not arrays.is_array(content):
                raise InputError("preprocessed=True takes arrays or tensors, not files or images")
            pixels = arrays.as_image_array(content, options.channels)
            self._check_preprocessed(pixels.shape)
            return pixels
        with options.guard(item):
            return preprocess(
                content,
                self._spec.preprocessing,
                channels=options.channels,
                max_pixels=self._max_pixels,
                name=item.id,
            )

    def _check_preprocessed(self, shape: tuple[int, ...]) -> None:
        size = self._spec.preprocessing.size
        if shape != (size, size, 3):
            raise InputError(f"preprocessed pixels must be {(size, size, 3)}, not {shape}")

    def _row(self, item: Item, decisions: Decisions, index: int) -> Row | OrdfastError:
        grades, grade = self._spec.grades, int(decisions.grade[index])
        if grade < 0:
            return BackendError(f"the model gave NaN in {self.backend.precision}: try fp32")
        if decisions.greedy:
            confidence = float(decisions.confidence[index])
            return Row(item.id, grades[grade], grade, confidence, grades=grades)
        exact = decisions.probabilities[index].astype(float)
        exact /= exact.sum()
        shares, score = tuple(exact.tolist()), float(exact @ self._values)
        return Row(item.id, grades[grade], grade, shares[grade], shares, score, grades=grades)

    def _finish(self, task: _Task, options: Options) -> tuple[Item, Row]:
        item, outcome = task.item, task.outcome.result()
        if isinstance(outcome, Row):
            return item, outcome
        code: Any = getattr(outcome, "code", "unsupported")
        if options.on_error == "raise" or (options.on_error == "auto" and item.direct):
            message = (
                f"image {item.id}: {outcome}" if item.id.isdigit() else f"{item.id}: {outcome}"
            )
            raise (
                InputError(message, code)
                if isinstance(outcome, InputError)
                else BackendError(message)
            )
        return item, Row(item.id, error=str(outcome), error_code=code, grades=self._spec.grades)
