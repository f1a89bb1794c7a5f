"""What callers give the scheduler, and what they get back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Generic, Literal, NamedTuple, TypeVar, get_args

from ..clock import Clock
from ..errors import InputError
from ..images import Pixels, arrays, preprocess
from ..model.spec import Preprocessing
from ..sources.item import Item
from .prediction import Prediction, Wanted

Answer = TypeVar("Answer")
Channels = Literal["rgb", "bgr"]
Guard = Callable[[Item], AbstractContextManager[None]]


@dataclass(frozen=True)
class Options:
    """How a caller's items are read, and what it wants to know of them."""

    preprocessing: Preprocessing
    max_pixels: int
    wanted: Wanted = field(default_factory=Wanted)
    channels: Channels = "rgb"
    preprocessed: bool = False
    clock: Clock = field(default_factory=Clock)
    guard: Guard | None = None  # Wraps each run of a codec.

    def __post_init__(self) -> None:
        if self.channels not in get_args(Channels):
            raise InputError(f"channels must be rgb or bgr, not {self.channels!r}")

    def read(self, item: Item, slot: Pixels) -> None:
        """Fill a batch's slot with an item's pixels, or raise an `InputError`."""
        image = item.readable()
        if self.preprocessed:
            if not arrays.is_array(image):
                raise InputError("preprocessed=True takes arrays or tensors, not files or images")
            pixels = arrays.as_image_array(image, self.channels)
            self.check_preprocessed(pixels.shape)
            slot[:] = pixels
        elif self.guard is None:
            self._preprocess(image, item.id, slot)
        else:
            with self.guard(item):
                self._preprocess(image, item.id, slot)

    def check_preprocessed(self, shape: tuple[int, ...]) -> None:
        size = self.preprocessing.size
        if shape != (size, size, 3):
            raise InputError(f"preprocessed pixels must be {(size, size, 3)}, not {shape}")

    def _preprocess(self, image: object, name: str, slot: Pixels) -> None:
        preprocess(
            image,
            self.preprocessing,
            channels=self.channels,
            max_pixels=self.max_pixels,
            name=name,
            out=slot,
        )


class Part(NamedTuple):
    """Items in a row. `prediction` has an entry for each one that isn't among the `failures`."""

    items: Sequence[Item]
    failures: dict[int, InputError]  # By position in `items`.
    prediction: Prediction | None  # None if all failed.


class Order(Generic[Answer]):
    """Items that are answered together, with what `finish` makes of their parts.

    Cancelling `answer` drops them, if no reader has begun.
    """

    def __init__(
        self,
        items: Sequence[Item],
        options: Options,
        finish: Callable[[list[Part]], Answer],
        *,
        lone: bool = False,
    ) -> None:
        self.items, self.options, self._finish = items, options, finish
        self.lone = lone  # Its caller has no other image, so it may be given every thread.
        self.answer: Future[Answer] = Future()
        self.claimed = 0  # How many of the items readers have taken.
        self.unfinished = len(items)
        self.parts: dict[int, Part] = {}  # By their first item.
        self.failure: BaseException | None = None  # What went wrong, other than a bad image.

    def deliver(self) -> None:
        try:
            if self.failure:
                raise self.failure
            answer = self._finish([self.parts[first] for first in sorted(self.parts)])
        except BaseException as error:
            self.answer.set_exception(error)
        else:
            self.answer.set_result(answer)
