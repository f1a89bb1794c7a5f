"""What an encoder on a GPU adds, so that an engine can run it as a CUDA graph."""

from __future__ import annotations

from abc import abstractmethod

import numpy as np

from ...images import Pixels
from ..gpu import Enqueue, Site
from ..prediction import Memory
from .base import Encoder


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
