"""The GPU's encoder: a TensorRT engine. It needs no torch."""

from __future__ import annotations

from bisect import bisect_left
from typing import Any

from ..cache import CacheEntry
from ..gpu import Enqueue, Site
from .cuda import GpuEncoder
from .tensorrt_build import Target, cached_engine, failure, import_tensorrt, is_rtx, profiles, start


class TensorRtEncoder(GpuEncoder):
    """`careful` keeps norms and attention scores in fp32, for a model that needs it."""

    name = "tensorrt"

    def __init__(self, site: Site, *, careful: bool) -> None:
        super().__init__(site)
        self.careful = careful
        self._trt = trt = import_tensorrt()
        target, folder = Target.of(site.runtime, site.device), site.request.folder
        self._runtime = start(trt, trt.Runtime)
        self._engine = cached_engine(
            trt,
            folder,
            site.precision,
            careful,
            site.batch_size,
            target,
            self._runtime.deserialize_cuda_engine,
            site.request.report,
        )
        # The contexts take turns on one stream, so they can share their activations.
        self._scratch = site.runtime.Buffer(site.device, max(1, self._engine.device_memory_size_v2))
        self._contexts: dict[int, Any] = {}
        self._settings = trt.ExecutionContextAllocationStrategy.USER_MANAGED  # Or all of RTX's.
        if is_rtx(trt):
            key = (trt.__version__, target, folder.model_id, site.precision, careful)
            self._stored_kernels = CacheEntry("timings", "kernels", key)
            self._settings, self._kernels = self._configure_rtx()

    def _configure_rtx(self) -> tuple[Any, Any]:
        """RTX compiles kernels for each shape. By default it runs slow ones while it does so in the
        background, and a graph would keep those for good."""
        trt, settings = self._trt, self._engine.create_runtime_config()
        settings.set_execution_context_allocation_strategy(self._settings)
        settings.dynamic_shapes_kernel_specialization_strategy = (
            trt.DynamicShapesKernelSpecializationStrategy.EAGER
        )
        kernels = settings.create_runtime_cache()
        if stored := self._stored_kernels.read():
            kernels.deserialize(stored)  # It refuses those of another driver, and stays empty.
        settings.set_runtime_cache(kernels)
        return settings, kernels

    def bind(self, batch: int) -> Enqueue:
        """A graph fixes a context's shapes, so each batch size has a context of its own."""
        site, trt = self.site, self._trt
        context = self._contexts[batch] = self._engine.create_execution_context(self._settings)
        if context is None:
            raise failure(trt, "create a context")
        context.set_device_memory(self._scratch.address, self._scratch.size)
        profile = bisect_left(profiles(site.batch_size), batch)
        if not (
            context.set_optimization_profile_async(profile, site.stream.handle)
            and context.set_input_shape("pixels", (batch, *site.image_shape))
            and tuple(context.get_tensor_shape("memory")) == (batch, *site.memory_shape)
            and context.set_tensor_address("pixels", site.pixels.address)
            and context.set_tensor_address("memory", site.memory.address)
        ):
            raise failure(trt, f"take a batch of {batch} with the shapes in model.json")

        def enqueue() -> None:
            if not context.execute_async_v3(site.stream.handle):
                raise failure(trt, "run the encoder")

        return enqueue

    def capture(self, batch: int) -> Enqueue:
        site, context = self.site, self._contexts[batch]
        if is_rtx(self._trt) and not context.is_stream_capturable(site.stream.handle):
            raise RuntimeError("this engine can't be captured")
        return site.runtime.Graph(site.stream, self.enqueuer(batch)).launch

    def prepared(self) -> None:
        if is_rtx(self._trt):
            self._stored_kernels.write(bytes(self._kernels.serialize()))
