"""An encoder on a GPU, feeding the decode kernel on the same stream.

Two slots take turns: while one batch computes, the next is copied up from pinned memory on its
slot's own stream. Batches are rounded up to a power of two, each with its own CUDA graph.
"""

from __future__ import annotations

import ctypes
import math
import queue
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .. import _native
from ..clock import Clock
from ..errors import BackendError, InputError, one_line
from ..images import Pixels
from .base import Backend, Memory, Request
from .heads.records import Decisions, folder_weights, read_records, record_size

Enqueue = Callable[[], None]

_DEFAULT_BATCH = 32


class OutOfGpuMemoryError(BackendError):
    pass


@dataclass(frozen=True)
class Site:
    """Where an encoder works: it reads `pixels` and writes fp32 `memory`, on `stream`."""

    request: Request
    device: int
    precision: str
    batch_size: int
    runtime: Any  # `_native.cuda`
    stream: Any
    pixels: Any
    memory: Any


class GpuEncoder(Protocol):
    def bind(self, batch: int) -> Enqueue:
        """A function that puts the encoding of `batch` images on the site's stream."""

    def capture(self, enqueue: Enqueue) -> Enqueue:
        """`enqueue` as one CUDA graph. Raises RuntimeError if it can't be captured."""


def why_unavailable(index: int) -> str | None:
    if _native.cuda_targets is None:
        return "ordfast was built without CUDA (install it again with nvcc on the PATH)"
    try:
        count = _native.cuda.device_count()
    except _native.cuda.Error as error:
        return str(error)
    if index >= count:
        return f"there is no cuda:{index}, of {count} GPUs" if count else "no GPU was found"
    return None


def fit_in_memory(
    request: Request,
    device: int,
    precision: str,
    name: str,
    encoder: Callable[[Site], GpuEncoder],
    native: Any = _native,
) -> CudaBackend:
    """A back end with the batch size that was asked for, halved until it fits."""
    batch = request.batch_size or _DEFAULT_BATCH
    while True:
        try:
            with _translated(native.cuda, device):
                return CudaBackend(request, device, precision, batch, name, encoder, native)
        except OutOfGpuMemoryError:
            if batch == 1:
                raise
        batch //= 2
        request.report(f"Out of GPU memory: trying batches of {batch}")


@contextmanager
def _translated(runtime: Any, device: int) -> Iterator[None]:
    """Work with `device` current, and turn the libraries' failures into ours."""
    try:
        with runtime.CurrentDevice(device):
            yield
    except (RuntimeError, ValueError, MemoryError) as error:
        kind = OutOfGpuMemoryError if "out of memory" in str(error).lower() else BackendError
        raise kind(f"cuda:{device}: {one_line(error)}") from error


class _Slot:
    def __init__(
        self, runtime: Any, device: int, pixels: tuple[int, ...], records: tuple[int, ...]
    ) -> None:
        self._pinned: list[Any] = []
        self.pixels = self._pin(runtime, device, pixels, np.uint8)
        self.records = self._pin(runtime, device, records, np.float32)
        self.staged = runtime.Buffer(device, self.pixels.nbytes)
        self.stream, self.done = runtime.Stream(device), runtime.Event(device)

    def _pin(self, runtime: Any, device: int, shape: tuple[int, ...], dtype: type) -> NDArray[Any]:
        buffer = runtime.Buffer(device, int(np.prod(shape)) * np.dtype(dtype).itemsize, pinned=True)
        self._pinned.append(buffer)
        view = (ctypes.c_uint8 * buffer.size).from_address(buffer.address)
        return np.frombuffer(view, dtype).reshape(shape)


class CudaBackend(Backend):
    def __init__(
        self,
        request: Request,
        device: int,
        precision: str,
        batch_size: int,
        name: str,
        encoder: Callable[[Site], GpuEncoder],
        native: Any,
    ) -> None:
        runtime, folder = native.cuda, request.folder
        self.name, self.device, self.precision = name, f"cuda:{device}", precision
        self.batch_size, self._folder = batch_size, folder
        size, tokens = folder.spec.preprocessing.size, folder.spec.encoder.tokens
        self._image_bytes, self._memory_shape = size * size * 3, folder.spec.output_shape
        self._site = site = Site(
            request,
            device,
            precision,
            batch_size,
            runtime,
            runtime.Stream(device),
            runtime.Buffer(device, batch_size * self._image_bytes),
            runtime.Buffer(device, batch_size * math.prod(self._memory_shape) * 4),
        )
        self._encoder = encoder(site)
        self._decoder = self._workspace = None
        records, self._records = (batch_size, *self._memory_shape), site.memory
        if folder.spec.decoder:
            weights = folder_weights(folder, native)
            self._decoder = runtime.Decoder(weights, device=device, fp16=precision == "fp16")
            needed = (self._decoder.workspace_bytes(batch_size, tokens, g) for g in (False, True))
            self._workspace = runtime.Buffer(device, max(needed))
            records = (batch_size, record_size(folder.tree))
            self._records = runtime.Buffer(device, 4 * math.prod(records))
        self._lock = threading.Lock()  # Over the site's stream and buffers.
        self._slots: queue.SimpleQueue[_Slot] = queue.SimpleQueue()
        for _ in range(2):
            slot = _Slot(runtime, device, (batch_size, size, size, 3), records)
            slot.pixels[:] = 0
            self._slots.put(slot)
        site.stream.copy(site.pixels.address, slot.pixels.ctypes.data, slot.pixels.nbytes)

        self._captured = True
        self._sizes = sorted(
            {min(2**power, batch_size) for power in range(batch_size.bit_length() + 1)}
        )
        self._launches = {}
        for batch in self._sizes:
            encode = self._encoder.bind(batch)
            for greedy in (False, True):
                self._launches[batch, greedy] = self._prepare(encode, batch, greedy)
        graphs = "in CUDA graphs" if self._captured else "without CUDA graphs"
        self.hardware = f"{runtime.device_info(device).name}, batches of {batch_size} {graphs}"

    def _prepare(self, encode: Enqueue, batch: int, greedy: bool) -> Enqueue:
        site, decoder, shape = self._site, self._decoder, self._memory_shape
        workspace, records = (
            self._workspace,
            self._records,
        )  # Not `self`, which must be freed at once.

        def enqueue() -> None:
            encode()
            if decoder is None or workspace is None:
                return
            decoder.decode(
                site.memory.address,
                batch,
                *shape,
                greedy=greedy,
                workspace=workspace.address,
                workspace_size=workspace.size,
                records=records.address,
                stream=site.stream.handle,
            )

        enqueue()  # A first run may allocate, which a capture forbids.
        site.stream.synchronize()
        if self._captured:
            try:
                return self._encoder.capture(enqueue)
            except RuntimeError:
                self._captured = False
        return enqueue

    def workers(self, threads: int) -> int:
        return threads + 2  # One sleeps on each slot.

    def run(self, pixels: Sequence[Pixels], greedy: bool, clock: Clock, spread: bool) -> Decisions:
        with clock("GPU"), self._slot() as slot:
            self._upload(slot, pixels)
            records = self._compute(
                slot, slot.staged.address, slot.stream.handle, len(pixels), greedy
            )
        return read_records(records, self._folder, greedy)

    def run_on_device(self, array: Any, greedy: bool) -> Decisions:
        array, stream = _contiguous(array)
        address = array.__cuda_array_interface__["data"][0]
        count, parts = array.shape[0] if len(array.shape) == 4 else 1, []
        with self._slot() as slot:
            found = self._site.runtime.device_of(address)
            if found != self._site.device:
                raise InputError(f"the tensor is on cuda:{found}, and the grader on {self.device}")
            for first in range(0, count, self.batch_size):
                source, batch = (
                    address + first * self._image_bytes,
                    min(self.batch_size, count - first),
                )
                parts.append(self._compute(slot, source, stream, batch, greedy))
        return read_records(np.concatenate(parts), self._folder, greedy)

    def encode(self, pixels: Sequence[Pixels]) -> Memory:
        memory = np.empty((len(pixels), *self._memory_shape), np.float32)
        with self._slot() as slot:
            self._upload(slot, pixels)
            self._compute(slot, slot.staged.address, slot.stream.handle, len(pixels), True, memory)
        return memory

    @contextmanager
    def _slot(self) -> Iterator[_Slot]:
        slot = self._slots.get()
        try:
            with _translated(self._site.runtime, self._site.device):
                yield slot
        finally:
            self._slots.put(slot)

    def _upload(self, slot: _Slot, pixels: Sequence[Pixels]) -> None:
        for index, image in enumerate(pixels):
            slot.pixels[index] = image
        slot.stream.copy(
            slot.staged.address, slot.pixels.ctypes.data, len(pixels) * self._image_bytes
        )

    def _compute(
        self,
        slot: _Slot,
        source: int,
        after: int,
        count: int,
        greedy: bool,
        memory: Memory | None = None,
    ) -> NDArray[np.float32]:
        """Grade `count` images at the device address `source`, once stream `after` has run."""
        site, records = self._site, slot.records[:count]
        with self._lock:
            site.stream.wait_for(after)
            # A graph's addresses are fixed, so the pixels take one more step within the GPU.
            site.stream.copy(site.pixels.address, source, count * self._image_bytes)
            self._launches[next(size for size in self._sizes if size >= count), greedy]()
            site.stream.copy(records.ctypes.data, self._records.address, records.nbytes)
            if memory is not None:
                site.stream.copy(memory.ctypes.data, site.memory.address, memory.nbytes)
            slot.done.record(site.stream)
        slot.done.synchronize()
        return records.copy()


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
