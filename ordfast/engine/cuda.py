"""An engine on a GPU. A batch passes three streams, so that three batches can be under way.

Its slot's stream copies the pixels up. The site's stream runs the encoder, as a CUDA graph for each
batch size, and hands the memory to the slot. The head's stream decodes it, and copies the results
down.
"""

from __future__ import annotations

import math
import queue
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _native
from ..clock import Clock
from ..errors import InputError
from ..images import Pixels
from .encoders.cuda import GpuEncoder
from .engine import Engine
from .gpu import Enqueue, OutOfGpuMemoryError, Site, on_device
from .heads.cuda import CudaHead
from .heads.logits import LogitsHead
from .heads.records import read_records
from .prediction import Prediction, Wanted
from .request import Request

_DEFAULT_BATCH = 32
_MOST_BYTES_TO_LEND = 2**30  # Pinned memory can't be paged out, so a host has only so much.


def fit_in_memory(
    request: Request,
    device: int,
    precision: str,
    encoder: Callable[[Site], GpuEncoder],
    native: Any = _native,
) -> CudaEngine:
    """An engine with the batch size that was asked for, halved until it fits."""
    batch = request.batch_size or _DEFAULT_BATCH
    while True:
        try:
            with on_device(native.cuda, device):
                return CudaEngine(encoder(Site(request, device, precision, batch, native)))
        except OutOfGpuMemoryError:
            if batch == 1:
                raise
        batch //= 2
        request.report(f"Out of GPU memory: trying batches of {batch}")


class _Slot:
    """What one batch holds from its upload until its results have been read."""

    def __init__(self, site: Site, kernel: CudaHead | None) -> None:
        self.pixels, self.memory = site.buffer(site.pixels.size), site.buffer(site.memory.size)
        self.stream, self.done = site.runtime.Stream(site.device), site.runtime.Event(site.device)
        # What comes back: the kernel's records and the pooled memory, or else the whole memory.
        self.results = site.pinned((kernel.record_size,) if kernel else site.memory_shape, "f4")
        self.pooled = site.pinned(site.memory_shape[1:], "f4")


class CudaEngine(Engine):
    """Another head than Ord2Seq has no kernel: the memory comes back, and it runs on the host."""

    accelerator_slots = 3
    encoder: GpuEncoder

    def __init__(self, encoder: GpuEncoder) -> None:
        self._site = site = encoder.site
        folder = site.request.folder
        self._kernel = CudaHead(site) if folder.spec.decoder else None
        super().__init__(encoder, self._kernel or LogitsHead(folder), site.batch_size, "")
        self.device, self.graph_sizes = f"cuda:{site.device}", encoder.sizes
        self._image_bytes = math.prod(site.image_shape)
        self._slots: queue.SimpleQueue[_Slot] = queue.SimpleQueue()
        for _ in range(self.accelerator_slots):
            self._slots.put(_Slot(site, self._kernel))
        # As many as the scheduler keeps ready, and one that it is filling.
        lent = min(2 * self.accelerator_slots + 1, _MOST_BYTES_TO_LEND // site.pixels.size)
        self._pinned = [site.pinned(site.image_shape, "u1") for _ in range(lent)]
        self._unlent = deque(self._pinned)

        black = np.zeros(site.pixels.size, np.uint8)
        site.stream.copy(site.pixels.address, black.ctypes.data, black.nbytes)
        site.stream.synchronize()
        self._captured = True
        self._encode = {size: self._prepare(size) for size in encoder.sizes}
        encoder.prepared()
        graphs = "in CUDA graphs" if self._captured else "without CUDA graphs"
        gpu = site.runtime.device_info(site.device).name
        self.hardware = f"{gpu}, batches of {site.batch_size} {graphs}"

    def _prepare(self, size: int) -> Enqueue:
        enqueue = self.encoder.enqueuer(size)
        enqueue()  # A first run may allocate or compile, which a capture forbids.
        self._site.stream.synchronize()
        if self._captured:
            try:
                return self.encoder.capture(size)
            except RuntimeError:
                self._captured = False
        return enqueue

    def lend_pixels(self) -> Pixels | None:
        with suppress(IndexError):
            return self._unlent.pop()
        return None

    def take_back(self, pixels: Pixels) -> None:
        if any(pixels is own for own in self._pinned):
            self._unlent.append(pixels)

    def run(self, pixels: Pixels, wanted: Wanted, clock: Clock, threads: int = 1) -> Prediction:
        pixels = self._site.checked(pixels)
        with clock("GPU"), self._slot() as slot:
            # Pixels that aren't pinned go through the driver's own pinned buffer.
            slot.stream.copy(slot.pixels.address, pixels.ctypes.data, pixels.nbytes)
            return self._compute(slot, slot.pixels.address, slot.stream.handle, len(pixels), wanted)

    def holds(self, array: Any) -> bool:
        """Whether a GPU's array is on this engine's GPU."""
        return self._device_of(array) == self._site.device

    def run_on_device(self, array: Any, wanted: Wanted) -> Iterator[Prediction]:
        if not self.holds(array):
            found = self._device_of(array)
            raise InputError(f"the tensor is on cuda:{found}, and the grader on {self.device}")
        array, stream = _contiguous(array)
        address = array.__cuda_array_interface__["data"][0]
        count = array.shape[0] if len(array.shape) == 4 else 1
        for first in range(0, count, self.batch_size):
            with self._slot() as slot:
                source = address + first * self._image_bytes
                batch = min(self.batch_size, count - first)
                prediction = self._compute(slot, source, stream, batch, wanted)
            yield prediction

    def _device_of(self, array: Any) -> int:
        with on_device(self._site.runtime, self._site.device):
            return self._site.runtime.device_of(array.__cuda_array_interface__["data"][0])

    @contextmanager
    def _slot(self) -> Iterator[_Slot]:
        slot = self._slots.get()
        try:
            with on_device(self._site.runtime, self._site.device):
                yield slot
        finally:
            self._slots.put(slot)

    def _compute(
        self, slot: _Slot, source: int, after: int, count: int, wanted: Wanted
    ) -> Prediction:
        """Grade `count` images at the device address `source`, once stream `after` has run."""
        site, kernel, results = self._site, self._kernel, slot.results[:count]
        pooled = slot.pooled[:count] if wanted.pooled else None
        memory_bytes = site.memory.size // site.batch_size * count
        with site.turn():
            site.stream.wait_for(after)
            # A graph's addresses are fixed, so its input and output each take a step in the GPU.
            site.stream.copy(site.pixels.address, source, count * self._image_bytes)
            self._encode[self.encoder.size_for(count)]()
            site.stream.copy(slot.memory.address, site.memory.address, memory_bytes)
            last = kernel.stream if kernel else slot.stream
            last.wait_for(site.stream.handle)
            if kernel:
                kernel.enqueue(slot.memory.address, wanted.greedy, results, pooled)
            else:
                last.copy(results.ctypes.data, slot.memory.address, memory_bytes)
            slot.done.record(last)
        slot.done.synchronize()
        if kernel:
            prediction = read_records(results.copy(), site.request.folder.tree, wanted.greedy)
        else:
            prediction = self.head.decode(results, wanted.greedy)
        if pooled is None:
            return prediction
        return replace(prediction, pooled=pooled.copy() if kernel else results.mean(1))


def _contiguous(array: Any) -> tuple[Any, int]:
    """The array with no gaps, and the stream whose work makes it."""
    torch = sys.modules.get("torch")
    if torch and isinstance(array, torch.Tensor):  # Its array interface names no stream.
        return array.contiguous(), torch.cuda.current_stream(array.device).cuda_stream
    interface = array.__cuda_array_interface__
    dense = tuple(int(np.prod(array.shape[axis + 1 :])) for axis in range(len(array.shape)))
    if interface.get("strides") not in (None, dense):
        raise InputError("a CUDA array that isn't a torch tensor must be C-contiguous")
    return array, interface.get("stream") or 0
