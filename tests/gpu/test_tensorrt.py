"""What TensorRT's real packages can show with no GPU: building, caching, and their names."""

import ast
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.builds import ROOT
from support.halves import run_rounded
from support.models import write_preset

from ordfast.engine.encoders import tensorrt_build
from ordfast.engine.encoders.half import to_fp16
from ordfast.engine.encoders.memory_node import onnx_to_memory
from ordfast.engine.encoders.qdq import to_int8
from ordfast.engine.heads.cpu import CpuHead
from ordfast.engine.heads.logits import LogitsHead
from ordfast.engine.probe import TOLERANCES, probabilities_of
from ordfast.model.folder import ENCODER, ModelFolder
from ordfast.quantization.tensorrt import find_peaks

# The whole encoders take minutes, so they are a choice. A model folder's path may stand for one.
WHOLE = os.environ.get("ORDFAST_TEST_ENCODERS", "").split()
ADA, TURING = tensorrt_build.Target("Ada", 89, 128), tensorrt_build.Target("Turing", 75, 68)


@pytest.fixture(scope="module")
def trt():
    return pytest.importorskip("tensorrt_rtx")


@pytest.fixture(scope="module", params=["small", "corn", *WHOLE])
def folder(request, model, corn_model, tmp_path_factory):
    path = {"small": model, "corn": corn_model}.get(request.param, Path(request.param))
    return ModelFolder(
        path if path.exists() else write_preset(tmp_path_factory.mktemp("m"), path.name)
    )


def build(trt, folder, precision="fp32", gpu=ADA, deserialise=bytes):
    said = []
    plan = tensorrt_build.cached_engine(
        trt, folder, precision, False, 32, gpu, deserialise, said.append
    )
    return plan, any(line.startswith("Building") for line in said)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_an_engine_is_built(trt, folder, precision):
    plan, _ = build(trt, folder, precision)
    assert len(plan) > len(folder.read(ENCODER)) / 8  # It holds the weights.


def test_an_int8_engine_is_built_from_a_graph_that_is_close_to_fp32(trt, folder):
    graph, pixels = onnx_to_memory(folder.read(ENCODER), folder), folder.probe["pixels"]
    in_int8 = to_int8(to_fp16(graph), find_peaks(graph, pixels, 1))
    assert len(tensorrt_build.build_engine(trt, in_int8, 32, ADA, print)) > len(graph) / 8
    got, want = run_rounded(in_int8, pixels[:1]), run_rounded(graph, pixels[:1])
    error = np.linalg.norm(got - want) / np.linalg.norm(want)
    print(f"The memory is off by {error:.3f}")
    assert 1e-3 < error < TOLERANCES["int8"].memory


def test_rtx_is_asked_for_the_card_at_hand_and_for_an_engine_that_can_be_captured(
    trt, corn_model, monkeypatch
):
    asked, serialize = [], trt.Builder.build_serialized_network

    def watch(builder, network, config):
        capturable = config.get_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)
        asked.append((config.get_compute_capability(0).name, capturable))
        return serialize(builder, network, config)

    monkeypatch.setattr(trt.Builder, "build_serialized_network", watch)
    assert build(trt, ModelFolder(corn_model), "fp16", TURING)[1]
    assert asked == [("SM75", True)]


def test_ctrl_c_in_any_callback_stops_a_build(trt, model, monkeypatch):
    make, handler = tensorrt_build._monitor, signal.getsignal(signal.SIGINT)

    def interrupted(*given):
        monitor = make(*given)
        monitor.phase_start = lambda *phase: signal.raise_signal(signal.SIGINT)
        return monitor

    monkeypatch.setattr(tensorrt_build, "_monitor", interrupted)
    with pytest.raises(KeyboardInterrupt):
        build(trt, ModelFolder(model), gpu=ADA._replace(name="interrupted"))
    assert signal.getsignal(signal.SIGINT) is handler


@pytest.mark.parametrize("careful", [False, True])
def test_the_fp16_graph_agrees_with_fp32(folder, careful):
    graph, probe, tolerance = (
        to_fp16(folder.read(ENCODER), careful=careful),
        folder.probe,
        TOLERANCES["fp16"],
    )
    assert len(graph) < 0.6 * len(folder.read(ENCODER))
    got, want = run_rounded(graph, probe["pixels"]), probe[folder.spec.output_name]
    assert 1e-5 < np.linalg.norm(got - want) / np.linalg.norm(want) < tolerance.memory
    if folder.spec.decoder:
        got = CpuHead(folder, "fp32").decode(got, False).probabilities
    else:  # What TensorRT is given ends at the memory.
        graph = to_fp16(onnx_to_memory(folder.read(ENCODER), folder), careful=careful)
        got = LogitsHead(folder).decode(run_rounded(graph, probe["pixels"]), False).probabilities
    want = probabilities_of(probe, folder.spec)
    assert np.abs(got - want).max() < tolerance.probabilities


def test_a_careful_graph_survives_attention_scores_that_overflow():
    graph = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 20]>
        attention (uint8[2, 4] pixels) => (float[2, 2] memory) {
            values = Cast<to = 1>(pixels)
            turned = Transpose(values)
            scores = MatMul(values, turned)
            memory = Softmax(scores)
        }""").SerializeToString()
    pixels = np.full((2, 4), 255, np.uint8)
    assert np.isnan(run_rounded(to_fp16(graph), pixels)).all()
    assert (run_rounded(to_fp16(graph, careful=True), pixels) == 0.5).all()


def test_the_cache_builds_once_and_again_if_it_is_stale_or_damaged(
    trt, corn_model, tmp_path, monkeypatch
):
    monkeypatch.setenv("ORDFAST_CACHE_DIR", str(tmp_path))
    folder = ModelFolder(corn_model)
    with ThreadPoolExecutor(2) as pool:  # The lock is on a file, so it holds processes apart too.
        plans, built = zip(*pool.map(lambda _: build(trt, folder), range(2)), strict=True)
    assert sorted(built) == [False, True] and plans[0] == plans[1]
    [file] = tmp_path.glob("*.engine")
    file.write_bytes(file.read_bytes()[:-1])
    assert build(trt, folder)[1]
    refusing_once = iter([None, b"engine"])
    assert build(trt, folder, deserialise=lambda plan: next(refusing_once)) == (b"engine", True)
    assert not build(trt, folder)[1]
    assert build(trt, folder, gpu=ADA._replace(name="another"))[1]
    monkeypatch.setenv("ORDFAST_CACHE_DIR", "/proc/nowhere")
    assert build(trt, folder)[1]


def names_used(file):
    """Each chain of attributes in a source file, such as trt.BuilderFlag.TF32."""
    nodes = ast.walk(ast.parse((ROOT / "ordfast/engine/encoders" / file).read_text()))
    chains = (ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute))
    return [chain.removeprefix("self._").split(".") for chain in chains if "(" not in chain]


def missing_names(file, module, classes):
    owners = {"trt": module} | {name: getattr(module, kind) for name, kind in classes.items()}
    checked, missing = 0, []
    for first, *rest in names_used(file):
        if found := owners.get(first):
            checked += 1
            for name in rest:
                found = getattr(found, name, None)
            missing += [[first, *rest]] * (found is None)
    assert checked >= 8
    return sorted(missing, reverse=True)


def test_every_runtime_name_is_in_tensorrt_11_and_rtx(trt):
    lean = pytest.importorskip("tensorrt_lean")
    assert lean.__version__.startswith("11.")
    classes = {"runtime": "Runtime", "engine": "ICudaEngine", "context": "IExecutionContext"}
    assert missing_names("tensorrt.py", lean, classes) == [
        ["trt", "DynamicShapesKernelSpecializationStrategy", "EAGER"],  # Used only with RTX.
        ["trt", "DynamicShapesKernelSpecializationStrategy"],
        ["context", "is_stream_capturable"],
    ]
    classes |= {"settings": "IRuntimeConfig", "kernels": "IRuntimeCache"}
    assert missing_names("tensorrt.py", trt, classes) == []


def test_every_builder_name_is_in_rtx(trt):
    classes = {
        "builder": "Builder",
        "config": "IBuilderConfig",
        "network": "INetworkDefinition",
        "parser": "OnnxParser",
        "profile": "IOptimizationProfile",
    }
    assert missing_names("tensorrt_build.py", trt, classes) == []
