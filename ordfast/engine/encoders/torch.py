"""The PyTorch encoder: for a GPU without TensorRT, or a CPU without OpenVINO."""

from __future__ import annotations

from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from ...errors import BackendError
from ...images import Pixels
from ...mutex import Mutex
from ...nn.model import from_folder
from ...nn.precision import without_tf32
from ..gpu import Enqueue, Site
from ..prediction import Memory
from ..request import Request
from .base import Encoder
from .cuda import GpuEncoder

import torch  # isort: skip (after ..nn, which names the extra if torch is missing)


class TorchCpuEncoder(Encoder):
    """PyTorch's own thread setting, which is the host's, applies. So batches take turns."""

    name = "torch"

    def __init__(self, request: Request, precision: str) -> None:
        self.precision = precision
        self._encoder = _channels_last(from_folder(request.folder).encoder)
        self._turn = Mutex()

    def encode(self, pixels: Pixels, threads: int = 1) -> Memory:
        in_bf16 = torch.autocast("cpu", enabled=self.precision == "bf16")
        with self._turn, torch.inference_mode(), in_bf16:
            return self._encoder(torch.tensor(pixels)).float().numpy()


class TorchGpuEncoder(GpuEncoder):
    name = "torch"

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        if not torch.cuda.is_available():
            raise BackendError("this build of PyTorch can't use the GPU")
        device = torch.device("cuda", site.device)
        dtype = torch.float16 if site.precision == "fp16" else torch.float32
        self._encoder = _channels_last(from_folder(site.request.folder).encoder).to(device, dtype)
        # The weights went up on that stream. A wait for the whole GPU would spoil any capture.
        torch.cuda.current_stream(device).synchronize()
        self._stream = torch.cuda.ExternalStream(site.stream.handle, device)
        self._pool = torch.cuda.graph_pool_handle()  # The graphs take turns, so they share memory.
        self._pixels = _view(site.pixels, (site.batch_size, *site.image_shape), "|u1", device)
        self._memory = _view(site.memory, (site.batch_size, *site.memory_shape), "<f4", device)

    def bind(self, batch: int) -> Enqueue:
        # The closure doesn't hold `self`, whose GPU memory must be freed as soon as it is dropped.
        encoder, stream = self._encoder, self._stream
        pixels, memory = self._pixels[:batch], self._memory[:batch]

        def enqueue() -> None:  # With graphs, the host's TF32 setting is changed only at load.
            with torch.no_grad(), torch.cuda.stream(stream), without_tf32():
                memory.copy_(encoder(pixels))

        return enqueue

    def capture(self, batch: int) -> Enqueue:
        try:
            graph = self._captured(self.enqueuer(batch))
        except RuntimeError:
            self._recover()
            raise

        def replay() -> None:
            with torch.cuda.stream(self._stream):
                graph.replay()

        return replay

    def _captured(self, enqueue: Enqueue) -> torch.cuda.CUDAGraph:
        """`torch.cuda.graph` would wait for the whole GPU, and stay on our stream if it failed."""
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(self._stream):
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            try:
                enqueue()
            except BaseException:
                with suppress(RuntimeError):  # It would only say that something had failed.
                    graph.capture_end()
                raise
            graph.capture_end()
        return graph

    def _recover(self) -> None:
        """PyTorch's allocator and random numbers, which are the host's too, go on believing in a
        capture that failed. One that succeeds sets the random numbers right."""
        with suppress(RuntimeError):
            torch._C._cuda_endAllocateToPool(self.site.device, self._pool)
        self._pool = torch.cuda.graph_pool_handle()
        with suppress(RuntimeError):
            self._captured(self._memory.zero_)  # type: ignore[arg-type]
        self._pool = torch.cuda.graph_pool_handle()  # That one went with its last graph.


def _channels_last(module: Any) -> Any:
    return module.to(memory_format=torch.channels_last)


def _view(buffer: Any, shape: tuple[int, ...], kind: str, device: torch.device) -> torch.Tensor:
    interface = {"data": (buffer.address, False), "shape": shape, "typestr": kind, "version": 2}
    return torch.as_tensor(
        SimpleNamespace(__cuda_array_interface__=interface, owner=buffer), device=device
    )
