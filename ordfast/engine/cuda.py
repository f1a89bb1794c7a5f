"""An engine on a GPU. Three batches can be under way, each in a slot.

A slot's stream copies its pixels up. The site's stream runs the encoder, as a CUDA graph for each
batch size, and then the decode kernel, and copies the results down.
"""

from __future__ import annotations

import math
import queue
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _native
from ..clock import Clock
from ..errors import InputError
from ..images import Pixels
from ..model.folder import ModelFolder
from .encoders.cuda import GpuEncoder
from .engine import Engine, decode_each
from .gpu import OutOfGpuMemoryError, Site, on_device
from .heads.base import Head
from .heads.cuda import CudaHead
from .heads.logits import LogitsHead
from .heads.records import read_records
from .prediction import Floats, Prediction, Wanted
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

    def __init__(self, site: Site) -> None:
        self.pixels = site.buffer(site.pixels.size)
        self.stream, self.done = site.runtime.Stream(site.device), site.runtime.Event(site.device)
        # What comes back: each kernel's records and the pooled memory, or else the whole memory.
        self.records: list[Floats] = []
        has_kernel = site.request.folder.spec.decoder
        self.memory = site.pinned(site.memory_shape[1:] if has_kernel else site.memory_shape, "f4")


class CudaEngine(Engine):
    """Another head than Ord2Seq has no kernel: the memory comes back, and it runs on the host."""

    accelerator_slots = 3
    encoder: GpuEncoder

    def __init__(self, encoder: GpuEncoder) -> None:
        self._site = site = encoder.site
        self._slots = [_Slot(site) for _ in range(self.accelerator_slots)]
        self._free: queue.SimpleQueue[_Slot] = queue.SimpleQueue()
        for slot in self._slots:
            self._free.put(slot)
        self._kernels: list[CudaHead] = []
        super().__init__(encoder, self._head_for(site.request.folder), site.batch_size, "")
        self.device, self.graph_sizes = f"cuda:{site.device}", encoder.sizes
        self._image_bytes = math.prod(site.image_shape)
        # As many as the scheduler keeps ready, and one that it is filling.
        lent = min(2 * self.accelerator_slots + 1, _MOST_BYTES_TO_LEND // site.pixels.size)
        self._pinned = [site.pinned(site.image_shape, "u1") for _ in range(lent)]
        self._unlent = deque(self._pinned)

        self._encode, failure = encoder.graphs()
        graphs = f"without CUDA graphs, since {failure}" if failure else "in CUDA graphs"
        gpu = site.runtime.device_info(site.device).name
        self.hardware = f"{gpu}, batches of {site.batch_size} {graphs}"

    def add_head(self, other: Engine) -> None:
        assert isinstance(other.encoder, GpuEncoder)
        with on_device(self._site.runtime, self._site.device):
            self._added_heads.append(self._head_for(other.encoder.site.request.folder))

    def _head_for(self, folder: ModelFolder) -> Head:
        if not folder.spec.decoder:
            return LogitsHead(folder)
        self._kernels.append(kernel := CudaHead(self._site, folder))
        for slot in self._slots:
            slot.records.append(self._site.pinned((kernel.record_size,), "f4"))
        return kernel

    def lend_pixels(self) -> Pixels | None:
        with suppress(IndexError):
            return self._unlent.pop()
        return None

    def take_back(self, pixels: Pixels) -> None:
        if any(pixels is own for own in self._pinned):
            self._unlent.append(pixels)

    def run_heads(
        self, pixels: Pixels, wanted: Sequence[Wanted], clock: Clock, threads: int = 1
    ) -> list[Prediction]:
        pixels = self._site.checked(pixels)
        with clock("GPU"), self._slot() as slot:
            # Pixels that aren't pinned go through the driver's own pinned buffer.
            slot.stream.copy(slot.pixels.address, pixels.ctypes.data, pixels.nbytes)
            return self._compute(slot, slot.pixels.address, slot.stream.handle, len(pixels), wanted)

    def holds(self, array: Any) -> bool:
        """Whether a GPU's array is on this engine's GPU."""
        return self._device_of(array) == self._site.device

    def run_on_device(self, array: Any, wanted: Wanted) -> Iterator[Prediction]:
        array, stream, count = self._taken(array)
        address = array.__cuda_array_interface__["data"][0]
        for first in range(0, count, self.batch_size):
            with self._slot() as slot:
                source = address + first * self._image_bytes
                batch = min(self.batch_size, count - first)
                [prediction] = self._compute(slot, source, stream, batch, [wanted])
            yield prediction

    def download(self, array: Any) -> Pixels:
        array, stream, count = self._taken(array)
        address = array.__cuda_array_interface__["data"][0]
        pixels = np.empty((count, *self._site.image_shape), np.uint8)
        with self._slot() as slot:
            slot.stream.wait_for(stream)
            slot.stream.copy(pixels.ctypes.data, address, pixels.nbytes)
            slot.stream.synchronize()
        return pixels

    def _taken(self, array: Any) -> tuple[Any, int, int]:
        """The array with no gaps, the stream whose work makes it, and its number of images."""
        if not self.holds(array):
            found = self._device_of(array)
            raise InputError(f"the tensor is on cuda:{found}, and the grader on {self.device}")
        return *_contiguous(array), array.shape[0] if len(array.shape) == 4 else 1

    def _device_of(self, array: Any) -> int:
        with on_device(self._site.runtime, self._site.device):
            return self._site.runtime.device_of(array.__cuda_array_interface__["data"][0])

    @contextmanager
    def _slot(self) -> Iterator[_Slot]:
        slot = self._free.get()
        try:
            with on_device(self._site.runtime, self._site.device):
                yield slot
        finally:
            self._free.put(slot)

    def _compute(
        self, slot: _Slot, source: int, after: int, count: int, wanted: Sequence[Wanted]
    ) -> list[Prediction]:
        """Grade `count` images at the device address `source`, once stream `after` has run."""
        site, memory = self._site, slot.memory[:count]
        pooled = memory if any(own.pooled for own in wanted) else None
        decodes = list(zip(self._kernels, slot.records, wanted, strict=False))
        with site.turn():
            site.stream.wait_for(after)
            # A graph's addresses are fixed, so its input takes a step in the GPU.
            site.stream.copy(site.pixels.address, source, count * self._image_bytes)
            self._encode[self.encoder.size_for(count)]()
            for place, (kernel, records, own) in enumerate(decodes):
                kernel.enqueue(own.greedy, records[:count], None if place else pooled)
            if not decodes:
                site.stream.copy(memory.ctypes.data, site.memory.address, memory.nbytes)
            slot.done.record(site.stream)
        slot.done.synchronize()
        if not decodes:
            return decode_each([self.head, *self._added_heads], memory, wanted)
        pooled = None if pooled is None else pooled.copy()
        return [
            replace(read_records(records[:count].copy(), kernel.tree, own.greedy), pooled=pooled)
            for kernel, records, own in decodes
        ]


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
