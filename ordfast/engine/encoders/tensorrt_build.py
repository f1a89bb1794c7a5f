"""Building TensorRT engines from `encoder.onnx`, and keeping them. For 10.x, 11.x and RTX."""

from __future__ import annotations

import functools
import importlib
import platform
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, TypeVar

from ...errors import BackendError, one_line, require
from ...model.folder import ENCODER, INT8_TENSORRT, ModelFolder
from ..cache import CacheEntry
from .memory_node import onnx_to_memory

Loaded = TypeVar("Loaded")

_OLDEST = (10, 3)
_RECIPE = 4  # Raise it when a change here or in a rewrite of the graph makes cached engines stale.


class Target(NamedTuple):
    """The GPU that an engine is for."""

    name: str
    capability: int  # Such as 75 for sm_75.
    multiprocessors: int

    @staticmethod
    def of(runtime: Any, device: int) -> Target:
        gpu = runtime.device_info(device)
        return Target(gpu.name, 10 * gpu.major + gpu.minor, gpu.multiprocessors)

    def __str__(self) -> str:
        return f"{self.name} (sm_{self.capability}, {self.multiprocessors} multiprocessors)"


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


def is_rtx(trt: Any) -> bool:
    return trt.__name__ == "tensorrt_rtx"


def start(trt: Any, kind: Callable[[Any], Any]) -> Any:
    """A `Runtime` or a `Builder`. Where CUDA won't start, the bindings raise TypeError."""
    try:
        return kind(logger(trt))
    except TypeError as error:
        package = trt.__name__.replace("_", "-")
        raise BackendError(
            f"{one_line(failure(trt, 'start'))} (its build for CUDA 13 needs driver 580: update "
            f"the driver, or replace the {package} packages with {package}-cu12)"
        ) from error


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
    gpu: Target,
    deserialise: Callable[[bytes], Loaded | None],
    report: Callable[[str], None],
) -> Loaded:
    """The cached engine, built first if it is missing, damaged, or one that won't deserialise."""
    machine = (trt.__name__, trt.__version__, platform.system(), platform.machine(), gpu)
    files = [ENCODER, INT8_TENSORRT] if precision == "int8" else [ENCODER]
    model = ([folder.spec.checksums[name] for name in files], precision, careful, batch_size)
    entry = CacheEntry("engine", _RECIPE, machine, model)
    graph = folder.read(ENCODER)  # A damaged folder is refused even when its engine is cached.
    with entry.locked():
        plan = entry.read()
        engine = deserialise(plan) if plan else None
        if engine is None:
            report(
                f"Building a TensorRT engine for {gpu}; later runs find it in {entry.path.parent}"
            )
            graph = in_precision(onnx_to_memory(graph, folder), folder, precision, careful)
            plan = build_engine(trt, graph, batch_size, gpu, report)
            engine = deserialise(plan)
            if engine is None:
                raise failure(trt, "load the engine that it built")
            entry.write(plan)
    return engine


def in_precision(graph: bytes, folder: ModelFolder, precision: str, careful: bool) -> bytes:
    """In int8, what isn't quantised is fp16."""
    if precision == "fp32":
        return graph
    require("onnx", "cuda", f"TensorRT in {precision}")
    from .half import to_fp16
    from .qdq import PEAKS, to_int8

    graph = to_fp16(graph, careful=careful)
    if precision == "fp16":
        return graph
    stored = folder.tensors(INT8_TENSORRT).items()
    peaks = {name.removeprefix(PEAKS): values for name, values in stored if name.startswith(PEAKS)}
    try:
        return to_int8(graph, peaks)
    except ValueError as error:
        raise folder.error(INT8_TENSORRT, f"doesn't fit {ENCODER}: {one_line(error)}") from error


def profiles(batch_size: int) -> list[int]:
    """The batches that an engine is tuned for. A lone image wants other kernels than a full one."""
    return sorted({1, batch_size})


def build_engine(
    trt: Any, graph: bytes, batch_size: int, gpu: Target, report: Callable[[str], None]
) -> bytes:
    builder = start(trt, trt.Builder)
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
    for most in profiles(batch_size):
        profile = builder.create_optimization_profile()
        profile.set_shape(pixels.name, (1, *image), (most, *image), (most, *image))
        config.add_optimization_profile(profile)
    timings = CacheEntry("timings", trt.__version__, platform.machine(), gpu)
    if is_rtx(trt):  # It times no kernels when it builds.
        config.set_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)  # Or no graph could capture it.
        config.num_compute_capabilities = 1  # By default it builds for all but Turing.
        capability = getattr(trt.ComputeCapability, f"SM{gpu.capability}", None)
        config.set_compute_capability(capability or trt.ComputeCapability.CURRENT, 0)
    else:
        timing_cache = config.create_timing_cache(timings.read() or b"")
        if timing_cache is None or not config.set_timing_cache(timing_cache, False):
            timing_cache = config.create_timing_cache(b"")
            config.set_timing_cache(timing_cache, False)

    with _holding_interrupts() as interrupts:
        monitor = _monitor(trt, report, interrupts)  # TensorRT doesn't keep it alive.
        config.progress_monitor = monitor
        plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise failure(trt, "build an engine")
    if not is_rtx(trt):
        timings.write(bytes(config.get_timing_cache().serialize()))
    return bytes(plan)


@contextmanager
def _holding_interrupts() -> Iterator[list[BaseException]]:
    """Python runs a signal's handler in whichever callback comes next, and TensorRT drops what a
    callback raises. So what the handlers raise is listed, and raised after the block."""
    raised: list[BaseException] = []

    def hold(handler: Callable[..., Any], *given: Any) -> None:
        try:
            handler(*given)
        except BaseException as interrupt:
            raised.append(interrupt)

    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            handler = signal.getsignal(number)
            if callable(handler) and threading.current_thread() is threading.main_thread():
                signal.signal(number, functools.partial(hold, handler))
                stack.callback(signal.signal, number, handler)
        yield raised
    if raised:
        raise raised[0]


def _monitor(trt: Any, report: Callable[[str], None], interrupts: list[BaseException]) -> Any:
    class Monitor(trt.IProgressMonitor):
        def __init__(self) -> None:
            trt.IProgressMonitor.__init__(self)
            self.steps: dict[str, int] = {}
            self.reported = time.monotonic()

        def phase_start(self, phase: str, parent: str | None, steps: int) -> None:
            self.steps[phase] = steps

        def step_complete(self, phase: str, step: int) -> bool:
            if time.monotonic() - self.reported > 5:
                self.reported = time.monotonic()
                report(f"{phase}: {step + 1} of {self.steps.get(phase, '?')}")
            return not interrupts  # False stops the build.

        def phase_finish(self, phase: str) -> None:
            self.steps.pop(phase, None)

    return Monitor()
