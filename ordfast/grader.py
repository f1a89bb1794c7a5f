"""A loaded model, ready to grade."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import closing
from itertools import chain
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from .engine.choice import Backend, Precision
from .engine.distributions import log_probabilities
from .engine.forks import refuse_after_fork
from .engine.members import engine_for
from .engine.orders import Channels, Options, Part
from .engine.prediction import Wanted
from .engine.request import Request
from .errors import BackendError, InputError, ModelError, OrdfastError
from .explaining.explanation import Explanation, explanation_of
from .explaining.occlusion import covered
from .grading import BaseGrader
from .images import MAX_PIXELS, Pixels, preprocess
from .meter import Meter
from .model.folder import DEFAULT_MODEL, ModelFolder, ModelName
from .model.spec import Frame
from .resources import check_threads, thread_budget
from .rows.making import OnError, RowMaker
from .rows.row import Row
from .rows.screening import screening_of
from .sources.item import Item


class LoadOptions(TypedDict, total=False):
    device: str
    backend: Backend
    precision: Precision
    threads: int | None
    batch_size: int | None
    max_pixels: int
    frame: Frame | None


class Grader(BaseGrader[Row]):
    """Grades images with one model. Threads may share it, and then share its threads and batches.

    `report` is called with a line of text while a slow step, such as building a GPU engine, goes
    on. Without `lone_images` it loads faster, but a single image is given only one thread.
    """

    row_maker: RowMaker

    def __init__(
        self,
        model: ModelName = DEFAULT_MODEL,
        *,
        device: str = "auto",
        backend: Backend = "auto",
        precision: Precision = "auto",
        threads: int | None = None,
        batch_size: int | None = None,
        max_pixels: int = MAX_PIXELS,
        frame: Frame | None = None,
        lone_images: bool = True,
        report: Callable[[str], None] = lambda message: None,
    ) -> None:
        counts = {"threads": threads, "batch_size": batch_size, "max_pixels": max_pixels}
        for name, count in counts.items():
            if count is not None and (not isinstance(count, int) or count < 1):
                raise InputError(f"{name} must be a whole number from 1, not {count!r}")
        check_threads(threads)
        folder = ModelFolder(model)
        choice = {"device": device, "backend": backend, "precision": precision}
        self._arguments = {**choice, **counts, "frame": frame, "lone_images": lone_images}
        self.model = folder.address
        self.spec = folder.spec.with_frame(frame)
        self.grades, self.model_id = folder.spec.grades, folder.model_id
        self.threads, self.max_pixels = threads or thread_budget(), max_pixels
        lone_threads = self.threads if lone_images else 1
        request = Request(
            folder, str(device), backend, precision, self.threads, batch_size, lone_threads, report
        )
        first, self._member_specs = folder.members[0], [member.spec for member in folder.members]
        familiar, self._width = first.familiar, first.memory_shape[1]
        engine = engine_for(request)
        self.backend, self.precision = engine.encoder.name, engine.encoder.precision
        self.device = engine.device
        self.description = f"{folder.name} ({self.model_id}) on {engine.describe()}"
        limit = folder.familiar_limit(self.backend, self.precision)
        self.row_maker = RowMaker(
            self.spec, self.precision, familiar, limit, screening_of(self.spec)
        )
        self._start(engine)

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
        options = self._options(Wanted(pooled=True, member=0), channels, preprocessed, on_error)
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
        item, pixels = self._only_item(image, "explain"), np.empty(options.shape, np.uint8)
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
        member = 0 if whole.prediction.member is None else int(whole.prediction.member[0])
        spec = self._member_specs[member]  # The one that gave the grade explains it.
        parts = graded(chain([pixels], covered(pixels)), Wanted(member=member))
        answers = [part.prediction for part in parts if part.prediction]
        if any((answer.walk < 0).any() for answer in answers):
            raise BackendError(f"{item.id}: the model gave NaN in {self.precision}")
        margins = np.concatenate([answer.decisions for answer in answers])
        logs = log_probabilities(margins, spec, spec.temperature)
        if spec.offsets:
            logs = logs + spec.offsets
            logs -= np.logaddexp.reduce(logs, 1, keepdims=True)
        return explanation_of(spec, row, pixels, logs)

    def preprocess(self, image: Any, *, channels: Channels = "rgb") -> Pixels:
        """What the model sees of one image: uint8 (H, W, 3)."""
        settings = self._options(Wanted(), channels).preprocessing
        return preprocess(image, settings, channels=channels, max_pixels=self.max_pixels)

    def options(self, **settings: Any) -> Options:
        return Options(self.spec.preprocessing, self.max_pixels, **settings)

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickled, (Grader, self.model, self._arguments, self.model_id)


def open_model(folder: ModelFolder, meter: Meter, **loading: Any) -> Grader:
    """For a job of many images. It says which model this is, so that a forgotten one is noticed."""
    grader = Grader(folder.name, lone_images=False, report=meter.say, **loading)
    if grader.model_id != folder.model_id:
        raise InputError(f"{folder.name} changed while it was being loaded")
    meter.say(f"Model {grader.description}")
    return grader


class _Unusable:
    """Fails when it is called. A pool's worker that failed to unpickle would hang its pool."""

    def __init__(self, error: OrdfastError) -> None:
        self._error = error

    def __getattr__(self, name: str) -> Callable[..., None]:
        def fail(*arguments: Any, **options: Any) -> None:
            raise self._error

        return fail


def unpickled(
    kind: Callable[..., BaseGrader[Any]], model: Any, arguments: dict[str, Any], model_id: str
) -> BaseGrader[Any] | _Unusable:
    try:
        refuse_after_fork()
        grader = kind(model, **arguments)
    except OrdfastError as error:
        return _Unusable(error)
    if grader.model_id != model_id:
        return _Unusable(ModelError(f"{model} was replaced after its grader was made"))
    return grader
