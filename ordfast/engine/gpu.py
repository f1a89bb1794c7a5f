"""One GPU: whether it can be used, and the stream and buffers that its encoder and head share."""

from __future__ import annotations

import ctypes
import math
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from ..errors import BackendError, one_line
from ..images import Pixels
from ..mutex import Mutex
from .request import Request

Enqueue = Callable[[], None]


class OutOfGpuMemoryError(BackendError):
    pass


def why_unavailable(index: int) -> str | None:
    if _native.cuda_targets is None:
        return f"ordfast was built without CUDA, because {_native.no_cuda_because}"
    try:
        count = _native.cuda.device_count()
    except _native.cuda.Error as error:
        return str(error)
    if index >= count:
        return f"there is no cuda:{index}, of {count} GPUs" if count else "no GPU was found"
    return None


def devices_of(device: str) -> list[int]:
    """`cuda` is every GPU, and `auto` the first."""
    if device == "cuda":
        return list(range(_native.cuda.device_count()))
    return [int(device.partition(":")[2] or 0)]


def has_driver() -> bool:
    """Whether this machine is meant to have a GPU. It needs nothing that was built with CUDA."""
    return shutil.which("nvidia-smi") is not None


@contextmanager
def on_device(runtime: Any, device: int) -> Iterator[None]:
    """Work with `device` current, and turn the libraries' failures into ours."""
    try:
        with runtime.CurrentDevice(device):
            yield
    except (RuntimeError, ValueError, MemoryError) as error:
        kind = OutOfGpuMemoryError if "out of memory" in str(error).lower() else BackendError
        raise kind(f"cuda:{device}: {one_line(error)}") from error


class Site:
    """On `stream`, an encoder reads `pixels` and writes fp32 `memory`, for a head to take."""

    def __init__(
        self, request: Request, device: int, precision: str, batch_size: int, native: Any
    ) -> None:
        self.request, self.device, self.precision = request, device, precision
        self.batch_size, self.native, self.runtime = batch_size, native, native.cuda
        self.image_shape = request.folder.spec.preprocessing.shape
        self.memory_shape = request.folder.memory_shape
        self.stream = self.runtime.Stream(device)
        self.pixels = self.buffer(batch_size * math.prod(self.image_shape))
        self.memory = self.buffer(batch_size * math.prod(self.memory_shape) * 4)
        self._lock = Mutex()

    def buffer(self, size: int) -> Any:
        return self.runtime.Buffer(self.device, size)

    def pinned(self, one: tuple[int, ...], dtype: str) -> NDArray[Any]:
        """A batch of arrays in host memory that the GPU can copy while the host goes on."""
        size = self.batch_size * math.prod(one) * np.dtype(dtype).itemsize
        buffer = self.runtime.Buffer(self.device, size, pinned=True)
        view: Any = (ctypes.c_uint8 * size).from_address(buffer.address)
        view.owner = buffer
        return np.frombuffer(view, dtype).reshape(self.batch_size, *one)

    def checked(self, pixels: Pixels) -> Pixels:
        """The pixels with no gaps, since they are copied by their address."""
        if len(pixels) > self.batch_size or pixels.shape[1:] != self.image_shape:
            raise ValueError(f"pixels of shape {pixels.shape} don't fit the GPU's buffer")
        return np.ascontiguousarray(pixels, np.uint8)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """The streams and the buffers, for this thread alone."""
        with self._lock, on_device(self.runtime, self.device):
            yield
