"""The CPU's encoder: OpenVINO, imported so that its telemetry never starts."""

from __future__ import annotations

import functools
import importlib
import queue
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...errors import BackendError, one_line
from ...images import Pixels
from ...model.folder import ENCODER, INT8_GRAPH, INT8_WEIGHTS, SPEC
from ..base import Memory, Request
from ..cpu import CpuBackend
from ..probe import ProbeError
from .openvino_rewrites import rewrite

_CONVERTER = "openvino.tools.ovc"
_import_lock = threading.Lock()


@contextmanager
def hidden(module: str) -> Iterator[None]:
    """Make the import of a module fail, unless the host program has imported it already."""
    absent = sys.modules.setdefault(module, None) is None  # type: ignore[arg-type]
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


@functools.cache
def int8_weight_bits() -> int:
    """8, or 7 on a CPU without VNNI, where OpenVINO's sums of two large products saturate."""
    openvino = import_openvino()
    ops, ones = openvino.opset13, np.ones((16, 16, 1, 1), np.float32)

    def quantised(values: Any, low: float, levels: int) -> Any:
        return ops.fake_quantize(values, *np.array([low, 1, low, 1], np.float32), levels)

    given = ops.parameter([1, 16, 1, 1], np.float32)
    product = ops.convolution(
        quantised(given, 0, 256), quantised(ones, -1, 255), [1, 1], [0, 0], [0, 0], [1, 1]
    )
    compiled = openvino.Core().compile_model(
        openvino.Model(product, [given]), "CPU", {"INFERENCE_NUM_THREADS": 1}
    )
    return 8 if compiled(ones[:1])[0].min() > 15 else 7


class OpenVinoBackend(CpuBackend):
    """One stream of one thread for each worker, and one of all threads for a lone image.

    The graph is compiled for one image, so no result can depend on its batch.
    """

    name = "openvino"

    def __init__(self, request: Request, precision: str) -> None:
        super().__init__(request, precision)
        openvino, folder, threads = import_openvino(), request.folder, request.threads
        size = folder.spec.preprocessing.size
        self._shape = folder.spec.output_shape
        if precision == "int8" and (folder.spec.int8_weight_bits or 8) > int8_weight_bits():
            raise ProbeError(
                f"the int8 encoder of {folder.name} would overflow on this CPU, which lacks VNNI: "
                "quantise the model again here"
            )
        core = openvino.Core()
        files = (INT8_GRAPH, INT8_WEIGHTS) if precision == "int8" else (ENCODER,)
        try:
            model = core.read_model(*map(folder.read, files))
            model.reshape([1, size, size, 3])
        except RuntimeError as error:
            raise folder.error(files[0], f"can't be loaded: {_cause(error)}") from error
        if len(model.outputs) != 1 or model.output().partial_shape != openvino.PartialShape(
            [1, *self._shape]
        ):
            raise folder.error(
                files[0], f"doesn't give the {folder.spec.output_name} that {SPEC} describes"
            )
        rewrite(openvino, model, precision)

        def compile_for(streams: int) -> queue.SimpleQueue[Any]:
            settings = {
                "INFERENCE_PRECISION_HINT": "f32" if self._float == "fp32" else "bf16",
                "INFERENCE_NUM_THREADS": threads,
                "NUM_STREAMS": streams,
                "ENABLE_CPU_PINNING": False,  # Other processes may share these cores.
                "ENABLE_HYPER_THREADING": streams > 1,
            }
            try:
                compiled = core.compile_model(model, "CPU", settings)
            except RuntimeError as error:
                raise BackendError(
                    f"OpenVINO can't compile the encoder: {_cause(error)}"
                ) from error
            requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
            for _ in range(streams):
                requests.put(compiled.create_infer_request())
            return requests

        self._narrow = compile_for(threads)
        self.has_wide_encoder = request.lone_images and threads > 1
        self._wide = compile_for(1) if self.has_wide_encoder else self._narrow

    def encode(self, pixels: Sequence[Pixels], spread: bool = False) -> Memory:
        memory = np.empty((len(pixels), *self._shape), np.float32)
        requests = self._wide if spread else self._narrow
        request = requests.get()
        try:
            given, taken = request.get_input_tensor().data, request.get_output_tensor().data
            for index, image in enumerate(pixels):
                given[0] = image
                request.start_async()
                request.wait()
                memory[index] = taken[0]
        except RuntimeError as error:
            raise BackendError(f"OpenVINO failed: {_cause(error)}") from error
        finally:
            requests.put(request)
        return memory


def _cause(error: RuntimeError) -> str:
    """OpenVINO's messages start with a trail of its own source files."""
    lines = [line for line in str(error).splitlines() if line.strip() and ".cpp:" not in line]
    return one_line(RuntimeError(" ".join(lines)))
