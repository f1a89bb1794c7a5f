"""A loaded model, ready to grade."""

from __future__ import annotations

import os
import weakref
from collections import Counter
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from itertools import chain, islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .engine import stream
from .engine.cascade import cascade_of
from .engine.choice import choose
from .engine.distributions import log_probabilities
from .engine.engine import Engine
from .engine.forks import refuse_after_fork, was_forked
from .engine.orders import Channels, Options, Order, Part
from .engine.prediction import Wanted
from .engine.request import Request
from .engine.scheduler import Scheduler
from .errors import BackendError, InputError
from .explaining.explanation import Explanation, explanation_of
from .explaining.occlusion import covered
from .images import MAX_PIXELS, Pixels, preprocess
from .model.folder import DEFAULT_MODEL, ModelFolder, ModelName
from .resources import thread_budget
from .rows.doubt import Doubt
from .rows.making import OnError, RowMaker, check_on_error
from .rows.results import Results
from .rows.row import Row
from .rows.screening import screening_of
from .sources.blocking import needs_its_own_thread
from .sources.inputs import items_of
from .sources.item import Item


class Grader:
    """Grades images with one model. Threads may share it, and then share its threads and batches.

    `report` is called with a line of text while a slow step, such as building a GPU engine, goes
    on. Without `lone_images` it loads faster, but a single image is given only one thread.
    """

    def __init__(
        self,
        model: ModelName = DEFAULT_MODEL,
        *,
        device: str = "auto",
        backend: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
        batch_size: int | None = None,
        max_pixels: int = MAX_PIXELS,
        lone_images: bool = True,
        report: Callable[[str], None] = lambda message: None,
    ) -> None:
        counts = {"threads": threads, "batch_size": batch_size, "max_pixels": max_pixels}
        for name, count in counts.items():
            if count is not None and (not isinstance(count, int) or count < 1):
                raise InputError(f"{name} must be a whole number from 1, not {count!r}")
        folder = ModelFolder(model)
        choice = {"device": device, "backend": backend, "precision": precision}
        self._arguments = {**choice, **counts, "lone_images": lone_images}
        self.model = folder.name if folder.name.startswith("builtin:") else str(folder.path)
        self.spec = folder.spec
        self.grades, self.model_id = folder.spec.grades, folder.model_id
        self.threads, self.max_pixels = threads or thread_budget(), max_pixels
        most_threads = self.threads if lone_images else 1
        request = Request(
            folder, str(device), backend, precision, self.threads, batch_size, most_threads, report
        )
        familiar, self._width = folder.first.familiar, folder.first.memory_shape[1]
        self._first_spec = folder.first.spec
        engine = _engine_for(request)
        self.backend, self.precision = engine.encoder.name, engine.encoder.precision
        self.device = engine.device
        self.description = f"{folder.name} ({self.model_id}) on {engine.describe()}"
        self.row_maker = RowMaker(self.spec, self.precision, familiar, screening_of(self.spec))
        self._scheduler = Scheduler(engine, self.threads)
        weakref.finalize(self, self._scheduler.stop).atexit = False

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
    ) -> Results:
        """Grade one input, an iterable of them, or a mapping from ids to them.

        An input is a path (file, folder, archive, glob or URL), encoded bytes, a PIL image, or a
        uint8 array or tensor of shape (H, W), (H, W, 1|3|4) or (N, H, W, C).

        `greedy` walks the tree as the paper does, and gives no `probabilities` or `score`.
        `on_error="auto"` raises for an image that was passed, and records for one that was found.
        With `preprocessed`, arrays go to the encoder as they are.
        """
        options = self._options(self.row_maker.wanted(greedy), channels, preprocessed, on_error)
        parts = self._parts_of(images, options, on_error)
        return Results(self._rows(parts, greedy, on_error), self.grades, self.row_maker.schema)

    def stream(
        self,
        images: Any,
        *,
        greedy: bool = False,
        on_error: OnError = "auto",
        channels: Channels = "rgb",
        preprocessed: bool = False,
    ) -> Generator[Row, None, None]:
        """As `predict`, but row by row in input order, and in bounded memory.

        An iterator is read on another thread, so that a finished row never waits for its next item.
        """
        options = self._options(self.row_maker.wanted(greedy), channels, preprocessed, on_error)
        items = items_of(images, self.max_pixels)
        parts = self.parts(items, options, may_block=needs_its_own_thread(images))
        return self._rows(parts, greedy, on_error)

    def submit(
        self,
        image: Any,
        *,
        greedy: bool = False,
        on_error: OnError = "auto",
        channels: Channels = "rgb",
        preprocessed: bool = False,
    ) -> Future[Row]:
        """Queue one image, and return at once. The images of all callers share batches.

        The future raises what `predict` would, and can be cancelled until its image is being read.
        """
        options = self._options(self.row_maker.wanted(greedy), channels, preprocessed, on_error)
        items, maker = [self._only_item(image, "submit")], self.row_maker

        def row_of(parts: list[Part]) -> Row:
            return next(maker.rows(parts[0], greedy, on_error))

        return stream.submit(self._scheduler, Order(items, options, row_of, lone=True))

    def embed(
        self,
        images: Any,
        *,
        on_error: OnError = "auto",
        channels: Channels = "rgb",
        preprocessed: bool = False,
    ) -> NDArray[np.float32]:
        """Each image's features (N, width): the mean of the encoder's tokens.

        It takes what `predict` takes. Where that would give an error row, the features are NaN.
        """
        wanted = Wanted(pooled=True, member="student" if self.spec.cascade else None)
        options = self._options(wanted, channels, preprocessed, on_error)
        found = [np.empty((0, self._width), np.float32)]
        with closing(self._parts_of(images, options, on_error)) as parts:
            for part in parts:
                features = np.full((len(part.items), self._width), np.nan, np.float32)
                if part.prediction is not None:
                    read = [i for i in range(len(part.items)) if i not in part.failures]
                    features[read] = part.prediction.pooled
                rows = self.row_maker.rows(part, False, on_error)
                features[[row.error is not None for row in rows]] = np.nan
                found.append(features)
        return np.concatenate(found)

    def explain(
        self, image: Any, *, channels: Channels = "rgb", preprocessed: bool = False
    ) -> Explanation:
        """One image's row, the steps to its grade, and heat maps of where the model looked.

        It costs as much as grading 123 images, since it covers each part of the picture in turn.
        """
        options = self._options(self.row_maker.wanted(False), channels, preprocessed)
        item, size = self._only_item(image, "explain"), self.spec.preprocessing.size
        pixels = np.empty((size, size, 3), np.uint8)
        try:
            options.read(item, pixels)
        except InputError as error:
            cause = item.blame(error)
            raise InputError(f"{item.id}: {cause}", cause.code) from cause

        def graded(pictures: Iterable[Pixels], wanted: Wanted) -> list[Part]:
            items = (Item(item.id, picture, size=picture.nbytes) for picture in pictures)
            return list(self.parts(items, self._options(wanted, "rgb", preprocessed=True)))

        [whole] = graded([pixels], options.wanted)
        [row] = self.row_maker.rows(whole, False, "raise")
        assert whole.prediction is not None
        # A cascade's grade is explained by the one of its two models that gave it.
        spec, wanted = self.spec, Wanted()
        if whole.prediction.count_passed_on:
            wanted = Wanted(member="teacher")
        elif spec.cascade:
            spec, wanted = self._first_spec, Wanted(member="student")
        parts = graded(chain([pixels], covered(pixels)), wanted)
        answers = [part.prediction for part in parts if part.prediction]
        if any((answer.walk < 0).any() for answer in answers):
            raise BackendError(f"{item.id}: the model gave NaN in {self.precision}")
        margins = np.concatenate([answer.decisions for answer in answers])
        return explanation_of(spec, row, pixels, log_probabilities(margins, spec, spec.temperature))

    def preprocess(self, image: Any, *, channels: Channels = "rgb") -> Pixels:
        """What the model sees of one image: uint8 (H, W, 3)."""
        settings = self._options(Wanted(), channels).preprocessing
        return preprocess(image, settings, channels=channels, max_pixels=self.max_pixels)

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

    def _options(
        self,
        wanted: Wanted,
        channels: Channels,
        preprocessed: bool = False,
        on_error: OnError = "auto",
    ) -> Options:
        check_on_error(on_error)
        return Options(self.spec.preprocessing, self.max_pixels, wanted, channels, preprocessed)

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

    def _rows(
        self, parts: Generator[Part, None, None], greedy: bool, on_error: OnError
    ) -> Generator[Row, None, None]:
        with closing(parts):
            for part in parts:
                yield from self.row_maker.rows(part, greedy, on_error)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.model, self._arguments)

    def __repr__(self) -> str:
        return f"<Grader {self.description}>"


def _engine_for(request: Request) -> Engine:
    spec = request.folder.spec
    if spec.cascade is None:
        return choose(request)
    doubt = Doubt(spec, request.folder.first.spec)
    return cascade_of(request, partial(doubt.unsure, tilt=spec.cascade.tilt))


class _InAForkedChild:
    """Fails when it is called. A pool's worker that failed to unpickle would hang its pool."""

    def __getattr__(self, name: str) -> Callable[..., None]:
        return lambda *arguments, **options: refuse_after_fork()


def _unpickle(model: str, arguments: dict[str, Any]) -> Grader | _InAForkedChild:
    return _InAForkedChild() if was_forked() else Grader(model, **arguments)
