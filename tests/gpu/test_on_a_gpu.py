"""These need a GPU and PyTorch, and neither OpenVINO nor TensorRT."""

import importlib.util
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support.cuda import decode
from support.decoder_cases import CASES, PAPER, reference
from support.pictures import picture

import ordfast
from ordfast import _native
from ordfast.engine.probe import TOLERANCES

pytestmark = pytest.mark.gpu

PIXELS = np.stack([picture(seed, (48, 48)) for seed in range(75)])
HAS_TENSORRT = any(map(importlib.util.find_spec, ["tensorrt", "tensorrt_rtx"]))
without_tensorrt = pytest.mark.skipif(not HAS_TENSORRT, reason="TensorRT isn't installed")
each_backend = pytest.mark.parametrize(
    "backend", ["torch", pytest.param("tensorrt", marks=without_tensorrt)]
)


def assert_agrees(rows, folder, precision):
    with torch.no_grad():
        want = ordfast.nn.load(folder)(torch.from_numpy(PIXELS)).probabilities.numpy()
    error = np.abs([row.probabilities for row in rows] - want).max()
    assert error <= TOLERANCES[precision].probabilities


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("greedy", [False, True], ids=["all-nodes", "greedy"])
@pytest.mark.parametrize("case", [*CASES, PAPER], ids=str)
def test_the_kernel_agrees_with_float64(case, greedy, precision):
    want = reference(case)
    want.check(decode(_native, want, precision, greedy), greedy, precision)


@pytest.mark.parametrize("greedy", [False, True], ids=["all-nodes", "greedy"])
def test_a_profiler_sees_one_launch_a_decode(greedy):
    want = reference(PAPER)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        decode(_native, want, "fp16", greedy)
    on_gpu = [e.name for e in profile.events() if e.device_type == torch.autograd.DeviceType.CUDA]
    [launch] = [name for name in on_gpu if not name.startswith("Mem")]
    assert "decode_kernel" in launch


@each_backend
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("which", ["model", "corn_model"])
def test_a_back_end_agrees_with_pytorch_from_several_threads(request, which, backend, precision):
    folder = request.getfixturevalue(which)
    with ordfast.load(folder, device="cuda", backend=backend, precision=precision) as grader:
        assert (grader.backend, grader.precision) == (backend, precision)
        with ThreadPoolExecutor(3) as pool:
            for rows in pool.map(grader.predict, [PIXELS] * 6):
                assert_agrees(rows, folder, precision)


@each_backend
def test_a_cuda_tensor_is_read_after_the_work_on_its_stream(model, backend):
    device = f"cuda:{torch.cuda.device_count() - 1}"
    source = torch.from_numpy(PIXELS).to(device)
    with ordfast.load(model, device=device, backend=backend, precision="fp32") as grader:
        late = torch.zeros_like(source)
        torch.cuda.synchronize(device)
        with torch.cuda.device(device), torch.cuda.stream(torch.cuda.Stream(device)):
            torch.cuda._sleep(10**9)
            late.copy_(source)
            assert_agrees(grader.predict(late, preprocessed=True), model, "fp32")
