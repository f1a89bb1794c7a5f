"""Building TensorRT engines from `encoder.onnx`, and keeping them. For 10.x, 11.x and RTX."""

from __future__ import annotations

import functools
import importlib
import platform
import time
from collections.abc import Callable
from typing import Any, TypeVar

from ...errors import BackendError, one_line, require
from ...model.folder import ENCODER, ModelFolder
from ..cache import CacheEntry
from .memory_node import onnx_to_memory

Loaded = TypeVar("Loaded")

_OLDEST = (10, 3)
_RECIPE = 2  # Raise it when a change here or in half.py makes cached engines stale.


def import_tensorrt() -> Any:
    """TensorRT, or else TensorRT-RTX."""
    for name in ("tensorrt", "tensorrt_rtx"):
        try:
            trt = importlib.import_module(name)
        except ModuleNotFoundError:
            continue
        except (ImportError, OSError) as error:
            raise BackendError(f"{name} can't be imported: {one_line(error)}") from error
        if name == "tensorrt" and tuple(map(int, trt.__version__.split(".")[:2])) < _OLDEST:
            raise BackendError(f"TensorRT {trt.__version__} is too old: 10.3 or later is needed")
        return trt
    raise BackendError('TensorRT isn\'t installed: run pip install ".[cuda]" in the checkout')


@functools.cache
def logger(trt: Any) -> Any:
    """Prints nothing, and keeps the errors. TensorRT holds on to the first logger that it gets."""

    class Logger(trt.ILogger):
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.errors: list[str] = []

        def log(self, severity: Any, message: str) -> None:
            if severity in (trt.ILogger.Severity.ERROR, trt.ILogger.Severity.INTERNAL_ERROR):
                self.errors = [*self.errors[-2:], message]

    return Logger()


def failure(trt: Any, doing: str) -> RuntimeError:
    log = logger(trt)
    said, log.errors = " ".join(log.errors), []
    return RuntimeError(
        f"TensorRT failed to {doing}: {said.replace('OutOfMemory', 'out of memory')}"
    )


def cached_engine(
    trt: Any,
    folder: ModelFolder,
    precision: str,
    careful: bool,
    batch_size: int,
    gpu: str,
    deserialise: Callable[[bytes], Loaded | None],
    report: Callable[[str], None],
) -> Loaded:
    """The cached engine, built first if it is missing, damaged, or one that won't deserialise."""
    machine = (trt.__name__, trt.__version__, platform.system(), platform.machine(), gpu)
    model = (folder.spec.checksums[ENCODER], precision, careful, batch_size)
    entry = CacheEntry("engine", _RECIPE, machine, model)
    graph = folder.read(ENCODER)  # A damaged folder is refused even when its engine is cached.
    with entry.locked():
        plan = entry.read()
        engine = deserialise(plan) if plan else None
        if engine is None:
            report(
                f"Building a TensorRT engine for {gpu}; later runs find it in {entry.path.parent}"
            )
            graph = onnx_to_memory(graph, folder)
            if precision == "fp16":
                require("onnx", "cuda", "TensorRT in fp16")
                from .half import to_fp16

                graph = to_fp16(graph, careful=careful)
            plan = build_engine(trt, graph, batch_size, CacheEntry("timings", machine), report)
            engine = deserialise(plan)
            if engine is None:
                raise failure(trt, "load the engine that it built")
            entry.write(plan)
    return engine


def build_engine(
    trt: Any, graph: bytes, batch_size: int, timings: CacheEntry, report: Callable[[str], None]
) -> bytes:
    builder = trt.Builder(logger(trt))
    # 10.x must be told to take types from the graph; later versions always do.
    typed = getattr(trt.NetworkDefinitionCreationFlag, "STRONGLY_TYPED", None)
    network = builder.create_network(0 if typed is None else 1 << int(typed))
    parser = trt.OnnxParser(network, logger(trt))
    if not parser.parse(graph):
        raise RuntimeError(f"TensorRT can't parse {ENCODER}: {parser.get_error(0).desc()}")

    config = builder.create_builder_config()
    config.clear_flag(trt.BuilderFlag.TF32)
    pixels = network.get_input(0)
    image = tuple(pixels.shape)[1:]
    profile = builder.create_optimization_profile()
    profile.set_shape(pixels.name, (1, *image), (batch_size, *image), (batch_size, *image))
    config.add_optimization_profile(profile)
    monitor = config.progress_monitor = _monitor(trt, report)
    timed = trt.__name__ == "tensorrt"  # RTX times no kernels when it builds.
    if timed:
        timing_cache = config.create_timing_cache(timings.read() or b"")
        if timing_cache is None or not config.set_timing_cache(timing_cache, False):
            timing_cache = config.create_timing_cache(b"")
            config.set_timing_cache(timing_cache, False)

    plan = builder.build_serialized_network(network, config)
    if monitor.interrupted:
        raise KeyboardInterrupt
    if plan is None:
        raise failure(trt, "build an engine")
    if timed:
        timings.write(bytes(config.get_timing_cache().serialize()))
    return bytes(plan)


def _monitor(trt: Any, report: Callable[[str], None]) -> Any:
    class Monitor(trt.IProgressMonitor):
        def __init__(self) -> None:
            trt.IProgressMonitor.__init__(self)
            self.steps: dict[str, int] = {}
            self.reported = time.monotonic()
            self.interrupted = False

        def phase_start(self, phase: str, parent: str | None, steps: int) -> None:
            self.steps[phase] = steps

        def step_complete(self, phase: str, step: int) -> bool:
            try:
                if time.monotonic() - self.reported > 5:
                    self.reported = time.monotonic()
                    report(f"{phase}: {step + 1} of {self.steps.get(phase, '?')}")
            except KeyboardInterrupt:  # It can't pass through TensorRT, but False stops the build.
                self.interrupted = True
            return not self.interrupted

        def phase_finish(self, phase: str) -> None:
            self.steps.pop(phase, None)

    return Monitor()
