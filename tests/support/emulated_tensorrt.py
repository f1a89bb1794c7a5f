"""TensorRT-RTX's running half on the emulator. Its engine is the ONNX graph, in ONNX Runtime.

It shows what we ask of TensorRT, and in what order, but nothing of TensorRT's own behaviour.
"""

import ctypes
from functools import partial
from types import SimpleNamespace

import onnx
import pytest

from ordfast.engine import choice, cuda, gpu
from ordfast.engine.encoders import tensorrt, tensorrt_build

from .builds import emulated_native
from .cuda import on_stream, view
from .halves import rounded


def use_emulator(monkeypatch):
    """`ordfast.load` then finds two GPUs, and TensorRT. Gives that stand-in for the module."""
    trt = Module(pytest.importorskip("tensorrt_rtx"))
    monkeypatch.setattr(gpu, "_native", emulated_native())
    monkeypatch.setattr(choice, "fit_in_memory", partial(cuda.fit_in_memory, native=gpu._native))
    monkeypatch.setattr(tensorrt, "import_tensorrt", lambda: trt)
    monkeypatch.setattr(tensorrt_build, "build_engine", lambda trt, graph, *rest: graph)
    return trt


class Module:
    def __init__(self, real):
        self.real, self.engines = real, []

    def __getattr__(self, name):
        return getattr(self.real, name)

    def Runtime(self, logger):
        def deserialize(plan):
            self.engines.append(Engine(plan))
            return self.engines[-1]

        return SimpleNamespace(deserialize_cuda_engine=deserialize)


class Settings:
    """The runtime configuration, and its cache of kernels too."""

    loaded = None

    def set_execution_context_allocation_strategy(self, strategy):
        self.allocation = strategy

    def create_runtime_cache(self):
        return self

    def set_runtime_cache(self, cache):
        self.cache = cache

    def deserialize(self, stored):
        self.loaded = stored

    def serialize(self):
        return b"kernels"


class Engine:
    device_memory_size_v2 = 64
    create_runtime_config = Settings
    runs = 0

    def __init__(self, plan):
        self.graph, self.run, self.contexts = onnx.load_from_string(plan).graph, rounded(plan), []

    def create_execution_context(self, settings):
        self.contexts.append(Context(self, settings))
        return self.contexts[-1]


class Context:
    def __init__(self, engine, settings):
        self.settings, self.shapes, self.addresses = settings, {}, {}
        self.one_memory = [d.dim_value for d in engine.graph.output[0].type.tensor_type.shape.dim][
            1:
        ]

        @ctypes.CFUNCTYPE(None)
        def run():
            pixels = view(self.addresses["pixels"], ctypes.c_uint8, self.shapes["pixels"])
            memory = view(self.addresses["memory"], ctypes.c_float, self.get_tensor_shape("memory"))
            memory[:] = engine.run(pixels)
            engine.runs += 1

        self.run = run

    def set_device_memory(self, address, size):
        assert size >= Engine.device_memory_size_v2

    def set_optimization_profile_async(self, profile, stream):
        self.profile = profile
        return not self.shapes

    def set_input_shape(self, name, shape):
        self.shapes[name] = shape
        return True

    def get_tensor_shape(self, name):
        return (self.shapes["pixels"][0], *self.one_memory)

    def set_tensor_address(self, name, address):
        self.addresses[name] = address
        return True

    def is_stream_capturable(self, stream):
        return True

    def execute_async_v3(self, stream):
        on_stream(stream, self.run)
        return True
