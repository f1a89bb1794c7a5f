"""Several GPUs as one engine. Each has the whole model, and a batch goes to the least busy."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..clock import Clock
from ..errors import BackendError
from ..images import Pixels
from ..model.folder import ModelFolder
from ..mutex import Mutex
from . import probe
from .cuda import CudaEngine
from .engine import Engine
from .prediction import Prediction, Wanted


def on_each(
    make: Callable[[int], CudaEngine], devices: Sequence[int], folder: ModelFolder
) -> Engine:
    """The first GPU must work. Another that doesn't is left out, with the reason."""
    if len(devices) == 1:
        return make(devices[0])
    engines: list[CudaEngine] = []
    left_out = []
    for device in devices:
        try:
            engine = make(device)
            probe.check(engine, folder)
        except BackendError as error:
            if not engines:
                raise
            left_out.append(f"left out: {error}")
        else:
            engines.append(engine)
    return SeveralGpus(engines, left_out)


class SeveralGpus(Engine):
    """Its `encoder` and `head` are the first GPU's."""

    def __init__(self, engines: Sequence[CudaEngine], left_out: Sequence[str]) -> None:
        first, batch_size = engines[0], min(engine.batch_size for engine in engines)
        hardware = [f"{engine.device}: {engine.hardware}" for engine in engines]
        super().__init__(first.encoder, first.head, batch_size, "; ".join([*hardware, *left_out]))
        self.device = "cuda" if len(engines) > 1 else first.device
        self.accelerators = len(engines)
        self.accelerator_slots = sum(engine.accelerator_slots for engine in engines)
        self._running = dict.fromkeys(engines, 0)
        self._lock = Mutex()

    def lend_pixels(self) -> Pixels | None:
        """Any GPU can copy from memory that was pinned for another."""
        lent = (engine.lend_pixels() for engine in self._running)
        return next((pixels for pixels in lent if pixels is not None), None)

    def take_back(self, pixels: Pixels) -> None:
        for engine in self._running:
            engine.take_back(pixels)

    def add_head(self, other: Engine) -> None:
        for engine in self._running:
            engine.add_head(other)

    def run_heads(
        self, pixels: Pixels, wanted: Sequence[Wanted], clock: Clock, threads: int = 1
    ) -> list[Prediction]:
        with self._lock:
            engine = min(self._running, key=self._running.__getitem__)
            self._running[engine] += 1
        try:
            return engine.run_heads(pixels, wanted, clock)
        finally:
            with self._lock:
                self._running[engine] -= 1

    def run_on_device(self, array: Any, wanted: Wanted) -> Iterator[Prediction]:
        return self._holder_of(array).run_on_device(array, wanted)

    def download(self, array: Any) -> Pixels:
        return self._holder_of(array).download(array)

    def _holder_of(self, array: Any) -> CudaEngine:
        engines = list(self._running)
        return next((engine for engine in engines if engine.holds(array)), engines[0])
