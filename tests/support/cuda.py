"""Calling the decode kernel on NumPy arrays, on a GPU or in the emulator."""

import ctypes
import math
from functools import partial

import numpy as np

from ordfast.engine.heads.records import record_size

from .builds import emulated_native


def view(address, kind, shape):
    """The emulator's device memory, which is the host's."""
    return np.ctypeslib.as_array((kind * math.prod(shape)).from_address(address)).reshape(shape)


def on_stream(handle, callback):
    """Puts a ctypes callback on one of the emulator's streams, as a kernel would be."""
    enqueue = ctypes.CDLL(emulated_native().__file__).emulator_enqueue
    assert enqueue(ctypes.c_void_p(handle), callback) == 0


class DeviceArray:
    """Pixels on an emulated GPU, which a copy on their own stream has yet to deliver."""

    def __init__(self, device, pixels):
        runtime = emulated_native().cuda
        self.buffer, self.stream = runtime.Buffer(device, pixels.nbytes), runtime.Stream(device)
        self.stream.copy(self.buffer.address, pixels.ctypes.data, pixels.nbytes)
        self.pixels, self.shape, self.dtype = pixels, pixels.shape, pixels.dtype
        data = (self.buffer.address, False)
        self.__cuda_array_interface__ = {"data": data, "stream": self.stream.handle}

    def __getitem__(self, index):
        return self.pixels[index]


def decode(native, reference, precision, greedy, memory=None, device=0, in_a_graph=False):
    """The records. The pooled memory is checked here, since it has one right value."""
    cuda, memory = native.cuda, np.ascontiguousarray(reference.memory if memory is None else memory)
    decoder = cuda.Decoder(reference.weights(native), device=device, fp16=precision == "fp16")
    records = np.empty((len(memory), record_size(reference.tree)), np.float32)
    pooled = np.empty_like(memory[:, 0])
    stream, means = cuda.Stream(device), cuda.Buffer(device, pooled.nbytes)
    given, taken = cuda.Buffer(device, memory.nbytes), cuda.Buffer(device, records.nbytes)
    workspace = cuda.Buffer(device, decoder.workspace_bytes(*memory.shape[:2], greedy))
    stream.copy(given.address, memory.ctypes.data, memory.nbytes)
    launch = partial(
        decoder.decode,
        given.address,
        *memory.shape,
        greedy=greedy,
        workspace=workspace.address,
        workspace_size=workspace.size,
        records=taken.address,
        pooled=means.address,
        stream=stream.handle,
    )
    if in_a_graph:
        launch = cuda.Graph(stream, launch).launch
    launch()
    stream.copy(records.ctypes.data, taken.address, records.nbytes)
    stream.copy(pooled.ctypes.data, means.address, pooled.nbytes)
    stream.synchronize()
    np.testing.assert_allclose(pooled, memory.mean(1, dtype=float), 1e-5, 1e-5)
    return records
