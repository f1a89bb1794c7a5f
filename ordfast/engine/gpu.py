"""One GPU: whether it can be used, and the stream and buffers that its encoder and head share."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .. import _native
from ..errors import BackendError, one_line
from .request import Request

Enqueue = Callable[[], None]


class OutOfGpuMemoryError(BackendError):
    pass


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
    """On `stream`, an encoder reads `pixels` and writes fp32 `memory`, which a head reads."""

    def __init__(
        self, request: Request, device: int, precision: str, batch_size: int, native: Any
    ) -> None:
        self.request, self.device, self.precision = request, device, precision
        self.batch_size, self.native, self.runtime = batch_size, native, native.cuda
        size = request.folder.spec.preprocessing.size
        self.image_shape, self.memory_shape = (size, size, 3), request.folder.memory_shape
        self.stream = self.runtime.Stream(device)
        self.pixels = self.buffer(batch_size * math.prod(self.image_shape))
        self.memory = self.buffer(batch_size * math.prod(self.memory_shape) * 4)
        self._lock = threading.Lock()

    def buffer(self, size: int) -> Any:
        return self.runtime.Buffer(self.device, size)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """The stream and the buffers, for this thread alone."""
        with self._lock, on_device(self.runtime, self.device):
            yield
