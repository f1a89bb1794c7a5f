"""For `gpu_check.py --emulate`: once this is imported, PyTorch's CPU stands in for its GPU.

Each call is checked against the real function's signature, and a graph replays the operations that
it recorded, on the same tensors. So it finds misspelt names and stale buffers, but not races.
"""

import ctypes
import inspect
import math
import os
import sys
import time
from contextlib import nullcontext
from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode
from torch.utils._pytree import tree_leaves

os.environ["EMULATOR_AT_ONCE"] = "1"
sys.modules.update(tensorrt=None, tensorrt_rtx=None)  # Their engines need a real GPU.
REAL_GRAPH = torch.cuda.CUDAGraph


class Event:
    def __init__(self, enable_timing=False):
        self.is_timed = enable_timing

    def record(self):
        self.time = time.perf_counter()

    def synchronize(self):
        pass

    def elapsed_time(self, end):
        assert self.is_timed and end.is_timed
        return 1000 * (end.time - self.time)


class Graph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **options or {})
        if isinstance(result, int | float):
            raise RuntimeError(f"{function} would wait for the GPU during a capture")
        self.calls.append((function, arguments, options or {}, result))
        return result

    def capture_begin(self, *given, **options):
        inspect.signature(REAL_GRAPH.capture_begin).bind(self, *given, **options)
        self.__enter__()

    def capture_end(self):
        self.__exit__(None, None, None)

    @torch.inference_mode()
    def replay(self):
        for function, arguments, options, result in self.calls:
            again = function(*arguments, **options)
            for kept, new in zip(tree_leaves(result), tree_leaves(again), strict=True):
                if kept is not None and kept.data_ptr() != new.data_ptr():
                    kept.copy_(new)


def stream(*given, **options):
    return SimpleNamespace(cuda_stream=0, wait_stream=lambda other: None, synchronize=lambda: None)


def checked(real, stand_in):
    signature = inspect.signature(real)

    def call(*given, **options):
        signature.bind(*given, **options)
        return stand_in(*given, **options)

    return call


def is_available():
    """Only to our code: PyTorch's exporter would go on to use the GPU."""
    return sys._getframe(1).f_globals["__name__"].startswith(("ordfast.engine", "bench"))


def on_the_cpu(value):
    is_gpu = isinstance(value, str | torch.device) and str(value).startswith("cuda")
    return "cpu" if is_gpu else value


def to(tensor, *given, real=torch.Tensor.to, **options):
    return real(tensor, *map(on_the_cpu, given), **{k: on_the_cpu(v) for k, v in options.items()})


def as_tensor(data, *given, real=torch.as_tensor, **options):
    if not isinstance(data, SimpleNamespace):
        return real(data, *given, **options)
    interface = data.__cuda_array_interface__
    dtype = {"|u1": torch.uint8, "<f4": torch.float32}[interface["typestr"]]
    size = math.prod(interface["shape"]) * dtype.itemsize
    raw = (ctypes.c_uint8 * size).from_address(interface["data"][0])
    return torch.frombuffer(raw, dtype=dtype).view(interface["shape"])


for name, stand_in in {
    "CUDAGraph": Graph,
    "Event": Event,
    "is_current_stream_capturing": lambda: isinstance(_get_current_dispatch_mode(), Graph),
    "graph": lambda graph, *given, **options: graph,
    "graph_pool_handle": lambda: None,
    "Stream": stream,
    "ExternalStream": stream,
    "current_stream": stream,
    "stream": lambda stream: nullcontext(),
    "synchronize": lambda device=None: None,
}.items():
    setattr(torch.cuda, name, checked(getattr(torch.cuda, name), stand_in))
torch._C._cuda_endAllocateToPool = lambda device, pool: None
torch.cuda.is_available, torch.Tensor.to, torch.as_tensor = is_available, to, as_tensor
