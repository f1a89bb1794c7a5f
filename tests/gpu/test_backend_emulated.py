"""The GPU back end's buffers, streams and graphs on the emulator, which puts off a stream's work
until something waits for it. PyTorch on the CPU stands where TensorRT would."""

import ctypes
import math
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support.builds import emulated_native
from support.engines import grader_on
from support.pictures import picture
from support.rows import assert_same_grades

import ordfast
from ordfast.engine import cuda, probe
from ordfast.engine.encoders.cuda import GpuEncoder

PIXELS = np.stack([picture(seed, (48, 48)) for seed in range(11)])


def view(buffer, kind, shape):
    return np.ctypeslib.as_array((kind * math.prod(shape)).from_address(buffer.address)).reshape(
        shape
    )


class HostEncoder(GpuEncoder):
    name, gain = "host", 1

    def __init__(self, site):
        super().__init__(site)
        self.graph = ordfast.nn.load(site.request.folder.path).encoder

    def bind(self, batch):
        site, shape = self.site, self.site.memory_shape

        @ctypes.CFUNCTYPE(None)
        def run():
            pixels = torch.tensor(view(site.pixels, ctypes.c_uint8, (batch, 48, 48, 3)))
            memory = self.graph(pixels).detach() * self.gain
            view(site.memory, ctypes.c_float, (batch, *shape))[:] = memory.numpy()

        enqueue = ctypes.CDLL(emulated_native().__file__).emulator_enqueue

        def submit():
            assert enqueue(ctypes.c_void_p(site.stream.handle), run) == 0

        return submit

    def capture(self, enqueue):
        graph = self.site.runtime.Graph(self.site.stream, enqueue)
        return lambda owner=enqueue: graph.launch()


class Rig:
    def __init__(self, model, precision="fp32", device=0, encoder=HostEncoder, batch=4):
        def engine(request):
            made = cuda.fit_in_memory(request, device, precision, encoder, emulated_native())
            probe.check(made, request.folder)
            return made

        self.said = []
        self.grader = grader_on(engine, model, threads=2, batch_size=batch, report=self.said.append)
        self.engine = self.grader.engine

    def predict(self, images):
        return self.grader.predict(images, preprocessed=True)


@pytest.fixture(scope="module")
def rig(model):
    return Rig(model, device=1)


@pytest.fixture(scope="module")
def want(grader):
    return grader.predict(PIXELS, preprocessed=True)


def test_threads_share_the_two_slots_of_cuda_1(rig, want):
    assert rig.engine.describe().startswith("cuda:1 (Emulator, batches of 4 in CUDA graphs)")
    with ThreadPoolExecutor(3) as pool:
        for first, rows in enumerate(pool.map(rig.predict, (PIXELS[n:] for n in range(4)))):
            assert_same_grades(rows, want[first:], 1e-4)


def test_fp16_without_graphs_where_capture_fails(model, want, monkeypatch):
    monkeypatch.setenv("EMULATOR_NO_CAPTURE", "1")
    rig = Rig(model, "fp16", batch=3)
    assert "without CUDA graphs" in rig.engine.describe()
    assert_same_grades(rig.predict(PIXELS), want, probe.TOLERANCES["fp16"].probabilities)


def test_a_head_with_no_decoder(corn_model):
    want = ordfast.predict(PIXELS, corn_model, device="cpu", precision="fp32", preprocessed=True)
    assert_same_grades(Rig(corn_model).predict(PIXELS), want, 1e-4)


def test_running_out_of_memory_halves_the_batch_and_then_fails(model, want, monkeypatch):
    monkeypatch.setenv("EMULATOR_LARGEST", str(3 * PIXELS[0].nbytes))
    rig = Rig(model, batch=8)
    assert (rig.engine.batch_size, rig.said[-1]) == (2, "Out of GPU memory: trying batches of 2")
    assert_same_grades(rig.predict(PIXELS[:5]), want[:5], 1e-4)
    monkeypatch.setenv("EMULATOR_LARGEST", "100")
    with pytest.raises(ordfast.BackendError, match=r"cuda:0: .*out of memory"):
        Rig(model)


@pytest.mark.parametrize("gain", [1.01, math.nan])
def test_the_probe_refuses_a_wrong_encoder(model, gain):
    with pytest.raises(probe.ProbeError, match="the memory is off"):
        Rig(model, encoder=type("Wrong", (HostEncoder,), {"gain": gain}), batch=1)


def test_a_nan_after_the_probe_is_an_error_and_no_grade(model):
    encoder = type("Failing", (HostEncoder,), {})
    rig = Rig(model, encoder=encoder, batch=1)
    encoder.gain = math.nan
    with pytest.raises(ordfast.BackendError, match="gave NaN"):
        rig.predict(PIXELS[0])


class DeviceArray(SimpleNamespace):
    """Pixels that a copy on their own stream has yet to deliver."""

    def __init__(self, device):
        runtime = emulated_native().cuda
        self.buffer, self.stream = runtime.Buffer(device, PIXELS.nbytes), runtime.Stream(device)
        self.stream.copy(self.buffer.address, PIXELS.ctypes.data, PIXELS.nbytes)
        self.shape, self.dtype = PIXELS.shape, PIXELS.dtype
        data = (self.buffer.address, False)
        self.__cuda_array_interface__ = {"data": data, "stream": self.stream.handle}

    def __getitem__(self, index):
        return PIXELS[index]


def test_a_device_array_is_read_in_place_after_its_streams_work(rig, want, grader):
    assert_same_grades(rig.predict(DeviceArray(1)), want, 1e-4)
    with pytest.raises(ordfast.InputError, match="on cuda:0, and the grader on cuda:1"):
        rig.predict(DeviceArray(0))
    with pytest.raises(ordfast.InputError, match="needs preprocessed=True"):
        grader.predict(DeviceArray(0))
    with pytest.raises(ordfast.InputError, match="this one is on the CPU"):
        grader.predict(DeviceArray(0), preprocessed=True)
