"""Several models' engines as one. A slot holds an image as each of them sees it, end to end."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from ..clock import STRETCHED, Clock
from ..errors import InputError
from ..images import Pixels, prepare_each
from ..model.spec import Preprocessing
from .engine import Engine
from .orders import Options
from .prediction import Memory, Prediction, Wanted


@dataclass(frozen=True)
class Views:
    """The different ways in which the models see an image."""

    settings: tuple[Preprocessing, ...]

    @cached_property
    def ends(self) -> list[int]:
        return list(accumulate((math.prod(one.shape) for one in self.settings), initial=0))

    def of(self, slots: Pixels, view: int) -> Pixels:
        own = slots[..., self.ends[view] : self.ends[view + 1]]
        return own.reshape(*slots.shape[:-1], *self.settings[view].shape)


@dataclass(frozen=True, kw_only=True)
class JointOptions(Options):
    views: Views

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.preprocessed:
            raise InputError("several models take images, and not preprocessed pixels")

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.views.ends[-1],)

    def _preprocess(self, image: object, name: str, slot: Pixels) -> None:
        wanted = [(one, self.views.of(slot, n)) for n, one in enumerate(self.views.settings)]
        prepared = prepare_each(image, wanted, self.channels, self.max_pixels, name)
        if any(one.scale and one.scale.is_own_range for one in prepared):
            self.clock.count([STRETCHED])


@dataclass(frozen=True)
class JointPrediction:
    """As much of a `Prediction` as a batch needs."""

    each: Sequence[Prediction]
    member = None

    def __len__(self) -> int:
        return len(self.each[0])

    def __getitem__(self, images: slice) -> JointPrediction:
        return JointPrediction([prediction[images] for prediction in self.each])


class Part(NamedTuple):
    """One model. Those with the same `encoder_id` share the first one's encoder."""

    engine: Engine
    view: int
    encoder_id: str | None
    wanted: Callable[[bool], Wanted]  # By whether the caller is greedy.


class JointEngine(Engine):
    def __init__(self, parts: Sequence[Part], views: Views) -> None:
        engines = [part.engine for part in parts]
        first = engines[0]
        super().__init__(
            first.encoder, first.head, min(e.batch_size for e in engines), first.hardware
        )
        self.device, self.accelerators = first.device, first.accelerators
        self.accelerator_slots = min(engine.accelerator_slots for engine in engines)
        self._parts, self._views = parts, views
        encoders: dict[str, Any] = {}
        for part in parts:
            if part.encoder_id:  # The others' copies are freed.
                part.engine.encoder = encoders.setdefault(part.encoder_id, part.engine.encoder)

    def run(self, pixels: Pixels, wanted: Wanted, clock: Clock, threads: int = 1) -> Any:
        memories: dict[str, tuple[Memory, Memory]] = {}
        found = []
        for engine, view, encoder_id, wanted_of in self._parts:
            own, most = wanted_of(wanted.greedy), min(threads, engine.encoder.lone_threads)
            if encoder_id is None:
                found.append(engine.run(self._views.of(pixels, view).copy(), own, clock, most))
                continue
            if encoder_id not in memories:
                with clock("encoding"):
                    memory = engine.encoder.encode(self._views.of(pixels, view).copy(), most)
                    memories[encoder_id] = memory, memory.mean(1)
            memory, pooled = memories[encoder_id]
            with clock("decoding"):
                found.append(replace(engine.head.decode(memory, own.greedy, most), pooled=pooled))
        return JointPrediction(found)
