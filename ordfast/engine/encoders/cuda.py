"""What an encoder on a GPU adds, so that an engine can run it as a CUDA graph."""

from __future__ import annotations

import gc
import time
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ...errors import one_line
from ...images import Pixels
from ...mutex import Mutex
from ..gpu import Enqueue, Site
from ..prediction import Memory
from .base import Encoder

# Seconds before each try. A capture fails if one of the host's threads waits for the whole GPU.
_PAUSES = (0, 0.1, 0.5)
_capturing = Mutex()


class GpuEncoder(Encoder):
    def __init__(self, site: Site) -> None:
        self.site, self.precision = site, site.precision
        self.sizes = sorted(
            {min(2**power, site.batch_size) for power in range(site.batch_size.bit_length() + 1)}
        )
        self._bound: dict[int, Enqueue] = {}

    @abstractmethod
    def bind(self, batch: int) -> Enqueue:
        """A function that puts the encoding of `batch` images on the site's stream."""

    @abstractmethod
    def capture(self, batch: int) -> Enqueue:
        """`enqueuer(batch)` as one CUDA graph. Raises RuntimeError if it can't be captured."""

    def prepared(self) -> None:
        """Called once every batch size has run."""

    def graphs(self) -> tuple[dict[int, Enqueue], str | None]:
        """What runs each batch size, and why those aren't graphs if they aren't."""
        site, black = self.site, np.zeros(self.site.pixels.size, np.uint8)
        site.stream.copy(site.pixels.address, black.ctypes.data, black.nbytes)
        plain = {size: self.enqueuer(size) for size in self.sizes}
        with _capturing:  # A library's first run may wait for the whole GPU, so loads take turns.
            for pause in _PAUSES:
                time.sleep(pause)
                for enqueue in plain.values():
                    enqueue()  # A first run may allocate or compile, which a capture forbids.
                site.stream.synchronize()
                self.prepared()
                try:  # All or none: dropping a graph may free what the others use.
                    with _without_collection():
                        return {size: self.capture(size) for size in self.sizes}, None
                except RuntimeError as error:
                    if "out of memory" in (failure := one_line(error)).lower():
                        raise
        site.request.report(f"Going on without CUDA graphs, slowly: {failure}")
        return plain, failure

    def size_for(self, count: int) -> int:
        """Batches are rounded up to a power of two."""
        return next(size for size in self.sizes if size >= count)

    def enqueuer(self, size: int) -> Enqueue:
        if size not in self._bound:
            self._bound[size] = self.bind(size)
        return self._bound[size]

    def encode(self, pixels: Pixels, threads: int = 1) -> Memory:
        site, pixels = self.site, self.site.checked(pixels)
        memory = np.empty((len(pixels), *site.memory_shape), np.float32)
        with site.turn():
            enqueue = self.enqueuer(self.size_for(len(pixels)))
            site.stream.copy(site.pixels.address, pixels.ctypes.data, pixels.nbytes)
            enqueue()
            site.stream.copy(memory.ctypes.data, site.memory.address, memory.nbytes)
            site.stream.synchronize()
        return memory


@contextmanager
def _without_collection() -> Iterator[None]:
    """The garbage collector may free another grader's GPU memory, which a capture forbids."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
