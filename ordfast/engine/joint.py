"""Several models' engines as one. A slot holds an image as each of them sees it, end to end."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from ..clock import STRETCHED, Clock
from ..errors import InputError
from ..images import Pixels, prepare_each
from ..model.spec import Preprocessing
from .engine import Engine
from .orders import Options
from .prediction import Prediction, Wanted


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
    encoder_id: str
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
        self._views, self._wanted = views, [part.wanted for part in parts]
        # For each encoder: the engine that is kept, its view, and the places of its models.
        self._runs: dict[str, tuple[Engine, int, list[int]]] = {}
        for place, part in enumerate(parts):
            engine, _, places = self._runs.setdefault(part.encoder_id, (part.engine, part.view, []))
            if places:
                engine.add_head(part.engine)
            places.append(place)

    def run(self, pixels: Pixels, wanted: Wanted, clock: Clock, threads: int = 1) -> Any:
        found: dict[int, Prediction] = {}
        for engine, view, places in self._runs.values():
            seen = self._views.of(pixels, view).copy()
            own = [self._wanted[place](wanted.greedy) for place in places]
            most = min(threads, engine.encoder.lone_threads)
            if len(places) == 1:
                found[places[0]] = engine.run(seen, own[0], clock, most)
            else:
                found.update(zip(places, engine.run_heads(seen, own, clock, most), strict=True))
        return JointPrediction([found[place] for place in sorted(found)])
