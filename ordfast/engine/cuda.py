"""An engine on a GPU: its encoder and the decode kernel run on one stream, as one CUDA graph.

Two slots take turns: while one batch computes, the next is copied up from pinned memory on its
slot's own stream. Each batch size that the encoder has gets a graph of its own.
"""

from __future__ import annotations

import ctypes
import math
import queue
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
    def __init__(self, site: Site, record_size: int) -> None:
        self._site = site
        self._pinned: list[Any] = []
        self.pixels = self._pin(site.image_shape, np.uint8)
        self.memory = self._pin(site.memory_shape, np.float32)
        self.records = self._pin((record_size,), np.float32)
        self.staged = site.buffer(self.pixels.nbytes)
        self.stream, self.done = site.runtime.Stream(site.device), site.runtime.Event(site.device)

    def _pin(self, one: tuple[int, ...], dtype: type) -> NDArray[Any]:
        site, shape = self._site, (self._site.batch_size, *one)
        size = math.prod(shape) * np.dtype(dtype).itemsize
        buffer = site.runtime.Buffer(site.device, size, pinned=True)
        self._pinned.append(buffer)
        view = (ctypes.c_uint8 * buffer.size).from_address(buffer.address)
        return np.frombuffer(view, dtype).reshape(shape)


class CudaEngine(Engine):
    """Another head than Ord2Seq has no kernel: the memory comes back, and it runs on the host."""

    accelerator_slots = 2
    encoder: GpuEncoder

    def __init__(self, encoder: GpuEncoder) -> None:
        self._site = site = encoder.site
        folder = site.request.folder
        self._kernel = CudaHead(site) if folder.spec.decoder else None
        super().__init__(encoder, self._kernel or LogitsHead(folder), site.batch_size, "")
        self.device = f"cuda:{site.device}"
        self._image_bytes = math.prod(site.image_shape)
        self._slots: queue.SimpleQueue[_Slot] = queue.SimpleQueue()
        for _ in range(self.accelerator_slots):
            slot = _Slot(site, self._kernel.record_size if self._kernel else 1)
            slot.pixels[:] = 0
            self._slots.put(slot)
        site.stream.copy(site.pixels.address, slot.pixels.ctypes.data, slot.pixels.nbytes)

        self._captured = True
        self._launches = {
            (size, greedy): self._prepare(size, greedy)
            for size in encoder.sizes
            for greedy in (False, True)
        }
        graphs = "in CUDA graphs" if self._captured else "without CUDA graphs"
        gpu = site.runtime.device_info(site.device).name
        self.hardware = f"{gpu}, batches of {site.batch_size} {graphs}"

    def _prepare(self, size: int, greedy: bool) -> Enqueue:
        # The closure doesn't hold `self`, whose GPU memory must be freed as soon as it is dropped.
        encode, kernel = self.encoder.enqueuer(size), self._kernel

        def enqueue() -> None:
            encode()
            if kernel:
                kernel.enqueue(size, greedy)

        enqueue()  # A first run may allocate, which a capture forbids.
        self._site.stream.synchronize()
        if self._captured:
            try:
                return self.encoder.capture(enqueue)
            except RuntimeError:
                self._captured = False
        return enqueue

    def run(self, pixels: Pixels, wanted: Wanted, clock: Clock, threads: int = 1) -> Prediction:
        with clock("GPU"), self._slot() as slot:
            slot.pixels[: len(pixels)] = pixels
            slot.stream.copy(slot.staged.address, slot.pixels.ctypes.data, pixels.nbytes)
            return self._compute(slot, slot.staged.address, slot.stream.handle, len(pixels), wanted)

    def run_on_device(self, array: Any, wanted: Wanted) -> Iterator[Prediction]:
        array, stream = _contiguous(array)
        address = array.__cuda_array_interface__["data"][0]
        count = array.shape[0] if len(array.shape) == 4 else 1
        for first in range(0, count, self.batch_size):
            with self._slot() as slot:
                found = self._site.runtime.device_of(address)
                if found != self._site.device:
                    raise InputError(
                        f"the tensor is on cuda:{found}, and the grader on {self.device}"
                    )
                source = address + first * self._image_bytes
                batch = min(self.batch_size, count - first)
                prediction = self._compute(slot, source, stream, batch, wanted)
            yield prediction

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
        site, kernel = self._site, self._kernel
        records, memory = slot.records[:count], slot.memory[:count]
        with site.turn():
            site.stream.wait_for(after)
            # A graph's addresses are fixed, so the pixels take one more step within the GPU.
            site.stream.copy(site.pixels.address, source, count * self._image_bytes)
            self._launches[self.encoder.size_for(count), wanted.greedy]()
            if kernel:
                site.stream.copy(records.ctypes.data, kernel.records.address, records.nbytes)
            if wanted.pooled or not kernel:
                site.stream.copy(memory.ctypes.data, site.memory.address, memory.nbytes)
            slot.done.record(site.stream)
        slot.done.synchronize()
        if kernel:
            prediction = read_records(records.copy(), site.request.folder.tree, wanted.greedy)
        else:
            prediction = self.head.decode(memory, wanted.greedy)
        return replace(prediction, pooled=memory.mean(1)) if wanted.pooled else prediction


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
