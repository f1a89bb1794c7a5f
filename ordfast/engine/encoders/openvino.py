"""OpenVINO's encoder for any network, imported so that its telemetry never starts."""

from __future__ import annotations

import ctypes
import functools
import importlib
import itertools
import os
import queue
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal

import numpy as np

from ... import __version__, _native
from ...errors import BackendError, OrdfastError, one_line
from ...images import Pixels
from ...model.folder import ENCODER, INT8_GRAPH, INT8_WEIGHTS, SPEC, ModelFolder
from ...mutex import Mutex
from ..cache import CacheEntry
from ..prediction import Memory
from ..probe import ProbeError
from ..processor import float_type
from ..request import Request
from .base import Encoder
from .memory_node import Operation, find_memory
from .openvino_rewrites import rewrite

_CONVERTER = "openvino.tools.ovc"
_GROUP, _SMALL_SIDE, _BATCHES_BEFORE_GROUPING = 8, 96, 32
_import_lock = Mutex()


@contextmanager
def hidden(module: str) -> Iterator[None]:
    """Make the import of a module fail, unless the host program has imported it already."""
    absent = module not in sys.modules  # If it is hidden already, it stays so afterwards.
    sys.modules.setdefault(module, None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if absent:
            del sys.modules[module]


def import_openvino() -> Any:
    """Import OpenVINO without its model converter, whose import reports usage to a third party.

    OpenVINO treats that import as optional. The host program still gets the converter, the moment
    that it asks for it.
    """
    with _import_lock:
        if "openvino" in sys.modules:
            return importlib.import_module("openvino")
        try:
            with hidden(_CONVERTER):
                openvino = importlib.import_module("openvino")
        except ImportError as error:
            raise BackendError(f"OpenVINO can't be imported: {one_line(error)}") from error

        def attribute(name: str) -> Any:
            if name == "convert_model":
                return importlib.import_module(_CONVERTER).convert_model
            raise AttributeError(f"module 'openvino' has no attribute {name!r}")

        vars(openvino).setdefault("__getattr__", attribute)
        return openvino


def cpu_core() -> Any:
    """A `Core` with its CPU plugin loaded.

    The plugin gives the thread that loads it a stack for signals. If another thread then frees the
    plugin, that stack is unmapped but still in use, and the next Ctrl-C crashes the process. So
    the thread gets its own stack back.
    """
    core, libc = import_openvino().Core(), ctypes.CDLL(None)
    stack = ctypes.create_string_buffer(64)  # A stack_t.
    libc.sigaltstack(None, stack)
    core.get_versions("CPU")
    libc.sigaltstack(stack, None)
    return core


@functools.cache
def int8_weight_bits() -> Literal[7, 8]:
    """8, or 7 on a CPU without VNNI, where OpenVINO's sums of two large products saturate."""
    openvino = import_openvino()
    ops, ones = openvino.opset13, np.ones((16, 16, 1, 1), np.float32)

    def quantised(values: Any, low: float, levels: int) -> Any:
        return ops.fake_quantize(values, *np.array([low, 1, low, 1], np.float32), levels)

    given = ops.parameter([1, 16, 1, 1], np.float32)
    product = ops.convolution(
        quantised(given, 0, 256), quantised(ones, -1, 255), [1, 1], [0, 0], [0, 0], [1, 1]
    )
    compiled = cpu_core().compile_model(
        openvino.Model(product, [given]), "CPU", {"INFERENCE_NUM_THREADS": 1}
    )
    return 8 if compiled(ones[:1])[0].min() > 15 else 7


def _compile(request: Request, precision: str, streams: int, images: int) -> Any:
    """From the cache, if this machine has compiled it before."""
    openvino, folder = import_openvino(), request.folder
    core = cpu_core()
    settings = {
        "INFERENCE_PRECISION_HINT": "f32" if float_type(precision) == "fp32" else "bf16",
        "INFERENCE_NUM_THREADS": request.threads,
        "NUM_STREAMS": streams,
        "ENABLE_CPU_PINNING": False,  # Other processes may share these cores.
        "ENABLE_HYPER_THREADING": streams > 1,
    }
    machine = (
        [
            core.get_property("CPU", key)
            for key in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
        ],
        _native.instruction_sets(),
        os.environ.get("ONEDNN_MAX_CPU_ISA"),
    )
    versions = __version__, openvino.__version__
    entry = CacheEntry("openvino", versions, machine, folder.model_id, precision, images, settings)
    if stored := entry.read():
        for name in _graph_files(precision):  # A damaged model is refused, with or without a cache.
            folder.read(name)
        with suppress(RuntimeError):
            return core.import_model(stored, "CPU", settings)
    model = read_graph(folder, precision, images)
    rewrite(openvino, model, precision)
    try:
        compiled = core.compile_model(model, "CPU", settings)
    except RuntimeError as error:
        raise BackendError(f"OpenVINO can't compile the encoder: {_cause(error)}") from error
    with suppress(RuntimeError):
        entry.write(compiled.export_model().getbuffer())
    return compiled


def _graph_files(precision: str) -> tuple[str, ...]:
    return (INT8_GRAPH, INT8_WEIGHTS) if precision == "int8" else (ENCODER,)


class _Compiled:
    """The graph for a fixed number of images, with a request for each of its streams."""

    def __init__(self, request: Request, precision: str, streams: int, images: int = 1) -> None:
        compiled = _compile(request, precision, streams, images)
        self._images, self._shape = images, request.folder.memory_shape
        self._idle: queue.SimpleQueue[tuple[Any, Pixels, Memory]] = queue.SimpleQueue()
        for _ in range(streams):
            one = compiled.create_infer_request()
            self._idle.put((one, one.get_input_tensor().data, one.get_output_tensor().data))

    def encode(self, pixels: Pixels) -> Memory:
        memory = np.empty((len(pixels), *self._shape), np.float32)
        request, given, taken = self._idle.get()
        try:
            for first in range(0, len(pixels), self._images):
                given[:] = pixels[first : first + self._images]
                request.start_async()
                request.wait()
                memory[first : first + self._images] = taken
        except RuntimeError as error:
            raise BackendError(f"OpenVINO failed: {_cause(error)}") from error
        finally:
            self._idle.put((request, given, taken))
        return memory


class OpenVinoEncoder(Encoder):
    """One stream of one thread for each worker, and one of all threads for a lone image.

    Images go through one at a time, so no result can depend on its batch. For small images the
    calls cost more than the arithmetic, so a long job also gets a graph for a group of them, if
    that gives the same bits.
    """

    name = "openvino"

    def __init__(self, request: Request, precision: str) -> None:
        self.precision, self.lone_threads = precision, request.lone_threads
        self._request, folder = request, request.folder
        if precision == "int8" and (folder.spec.int8_weight_bits or 8) > int8_weight_bits():
            raise ProbeError(
                f"the int8 encoder of {folder.name} would overflow on this CPU, which lacks VNNI: "
                "quantise the model again here"
            )
        self._shared = _Compiled(request, precision, request.threads)
        self._lone = _Compiled(request, precision, 1) if self.lone_threads > 1 else self._shared
        self._grouped: _Compiled | None = None
        self._full_batches = itertools.count(1)

    def encode(self, pixels: Pixels, threads: int = 1) -> Memory:
        if threads > 1:
            return self._lone.encode(pixels)
        if len(pixels) % _GROUP:
            return self._shared.encode(pixels)
        if self._grouped:
            return self._grouped.encode(pixels)
        memory = self._shared.encode(pixels)
        if (
            next(self._full_batches) == _BATCHES_BEFORE_GROUPING
            and max(pixels.shape[1:3]) <= _SMALL_SIDE
        ):
            self._try_grouping(pixels, memory)
        return memory

    def _try_grouping(self, pixels: Pixels, memory: Memory) -> None:
        request = self._request
        probe = np.resize(request.folder.probe["pixels"], (_GROUP, *pixels.shape[1:]))
        with suppress(OrdfastError):  # An int8 graph may be fixed to one image.
            grouped = _Compiled(request, self.precision, request.threads, _GROUP)
            same = np.array_equal(grouped.encode(probe), self._shared.encode(probe))
            if same and np.array_equal(grouped.encode(pixels), memory):
                self._grouped = grouped


def read_graph(folder: ModelFolder, precision: str, images: int = 1) -> Any:
    """The encoder, from the pixels of that many images to their memory."""
    openvino = import_openvino()
    files = _graph_files(precision)
    try:
        model = openvino.Core().read_model(*map(folder.read, files))
        model.reshape([images, *folder.spec.preprocessing.shape])
    except RuntimeError as error:
        raise folder.error(files[0], f"can't be loaded: {_cause(error)}") from error
    if not folder.spec.decoder and model.output(0).partial_shape.rank == 2:  # It gives logits.
        model = _without_head(openvino, model, folder)
    shapes = [output.partial_shape for output in model.outputs]
    if shapes != [openvino.PartialShape([images, *folder.memory_shape])]:
        raise folder.error(files[0], f"doesn't give the memory that {SPEC} describes")
    return model


def _without_head(openvino: Any, model: Any, folder: ModelFolder) -> Any:
    def step(node: Any) -> Operation[Any]:
        kind, outputs = node.get_type_name(), node.outputs()
        if kind == "MVN":  # A layer norm is read as that, its scale and its shift.
            norm = _after(_after(node.output(0), "Multiply"), "Add")
            return Operation("LayerNormalization", node.input_values(), [norm, *outputs])
        return Operation("Shape" if kind == "ShapeOf" else kind, node.input_values(), outputs)

    pixels = model.get_parameters()[0]
    memory = find_memory(map(step, model.get_ordered_ops()), pixels.output(0), folder)
    return openvino.Model([memory], [pixels])


def _after(tensor: Any, kind: str) -> Any:
    users = [given.get_node() for given in tensor.get_target_inputs()]
    return users[0].output(0) if [user.get_type_name() for user in users] == [kind] else tensor


def _cause(error: RuntimeError) -> str:
    """OpenVINO's messages start with a trail of its own source files."""
    lines = [line for line in str(error).splitlines() if line.strip() and ".cpp:" not in line]
    return one_line(RuntimeError(" ".join(lines)))
