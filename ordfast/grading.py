"""What a grader of one model and a grader of several have in common."""

from __future__ import annotations

import os
import weakref
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Generator, Iterable
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from itertools import chain, islice
from typing import Any, Generic, Self

from .engine import stream
from .engine.answers import Answer
from .engine.engine import Engine
from .engine.forks import refuse_after_fork
from .engine.orders import Channels, Options, Order, Part
from .engine.prediction import Wanted
from .engine.scheduler import Scheduler
from .errors import InputError
from .rows.making import OnError, check_on_error
from .rows.results import Results
from .rows.row import AnyRow
from .rows.streaming import Stream
from .sources.blocking import Source, needs_its_own_thread
from .sources.inputs import is_series, items_of
from .sources.item import Item


class BaseGrader(ABC, Generic[AnyRow]):
    grades: tuple[str, ...]
    model_id: str
    description: str
    device: str
    backend: str
    precision: str
    threads: int
    max_pixels: int
    row_maker: Any

    @property
    def engine(self) -> Engine:
        return self._scheduler.engine

    def predict(
        self,
        images: Any,
        *,
        greedy: bool = False,
        on_error: OnError = "auto",
        channels: Channels = "rgb",
        preprocessed: bool = False,
    ) -> Results[AnyRow]:
        """Grade one input, an iterable of them or of `(id, input)` pairs, or a mapping from ids.

        An input is a path (file, folder, archive, glob or URL), encoded bytes, a PIL image, or a
        uint8 array or tensor of shape (H, W), (H, W, 1|3|4) or (N, H, W, C).

        `greedy` walks the tree as the paper does, and gives no `probabilities` or `score`.
        `on_error="auto"` raises for an image that was passed, and records for one that was found.
        With `preprocessed`, arrays go to the encoder as they are.
        """
        options = self._options(self.row_maker.wanted(greedy), channels, preprocessed, on_error)
        rows: list[AnyRow] = []
        positions: list[int] = []
        with closing(self._parts_of(images, options, on_error)) as parts:
            for part in parts:
                rows += self.row_maker.rows(part, greedy, on_error)
                positions += [item.position for item in part.items]
        index = images.index[positions] if is_series(images) else None
        return Results(rows, self.grades, self.row_maker.schema, index)

    def stream(
        self,
        images: Any,
        *,
        greedy: bool = False,
        on_error: OnError = "auto",
        channels: Channels = "rgb",
        preprocessed: bool = False,
    ) -> Stream[AnyRow]:
        """As `predict`, but row by row in input order, and in bounded memory.

        An iterator is read on another thread, so that a finished row never waits for its next item.
        """
        options = self._options(self.row_maker.wanted(greedy), channels, preprocessed, on_error)
        grade = partial(self.parts, options=options, may_block=needs_its_own_thread(images))
        rows_of = partial(self.row_maker.rows, greedy=greedy, on_error=on_error)
        return Stream(Source(images, self.max_pixels), grade, rows_of)

    def submit(
        self,
        image: Any,
        *,
        greedy: bool = False,
        on_error: OnError = "auto",
        channels: Channels = "rgb",
        preprocessed: bool = False,
    ) -> Future[AnyRow]:
        """Queue one image, waiting only if the queue is full. All callers' images share batches.

        The future raises what `predict` would, and can be cancelled until its image is being read.
        """
        options = self._options(self.row_maker.wanted(greedy), channels, preprocessed, on_error)
        self._submitted.wait_for_room()
        item = self._only_item(image, "submit")
        answer = self._submit(item, options, greedy, on_error)
        self._submitted.add(answer, item.size)
        return answer

    def submit_admitted(self, data: bytes) -> Future[AnyRow]:
        """For ordfast's server, which has its own bounds and must never wait."""
        options = self._options(self.row_maker.wanted(False), "rgb")
        return self._submit(self._only_item(data, "submit"), options, False, "record")

    def parts(
        self, items: Iterable[Item], options: Options, *, may_block: bool = False
    ) -> Generator[Part, None, None]:
        """The engine's predictions for `items`, in order. For ordfast's own use."""
        yield from stream.in_order(self._scheduler, items, options, may_block=may_block)

    def batch_sizes(self) -> Counter[int]:
        """How many batches of each size have run. For ordfast's own use."""
        return self._scheduler.batch_sizes()

    def close(self) -> None:
        """Stop the threads and free the model, once the work that was given to it is done."""
        self._scheduler.close()

    @abstractmethod
    def options(self, **settings: Any) -> Options:
        """With those fields, for `parts`."""

    def _start(self, engine: Engine) -> None:
        self._scheduler, self._submitted = Scheduler(engine, self.threads), stream.Submitted()
        weakref.finalize(self, self._scheduler.stop).atexit = False

    def _options(
        self,
        wanted: Wanted,
        channels: Channels,
        preprocessed: bool = False,
        on_error: OnError = "auto",
    ) -> Options:
        check_on_error(on_error)
        return self.options(wanted=wanted, channels=channels, preprocessed=preprocessed)

    def _submit(
        self, item: Item, options: Options, greedy: bool, on_error: OnError
    ) -> Answer[AnyRow]:
        maker = self.row_maker

        def row_of(parts: list[Part]) -> AnyRow:
            return next(maker.rows(parts[0], greedy, on_error))

        return stream.submit(self._scheduler, Order([item], options, row_of, lone=True))

    def _only_item(self, image: Any, caller: str) -> Item:
        items = [item.taken() for item in islice(items_of(image, self.max_pixels), 2)]
        if len(items) != 1:
            raise InputError(f"{caller} takes exactly one image: use predict or stream for several")
        return items[0]

    def _parts_of(
        self, images: Any, options: Options, on_error: OnError
    ) -> Generator[Part, None, None]:
        """All of `images`, listed on the caller's thread. A lone image may have every thread."""
        refuse_after_fork()
        items = (item.taken() for item in items_of(images, self.max_pixels))
        first = list(islice(items, 2))
        if not first and isinstance(images, str | os.PathLike) and on_error != "record":
            raise InputError(f"no images were found in {os.fspath(images)}")
        if len(first) == 1:
            yield from stream.submit(
                self._scheduler, Order(first, options, list, lone=True)
            ).result()
        else:
            yield from self.parts(chain(first, items), options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.description}>"
