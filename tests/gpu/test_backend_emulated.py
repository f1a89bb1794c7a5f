"""The GPU back end's buffers, streams and graphs on the emulator, which puts off a stream's work
until something waits for it. PyTorch on the CPU stands where TensorRT would."""

import ctypes
import gc
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch
from support.builds import emulated_native
from support.cuda import DeviceArray, on_stream, view
from support.engines import grader_on
from support.pictures import picture
from support.rows import assert_same_grades

import ordfast
from ordfast.clock import Clock
from ordfast.engine import cuda, probe
from ordfast.engine.encoders.cuda import GpuEncoder
from ordfast.engine.prediction import Wanted
from ordfast.engine.several_gpus import on_each

PIXELS = np.stack([picture(seed, (48, 48)) for seed in range(11)])


class HostEncoder(GpuEncoder):
    name, gain = "host", 1

    def __init__(self, site):
        super().__init__(site)
        self.graph = ordfast.nn.load(site.request.folder.path).encoder

    def bind(self, batch):
        site, shape = self.site, self.site.memory_shape

        @ctypes.CFUNCTYPE(None)
        def run():
            pixels = torch.tensor(view(site.pixels.address, ctypes.c_uint8, (batch, 48, 48, 3)))
            memory = self.graph(pixels).detach() * self.gain
            view(site.memory.address, ctypes.c_float, (batch, *shape))[:] = memory.numpy()

        return lambda: on_stream(site.stream.handle, run)

    def capture(self, batch):
        return self.site.runtime.Graph(self.site.stream, self.enqueuer(batch)).launch


def emulated_engine(request, precision="fp32", devices=(0,), encoder=HostEncoder):
    def make(device):
        return cuda.fit_in_memory(request, device, precision, encoder, emulated_native())

    made = on_each(make, devices, request.folder)
    probe.check(made, request.folder)
    return made


class Rig:
    def __init__(self, model, precision="fp32", devices=(0,), encoder=HostEncoder, batch=4):
        engine = partial(emulated_engine, precision=precision, devices=devices, encoder=encoder)
        self.said = []
        self.grader = grader_on(engine, model, threads=2, batch_size=batch, report=self.said.append)
        self.engine = self.grader.engine

    def predict(self, images):
        return self.grader.predict(images, preprocessed=True)


@pytest.fixture(scope="module")
def rig(model):
    return Rig(model, devices=[1])


@pytest.fixture(scope="module")
def want(grader):
    return grader.predict(PIXELS, preprocessed=True)


def test_threads_share_the_slots_of_cuda_1(rig, want):
    assert rig.engine.describe().startswith("cuda:1 (Emulator, batches of 4 in CUDA graphs)")
    with ThreadPoolExecutor(3) as pool:
        for first, rows in enumerate(pool.map(rig.predict, (PIXELS[n:] for n in range(4)))):
            assert_same_grades(rows, want[first:], 1e-4)


def test_readers_write_into_the_pinned_memory_that_is_copied_up(rig, want, monkeypatch):
    given, run = [], rig.engine.run
    pinned = list(iter_lent(rig.engine))
    for pixels in pinned:
        rig.engine.take_back(pixels)
    monkeypatch.setattr(rig.engine, "run", lambda *all: given.append(all[0]) or run(*all))
    for _ in range(3):  # More batches than there are arrays, which must come back.
        assert_same_grades(rig.predict(PIXELS), want, 1e-4)
    assert len(given) > len(pinned)
    assert all(any(np.shares_memory(batch, own) for own in pinned) for batch in given)


def iter_lent(engine):
    while (pixels := engine.lend_pixels()) is not None:
        yield pixels


def test_three_batches_are_under_way_at_once_and_each_keeps_its_own(rig, want, monkeypatch):
    """All are on the GPU's streams before the first has run."""
    runtime = emulated_native().cuda
    launches = ctypes.CDLL(emulated_native().__file__).emulator_launches
    before, synchronize, decoded = launches(), runtime.Event.synchronize, []
    together = threading.Barrier(3, lambda: decoded.append(launches() - before), timeout=60)
    monkeypatch.setattr(runtime.Event, "synchronize", lambda e: (together.wait(), synchronize(e)))
    with ThreadPoolExecutor(3) as pool:
        parts = [slice(0, 4), slice(4, 7), slice(7, 11)]
        got = pool.map(lambda part: rig.engine.run(PIXELS[part], Wanted(), Clock()), parts)
        probabilities = np.concatenate([prediction.probabilities for prediction in got])
    assert decoded == [0] and launches() == before + 3
    np.testing.assert_allclose(probabilities, [row.probabilities for row in want], atol=1e-4)


def test_the_launch_gives_the_pooled_memory(rig, grader):
    np.testing.assert_allclose(rig.grader.embed(PIXELS), grader.embed(PIXELS), atol=1e-4)


def test_cuda_1_opens_no_context_on_gpu_0(model, monkeypatch):
    close_contexts = ctypes.CDLL(emulated_native().__file__).emulator_close_contexts
    gc.collect()
    close_contexts()
    monkeypatch.setattr("ordfast.grader.engine_for", partial(emulated_engine, devices=[1]))
    with ThreadPoolExecutor(1) as pool:  # A new thread starts on GPU 0.
        grader = pool.submit(ordfast.load, model, threads=2, batch_size=1).result()
    grader.predict(PIXELS[0], preprocessed=True)
    grader.close()
    held = [grader]
    del grader
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: (held.clear(), gc.collect())).result()
    assert close_contexts() == 0b10


def test_two_gpus_share_the_batches_and_each_reads_its_own_arrays(model, want, monkeypatch):
    rig, devices, run = Rig(model, devices=[0, 1], batch=2), [], cuda.CudaEngine.run_heads
    assert (rig.grader.device, rig.engine.accelerator_slots) == ("cuda", 6)
    both = threading.Event()

    def run_beside_the_other(engine, *given):
        devices.append(engine.device)
        if len(set(devices)) == 2:
            both.set()
        assert both.wait(60)
        return run(engine, *given)

    monkeypatch.setattr(cuda.CudaEngine, "run_heads", run_beside_the_other)
    assert_same_grades(rig.predict(PIXELS), want, 1e-4)
    assert devices[:2] in (["cuda:0", "cuda:1"], ["cuda:1", "cuda:0"])
    for device in (0, 1):
        assert_same_grades(rig.predict(DeviceArray(device, PIXELS)), want, 1e-4)


def test_a_second_gpu_that_fails_the_probe_is_left_out(model):
    class WrongOnTheSecond(HostEncoder):
        gain = property(lambda self: 1 + self.site.device)

    rig = Rig(model, devices=[0, 1], encoder=WrongOnTheSecond, batch=1)
    assert (rig.grader.device, rig.engine.accelerators) == ("cuda:0", 1)
    assert "left out: host in fp32 on cuda:1 fails the probe" in rig.grader.description


@pytest.mark.parametrize("size", [1, 2, 8])
def test_the_probe_refuses_a_graph_of_any_size_that_does_nothing(model, size):
    class OneIdleGraph(HostEncoder):
        def capture(self, batch):
            return (lambda: None) if batch == size else super().capture(batch)

    with pytest.raises(probe.ProbeError, match=f"in a batch of {size}, "):
        Rig(model, encoder=OneIdleGraph, batch=8)


def test_fp16_without_graphs_where_capture_fails(model, want):
    class Waiting(HostEncoder):
        def capture(self, batch):  # A capture forbids it.
            return self.site.runtime.Graph(self.site.stream, self.site.stream.synchronize).launch

    rig = Rig(model, "fp16", encoder=Waiting, batch=3)
    cause = "running on the GPU failed"
    assert f"without CUDA graphs, since {cause}" in rig.engine.describe()
    assert cause in rig.said[-1]
    assert_same_grades(rig.predict(PIXELS), want, probe.TOLERANCES["fp16"].probabilities)


def test_a_spoiled_capture_is_tried_again_and_no_garbage_is_collected_in_one(model):
    collecting = []

    class SpoiledOnce(HostEncoder):
        def capture(self, batch):
            collecting.append(gc.isenabled())
            if len(collecting) == 2:
                raise RuntimeError("another thread waited for the whole GPU")
            return super().capture(batch)

    assert " in CUDA graphs" in Rig(model, encoder=SpoiledOnce, batch=2).engine.describe()
    assert collecting == [False] * 4 and gc.isenabled()


def test_two_loads_take_turns_to_capture(model, monkeypatch):
    together, inside = threading.Barrier(2, timeout=60), []

    class Watched(HostEncoder):
        def graphs(self):
            together.wait()
            return super().graphs()

        def capture(self, batch):
            inside.append(self)
            time.sleep(0.05)
            return super().capture(batch)

    monkeypatch.setattr("ordfast.grader.engine_for", partial(emulated_engine, encoder=Watched))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: ordfast.load(model, threads=2, batch_size=2), range(2)))
    assert inside[0] is inside[1] and inside[2] is inside[3]


def test_a_head_with_no_decoder(corn_model):
    want = ordfast.predict(PIXELS, corn_model, device="cpu", precision="fp32", preprocessed=True)
    assert_same_grades(Rig(corn_model).predict(PIXELS), want, 1e-4)


def test_running_out_of_memory_halves_the_batch_and_then_fails(model, want, monkeypatch):
    monkeypatch.setenv("EMULATOR_LARGEST", str(7 * PIXELS[0].nbytes))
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


def test_a_device_array_is_read_in_place_after_its_streams_work(rig, want, grader):
    assert_same_grades(rig.predict(DeviceArray(1, PIXELS)), want, 1e-4)
    with pytest.raises(ordfast.InputError, match="on cuda:0, and the grader on cuda:1"):
        rig.predict(DeviceArray(0, PIXELS))
    with pytest.raises(ordfast.InputError, match="needs preprocessed=True"):
        grader.predict(DeviceArray(0, PIXELS))
    with pytest.raises(ordfast.InputError, match="this one is on the CPU"):
        grader.predict(DeviceArray(0, PIXELS), preprocessed=True)
