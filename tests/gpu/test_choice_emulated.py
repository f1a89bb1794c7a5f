"""From `ordfast.load` to rows, on the emulator's two GPUs and a stand-in for TensorRT's runtime."""

import sys

import numpy as np
import pytest
from support.builds import ROOT
from support.cuda import DeviceArray
from support.emulated_tensorrt import use_emulator
from support.models import write_siblings
from support.pictures import picture
from support.rows import assert_same_grades

import ordfast
from ordfast.engine.probe import TOLERANCES

PIXELS = np.stack([picture(seed, (48, 48)) for seed in range(6)])


@pytest.fixture
def trt(monkeypatch, tmp_path):
    monkeypatch.setenv("ORDFAST_CACHE_DIR", str(tmp_path / "cache"))
    return use_emulator(monkeypatch)


@pytest.fixture
def driver(monkeypatch, tmp_path):
    (tmp_path / "nvidia-smi").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")


def test_auto_takes_the_first_gpu_and_cuda_takes_them_all(trt, model, grader):
    want = grader.predict(PIXELS, preprocessed=True)
    for device, used in (("auto", "cuda:0"), ("cuda", "cuda")):
        with ordfast.load(model, device=device, batch_size=2) as loaded:
            assert (loaded.device, loaded.backend, loaded.precision) == (used, "tensorrt", "fp16")
            assert ("cuda:1" in loaded.description) == (device == "cuda")
            got = loaded.predict(PIXELS, preprocessed=True)
        assert_same_grades(got, want, TOLERANCES["fp16"].probabilities)


def test_rtx_compiles_its_kernels_before_a_capture_and_keeps_them(trt, model):
    for stored in (None, b"kernels"):
        ordfast.load(model, device="cuda:0", batch_size=2).close()
        one, two = (context.settings for context in trt.engines[-1].contexts)
        assert one is two and one.cache.loaded == stored
        assert one.dynamic_shapes_kernel_specialization_strategy.name == "EAGER"
        assert one.allocation.name == "USER_MANAGED"


def test_a_lone_image_has_a_profile_of_its_own(trt, model):
    ordfast.load(model, device="cuda:0", batch_size=4).close()
    used = [(one.shapes["pixels"][0], one.profile) for one in trt.engines[-1].contexts]
    assert used == [(1, 0), (2, 1), (4, 1)]


@pytest.mark.parametrize(("device", "head"), [("cuda", "ord2seq"), ("cuda:1", "corn")])
def test_oblong_models_share_one_run_of_their_encoder(trt, tmp_path, device, head):
    models = write_siblings(tmp_path, head=head, size=(32, 64))
    images = [picture(seed, (90, 50)) for seed in range(2)]
    with ordfast.MultiGrader(models, device=device, precision="fp32", batch_size=2) as grader:
        assert "2 models, with 1 encoder" in grader.description
        for image in images:
            before = sum(engine.runs for engine in trt.engines)
            [row] = grader.predict([image])
            assert sum(engine.runs for engine in trt.engines) == before + 1
            for model in models:
                want = ordfast.predict([image], model, device="cpu", precision="fp32")
                assert_same_grades([row[model.name]], want, 1e-4)


def test_a_cascade_takes_a_cuda_array(trt):
    cascade = ROOT / "tests/promises/stored/2/cascade"
    with ordfast.load(cascade, device="cuda", precision="fp32", batch_size=2) as grader:
        pixels = np.stack([grader.preprocess(picture(seed)) for seed in range(5)])
        want = grader.predict(pixels, preprocessed=True)
        assert_same_grades(grader.predict(DeviceArray(1, pixels), preprocessed=True), want, 1e-6)


def test_a_driver_too_old_for_our_build_gives_the_cpu_and_the_cure(trt, driver, model, monkeypatch):
    monkeypatch.setenv("EMULATOR_DRIVER", "12040")
    with ordfast.load(model) as loaded:
        assert loaded.device == "cpu"
        assert "supports CUDA 12, and ordfast was built with CUDA 13: update" in loaded.description


def test_a_driver_too_old_for_tensorrt_gives_the_cpu_and_the_cure(trt, model, monkeypatch):
    def refuse(logger):
        raise TypeError("pybind11::init(): factory function returned nullptr")

    monkeypatch.setattr(trt, "Runtime", refuse)
    monkeypatch.setattr(sys.modules["torch"].cuda, "is_available", lambda: False)
    with ordfast.load(model) as loaded:
        assert loaded.device == "cpu"
        assert "needs driver 580: update the driver" in loaded.description
    with pytest.raises(ordfast.BackendError, match="tensorrt-rtx-cu12"):
        ordfast.load(model, backend="tensorrt")


def test_a_build_without_cuda_says_so_only_where_there_is_a_driver(model, monkeypatch, request):
    monkeypatch.setattr(ordfast._native, "cuda_targets", None)
    monkeypatch.setattr(ordfast._native, "no_cuda_because", "of this: do that", raising=False)
    monkeypatch.setenv("PATH", "/nowhere")
    with ordfast.load(model) as loaded:
        assert "CUDA" not in loaded.description
    request.getfixturevalue("driver")
    with ordfast.load(model) as loaded:
        assert loaded.device == "cpu"
        assert loaded.description.endswith("built without CUDA, because of this: do that")
