"""These need a GPU and PyTorch, and neither OpenVINO nor TensorRT."""

import importlib.util
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support.cuda import decode
from support.decoder_cases import CASES, PAPER, Case, reference
from support.models import write_siblings
from support.pictures import picture

import ordfast
from ordfast import _native
from ordfast.engine.encoders.torch import TorchGpuEncoder
from ordfast.engine.probe import TOLERANCES
from ordfast.model.spec import DecoderSpec

pytestmark = pytest.mark.gpu

PIXELS = np.stack([picture(seed, (48, 48)) for seed in range(75)])
# Every number of row tiles, several chunks, and several tasks for a block.
FULL = Case("a-full-batch", 8, DecoderSpec(2, 512, 8, 2048), 32, 49)
HAS_TENSORRT = any(map(importlib.util.find_spec, ["tensorrt", "tensorrt_rtx"]))
without_tensorrt = pytest.mark.skipif(not HAS_TENSORRT, reason="TensorRT isn't installed")
each_backend = pytest.mark.parametrize(
    "backend", ["torch", pytest.param("tensorrt", marks=without_tensorrt)]
)


def assert_agrees(rows, folder, precision, pixels=PIXELS):
    with torch.no_grad():
        want = ordfast.nn.load(folder)(torch.from_numpy(pixels)).probabilities.numpy()
    error = np.abs([row.probabilities for row in rows] - want).max()
    assert error <= TOLERANCES[precision].probabilities


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("greedy", [False, True], ids=["all-nodes", "greedy"])
@pytest.mark.parametrize("case", [*CASES, PAPER, FULL], ids=str)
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


def test_a_graph_captures_the_cooperative_launch():
    want = reference(CASES[1])
    want.check(decode(_native, want, "fp16", False, in_a_graph=True), False, "fp16")


@each_backend
def test_oblong_models_share_an_encoder(tmp_path, backend):
    models = write_siblings(tmp_path, size=(32, 64))
    loading = {"device": "cuda:0", "backend": backend, "precision": "fp32", "batch_size": 8}
    with ordfast.MultiGrader(models, **loading) as grader:
        assert "2 models, with 1 encoder" in grader.description
        pixels = np.stack([picture(seed, (64, 32)) for seed in range(11)])
        rows = grader.predict(pixels)
    for model in models:
        assert_agrees([row[model.name] for row in rows], model, "fp32", pixels)


@each_backend
def test_loads_at_the_same_time_keep_their_graphs_and_the_callers_stream(model, backend):
    def load(_):
        before = torch.cuda.current_stream().cuda_stream
        with ordfast.load(model, device="cuda:0", backend=backend) as grader:
            assert torch.cuda.current_stream().cuda_stream == before
            return grader.description

    with ThreadPoolExecutor(3) as pool:
        assert all(" in CUDA graphs" in description for description in pool.map(load, range(6)))
    assert torch.backends.cudnn.conv.fp32_precision == "tf32"


@each_backend
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("which", ["model", "corn_model"])
def test_a_back_end_agrees_with_pytorch_from_several_threads(request, which, backend, precision):
    folder = request.getfixturevalue(which)
    with ordfast.load(folder, device="cuda", backend=backend, precision=precision) as grader:
        assert (grader.backend, grader.precision) == (backend, precision)
        assert " in CUDA graphs" in grader.description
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


@pytest.mark.parametrize(("spoiled", "said"), [(1, " in CUDA graphs"), (99, "without CUDA graphs")])
def test_a_spoiled_capture_leaves_pytorch_working(model, monkeypatch, spoiled, said):
    """It comes last, since a failure here may harm the process."""
    bind, left = TorchGpuEncoder.bind, [spoiled]

    def spoiling(encoder, batch):
        enqueue = bind(encoder, batch)

        def run():
            enqueue()
            if batch == 2 and left[0] and torch.cuda.is_current_stream_capturing():
                left[0] -= 1
                encoder._memory.sum().item()  # A capture forbids the wait.

        return run

    monkeypatch.setattr(TorchGpuEncoder, "bind", spoiling)
    with ordfast.load(model, device="cuda:0", backend="torch", batch_size=4) as grader:
        assert said in grader.description and left[0] < spoiled
        assert_agrees(grader.predict(PIXELS[:7]), model, grader.precision, PIXELS[:7])
    assert not torch.cuda.is_current_stream_capturing()
    assert torch.zeros(8).to("cuda:0").uniform_(1, 2).min() >= 1
