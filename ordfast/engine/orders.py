"""What callers give the scheduler, and what they get back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Generic, Literal, NamedTuple, get_args

from ..clock import STRETCHED, Clock
from ..errors import InputError
from ..images import Pixels, arrays, prepare
from ..model.spec import Preprocessing
from ..sources.item import Item
from .answers import Answer, Value
from .prediction import Prediction, Wanted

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

    @property
    def shape(self) -> tuple[int, ...]:
        """Of a batch's slot."""
        return self.preprocessing.shape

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
        if shape != self.shape:
            raise InputError(f"preprocessed pixels must be {self.shape}, not {shape}")

    def _preprocess(self, image: object, name: str, slot: Pixels) -> None:
        scale = prepare(image, self.preprocessing, self.channels, self.max_pixels, name, slot).scale
        if scale and scale.is_own_range:
            self.clock.count([STRETCHED])


class Part(NamedTuple):
    """Items in a row. `prediction` has an entry for each one that isn't among the `failures`."""

    items: Sequence[Item]
    failures: dict[int, InputError]  # By position in `items`.
    prediction: Prediction | None  # None if all failed.


class Order(Generic[Value]):
    """Items that are answered together, with what `finish` makes of their parts.

    Cancelling `answer` drops them, if no reader has begun.
    """

    def __init__(
        self,
        items: Sequence[Item],
        options: Options,
        finish: Callable[[list[Part]], Value],
        *,
        lone: bool = False,
    ) -> None:
        self.items, self.options, self._finish = items, options, finish
        self.lone = lone  # Its caller has no other image, so it may be given every thread.
        self.answer: Answer[Value] = Answer()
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
