"""A batch on its way: readers fill its slots, and then it runs once for all its callers."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

import numpy as np

from ..clock import Clock
from ..errors import InputError
from ..images import Pixels
from .engine import Engine
from .orders import Order, Part
from .prediction import Wanted


@dataclass(slots=True)
class Claim:
    """`len(slots)` of an order's items from `first` on, which one reader has taken."""

    order: Order
    first: int
    slots: Pixels
    failures: dict[int, InputError] = field(default_factory=dict)

    def read(self) -> None:
        try:
            self._read()
        except BaseException as fault:  # It fails this order, and not its neighbours.
            self.order.failure = fault

    def _read(self) -> None:
        options, start = self.order.options, time.perf_counter()
        for index, slot in enumerate(self.slots):
            item = self.order.items[self.first + index]
            try:
                options.read(item, slot)
            except InputError as found:
                error = item.blame(found)
                # A bare copy: the traceback would keep the decoded image alive.
                self.failures[index] = InputError(str(error), error.code)
                del error  # Or it and this frame hold each other, and the file's bytes.
        options.clock.add("reading", time.perf_counter() - start)


class Batch:
    def __init__(
        self, wanted: Wanted, capacity: int, shape: tuple[int, ...], engine: Engine
    ) -> None:
        self.wanted = wanted
        lent = engine.lend_pixels()
        self._block = np.empty((capacity, *shape), np.uint8) if lent is None else lent
        self._pixels = self._block[:capacity]
        self.claims: list[Claim] = []
        self.count = 0
        self.readers = 0
        self.sealed = False  # It takes no more items.
        self.running = False

    @property
    def free_slots(self) -> int:
        return len(self._pixels) - self.count

    def claim(self, order: Order, count: int) -> Claim:
        claim = Claim(order, order.claimed, self._pixels[self.count : self.count + count])
        self.claims.append(claim)
        self.count += count
        order.claimed += count
        return claim

    def run(self, engine: Engine, threads: int) -> None:
        """Give each claim's order its part, or a failure."""
        try:
            try:
                self._run(engine, threads)
            finally:
                engine.take_back(self._block)
        except BaseException as error:
            for claim in self.claims:
                claim.order.failure = claim.order.failure or error

    def _run(self, engine: Engine, threads: int) -> None:
        pixels, clock = self._pixels[: self.count], Clock()
        if any(claim.failures for claim in self.claims):
            pixels = pixels[[i not in c.failures for c in self.claims for i in range(len(c.slots))]]
        whole = engine.run(pixels, self.wanted, clock, threads) if len(pixels) else None
        at = 0
        for claim in self.claims:
            order, count = claim.order, len(claim.slots) - len(claim.failures)
            prediction = None
            if whole is not None and count:
                prediction = whole if count == len(whole) else whole[at : at + count]
                for stage, seconds in clock.seconds.items():
                    order.options.clock.add(stage, seconds * count / len(whole))
                if prediction.member is not None:
                    order.options.clock.count(prediction.member.tolist())
            items = order.items[claim.first : claim.first + len(claim.slots)]
            order.parts[claim.first] = Part(items, claim.failures, prediction)
            at += count
