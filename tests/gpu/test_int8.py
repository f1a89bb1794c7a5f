"""int8 for TensorRT: from `quantize --gpu` to an engine, and to rows on the emulator."""

import numpy as np
import onnx
import pytest
import safetensors.numpy
from support.calibrated import run
from support.emulated_tensorrt import use_emulator
from support.halves import run_rounded
from support.models import write_small_model
from support.pictures import picture, write_folder

import ordfast
from ordfast.engine.encoders import qdq, tensorrt_build
from ordfast.engine.probe import TOLERANCES
from ordfast.model.folder import INT8_TENSORRT, ModelFolder
from ordfast.model.writing import write_files
from ordfast.quantization.tensorrt import find_peaks

PIXELS = np.stack([picture(seed, (48, 48)) for seed in range(100, 106)])


@pytest.fixture(scope="module", params=["convolutional", "transformer"])
def quantised(request, corn_model, tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("int8"), corn_model
    if request.param == "transformer":
        source = write_small_model(folder / "vit", backbone="test_vit")
    photos = write_folder(folder / "photos", 45)
    flags = "--max-changed=0.2", "--gpu", "--no-openvino"
    run("quantize", source, photos, "--out", folder / "out", *flags)
    return ModelFolder(folder / "out")


def test_tensorrt_builds_it(quantised):
    trt, gpu = pytest.importorskip("tensorrt_rtx"), tensorrt_build.Target("Ada", 89, 128)
    plan = tensorrt_build.cached_engine(trt, quantised, "int8", False, 32, gpu, bytes, print)
    assert len(plan) > 10_000


def test_it_grades_in_int8_only_when_asked_to(quantised, monkeypatch, tmp_path):
    monkeypatch.setenv("ORDFAST_CACHE_DIR", str(tmp_path))
    trt = use_emulator(monkeypatch)
    want = ordfast.predict(
        PIXELS, quantised.path, device="cpu", precision="fp32", preprocessed=True
    )
    with ordfast.load(quantised.path, device="cuda:0", precision="int8", batch_size=2) as grader:
        assert (grader.backend, grader.precision) == ("tensorrt", "int8")
        got = grader.predict(PIXELS, preprocessed=True)
    rounded = [node for node in trt.engines[-1].graph.node if node.op_type == "QuantizeLinear"]
    ranges = [name for name in quantised.tensors(INT8_TENSORRT) if name.startswith(qdq.PEAKS)]
    assert len(rounded) == sum(1 if name.endswith(qdq.SHORTCUT) else 2 for name in ranges) > 8
    gaps = np.subtract([row.probabilities for row in got], [row.probabilities for row in want])
    assert np.abs(gaps).mean() < TOLERANCES["int8"].probabilities
    assert quantised.spec.scores["int8_gpu"]["changed"] <= 0.2
    for loading, used in (({"precision": "int8"}, ("cpu", "int8")), ({}, ("cuda:0", "fp16"))):
        with ordfast.load(quantised.path, batch_size=1, **loading) as grader:
            assert (grader.device, grader.precision) == used


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda peaks: peaks / 8, ordfast.BackendError, "int8 on cuda:0 fails the probe"),
        (lambda peaks: peaks * np.nan, ordfast.ModelError, "must be finite"),
        (lambda peaks: peaks[1:], ordfast.ModelError, "has no layer"),
    ],
    ids=["too-small", "nan", "misshapen"],
)
def test_wrong_ranges_are_refused(quantised, monkeypatch, tmp_path, change, error, message):
    monkeypatch.setenv("ORDFAST_CACHE_DIR", str(tmp_path / "cache"))
    use_emulator(monkeypatch)
    stored = quantised.tensors(INT8_TENSORRT)
    changed = {name: change(values) for name, values in stored.items() if qdq.PEAKS in name}
    contents = {name: quantised.read(name) for name in quantised.files}
    contents[INT8_TENSORRT] = safetensors.numpy.save(stored | changed)
    write_files(tmp_path, quantised.spec, contents)
    with pytest.raises(error, match=message):
        ordfast.load(tmp_path, device="cuda:0", precision="int8", batch_size=1)


def test_a_resnets_shortcuts_are_int8_wherever_their_convolutions_are(model):
    graph = ModelFolder(model).read("encoder.onnx")
    peaks = find_peaks(graph, list(PIXELS), 1)
    rewritten = onnx.load_from_string(qdq.to_int8(graph, peaks)).graph
    makers = {node.output[0]: node.op_type for node in rewritten.node}
    sums = [
        sorted(map(makers.get, node.input, "??"))
        for node in rewritten.node
        if node.op_type == "Add"
    ]
    assert [kinds for kinds in sums if "Conv" in kinds] == [["Conv", "DequantizeLinear"]] * 4


def test_its_limit_for_unfamiliar_follows_its_own_rounding(
    calibrated, labelled, tmp_path, monkeypatch
):
    flags = "--max-changed=1", "--gpu", "--max-images=100"
    run("quantize", calibrated, labelled, "--out", tmp_path / "int8", *flags)
    folder = ModelFolder(tmp_path / "int8")
    pixels = np.stack([picture(seed, (48, 48)) for seed in range(900, 960)])
    with ordfast.load(folder.path, device="cpu", precision="fp32") as exact:
        before = exact.embed(pixels, preprocessed=True)
    use_emulator(monkeypatch)
    with ordfast.load(folder.path, device="cuda:0", precision="int8", batch_size=8) as rounded:
        after, limit = rounded.embed(pixels, preprocessed=True), rounded.row_maker.familiar_limit
    added = np.mean(folder.familiar.distances(after) - folder.familiar.distances(before))
    assert limit - folder.spec.calibration.familiar_limit == pytest.approx(added, rel=0.5)
    assert limit != folder.spec.calibration.familiar_limit_int8


def test_a_model_without_the_ranges_is_told_how_to_get_them(model):
    with pytest.raises(ordfast.BackendError, match="`ordfast quantize --gpu` adds one"):
        ordfast.load(model, backend="tensorrt", precision="int8")


def test_smoothing_saves_the_small_channels_beside_a_huge_one():
    random = np.random.default_rng(0)
    sizes = np.where(np.arange(32) == 0, 4, 0.01).astype(np.float32)
    weights = (random.normal(size=(32, 8)) / sizes[:, None]).astype(np.float32)
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 20]>
        layer (uint8[4, 32] pixels) => (float[4, 8] memory) {
            values = Cast<to = 1>(pixels)
            uneven = Mul(values, sizes)
            memory = MatMul(uneven, weights)
        }""")
    for name, values in (("sizes", sizes), ("weights", weights)):
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    pixels = random.integers(0, 256, (4, 32), np.uint8)
    got = run_rounded(qdq.to_int8(model.SerializeToString(), {"memory": 255 * sizes}), pixels)
    want = (pixels * sizes) @ weights
    assert 1e-4 < np.linalg.norm(got - want) / np.linalg.norm(want) < 0.03
