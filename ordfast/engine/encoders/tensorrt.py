"""The GPU's encoder: a TensorRT engine. It needs no torch."""

from __future__ import annotations

from ..gpu import Enqueue, Site
from .cuda import GpuEncoder
from .tensorrt_build import cached_engine, failure, import_tensorrt, logger


class TensorRtEncoder(GpuEncoder):
    """`careful` keeps norms and attention scores in fp32, for a model that needs it."""

    name = "tensorrt"

    def __init__(self, site: Site, *, careful: bool) -> None:
        super().__init__(site)
        self._trt = import_tensorrt()
        gpu = site.runtime.device_info(site.device)
        self._runtime = self._trt.Runtime(logger(self._trt))
        self._engine = cached_engine(
            self._trt,
            site.request.folder,
            site.precision,
            careful,
            site.batch_size,
            f"{gpu.name} (sm_{gpu.major}{gpu.minor}, {gpu.multiprocessors} multiprocessors)",
            self._runtime.deserialize_cuda_engine,
            site.request.report,
        )
        # The contexts take turns on one stream, so they can share their activations.
        self._scratch = site.runtime.Buffer(site.device, max(1, self._engine.device_memory_size_v2))

    def bind(self, batch: int) -> Enqueue:
        """A graph fixes a context's shapes, so each batch size has a context of its own."""
        site, trt, engine = self.site, self._trt, self._engine
        context = engine.create_execution_context(
            trt.ExecutionContextAllocationStrategy.USER_MANAGED
        )
        if context is None:
            raise failure(trt, "create a context")
        context.set_device_memory(self._scratch.address, self._scratch.size)
        if not (
            context.set_input_shape("pixels", (batch, *site.image_shape))
            and tuple(context.get_tensor_shape("memory")) == (batch, *site.memory_shape)
            and context.set_tensor_address("pixels", site.pixels.address)
            and context.set_tensor_address("memory", site.memory.address)
        ):
            raise failure(trt, f"take a batch of {batch} with the shapes in model.json")

        def enqueue() -> None:
            if not context.execute_async_v3(site.stream.handle):
                raise failure(trt, "run the encoder")

        return enqueue

    def capture(self, enqueue: Enqueue) -> Enqueue:
        graph = self.site.runtime.Graph(self.site.stream, enqueue)

        def launch(
            context_owner: Enqueue = enqueue,
        ) -> None:  # The graph uses the context's memory.
            graph.launch()

        return launch
