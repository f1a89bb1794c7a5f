"""A loaded model, ready to grade."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Generator
from itertools import chain, islice
from typing import Any, Self

from . import engine as backends
from .errors import InputError
from .images import MAX_PIXELS, Pixels, preprocess
from .model.folder import DEFAULT_MODEL, ModelFolder, ModelName
from .pipeline import Channels, OnError, Options, Pipeline
from .resources import thread_budget
from .rows.results import Results, Row
from .sources.inputs import items_of


class Grader:
    """Grades images with one model. Threads may share it, and then share its `threads`.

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
        self.threads = threads or thread_budget()
        request = backends.Request(
            folder, str(device), backend, precision, self.threads, batch_size, lone_images, report
        )
        engine = backends.choose(request)
        self.backend, self.device, self.precision = engine.name, engine.device, engine.precision
        self.description = f"{folder.name} ({self.model_id}) on {engine.describe()}"
        self._max_pixels = max_pixels
        self.pipeline = Pipeline(engine, folder.spec, self.threads, max_pixels)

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
        options = Options(greedy, on_error, channels, preprocessed)
        items = (item.taken() for item in items_of(images))
        first = list(islice(items, 2))
        if not first and isinstance(images, str | os.PathLike) and on_error != "record":
            raise InputError(f"no images were found in {os.fspath(images)}")
        graded = self.pipeline.run(chain(first, items), options, alone=len(first) == 1)
        return Results((row for _, row in graded), self.grades)

    def stream(
        self,
        images: Any,
        *,
        greedy: bool = False,
        on_error: OnError = "auto",
        channels: Channels = "rgb",
        preprocessed: bool = False,
    ) -> Generator[Row, None, None]:
        """As `predict`, but row by row in input order, and in bounded memory."""
        options = Options(greedy, on_error, channels, preprocessed)
        return (row for _, row in self.pipeline.run(items_of(images), options))

    def preprocess(self, image: Any, *, channels: Channels = "rgb") -> Pixels:
        """What the model sees of one image: uint8 (H, W, 3)."""
        Options(channels=channels)
        settings = self.spec.preprocessing
        return preprocess(image, settings, channels=channels, max_pixels=self._max_pixels)

    def close(self) -> None:
        """Stop the threads and free the model, once the work that has begun is done."""
        self.pipeline.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Grader, self.model, **self._arguments), ()  # type: ignore[arg-type]

    def __repr__(self) -> str:
        return f"<Grader {self.description}>"
