"""`quantize` for the native encoder: scales in an open file, for any CPU."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from support.calibrated import run
from support.commands import python
from support.encoders import error_of, native_encoder, noise
from support.models import write_small_model
from support.pictures import picture, write_folder

import ordfast
from ordfast import _native
from ordfast.engine.encoders.native import blocks
from ordfast.engine.encoders.native.scales import pack_int8
from ordfast.engine.encoders.native.weights import Affine, pack
from ordfast.meter import Meter
from ordfast.model.folder import INT8_SCALES, ModelFolder
from ordfast.model.writing import write_files
from ordfast.quantization.native import NativeInt8, smoothing_for
from ordfast.quantization.sample import Sample

PICTURES = [picture(seed) for seed in range(500, 620)]


def quantise(model, root):
    write_folder(root / "photos", 90)
    arguments = ["quantize", str(model), "photos", "--out", "model", "--max-changed", "0.2"]
    watched = f"""
import sys
from ordfast.cli import app
app({arguments}, standalone_mode=False)
assert not {{"nncf", "torch"}} & sys.modules.keys()
"""
    return root / "model", python(watched, cwd=root)


@pytest.fixture(scope="module")
def quantised(transformer, tmp_path_factory):
    return quantise(transformer, tmp_path_factory.mktemp("int8"))


@pytest.fixture(scope="module")
def quantised_resnet(tmp_path_factory):
    root = tmp_path_factory.mktemp("int8")
    return quantise(write_small_model(root / "resnet", backbone="resnet10t", stage=2), root)


def test_it_reports_its_own_steps_and_stores_scales(quantised):
    folder, done = quantised
    lines = [line for line in done.stderr.splitlines() if not line.endswith((" left", " so far"))]
    steps = [line.split()[0] for line in lines if not line.startswith("Warning: int8 gains")]
    assert list(dict.fromkeys(steps)) == [
        "Model",
        "Taking",
        "Choosing",
        "With",
        "Timing",
        "Wrote",
    ]
    changed = json.loads((folder / "model.json").read_text())["scores"]["int8"]["changed"]
    assert changed <= 0.2
    assert f"changes {changed:.1%} of the grades of 60 images" in done.stdout
    scales = safetensors.numpy.load_file(folder / INT8_SCALES)
    assert scales["encoder.backbone.blocks.0.mlp.fc2.spread"].shape == (192,)


def test_a_convolution_has_a_scale_for_each_channel_unless_it_is_narrow(quantised_resnet):
    scales = safetensors.numpy.load_file(quantised_resnet[0] / INT8_SCALES)
    for layer, channels in {"1.0.conv1": 64, "2.0.conv1": 64, "2.0.conv2": 128}.items():
        assert scales[f"encoder.backbone.layer{layer}.spread"].shape == (channels,)
    assert not [name for name in scales if ".backbone.conv1." in name]


@pytest.mark.parametrize("isa", _native.instruction_sets())
@pytest.mark.parametrize("which", ["quantised", "quantised_resnet"])
def test_one_quantised_model_runs_on_any_cpu(request, which, isa, monkeypatch):
    folder = request.getfixturevalue(which)[0]

    def scores(precision):
        with ordfast.load(folder, backend="native", precision=precision) as grader:
            return grader.precision, np.array([row.score for row in grader.predict(PICTURES)])

    monkeypatch.setenv("ORDFAST_ISA", isa)
    (precision, got), (_, want) = scores("auto"), scores("fp32")
    assert precision == "int8"
    assert 1e-4 < np.abs(got - want).mean() < 0.1 * want.std()


def test_a_transformer_gets_int8_for_openvino_only_if_asked(quantised, transformer, tmp_path):
    asked = {"backend": "openvino", "precision": "int8"}
    with pytest.raises(ordfast.BackendError, match="quantize --openvino"):
        ordfast.load(quantised[0], **asked)
    flags = ["--out", tmp_path / "model", "--max-changed=1", "--images=20", "--openvino"]
    run("quantize", transformer, quantised[0].with_name("photos"), *flags)
    with ordfast.load(tmp_path / "model", **asked) as grader:
        assert (grader.backend, grader.precision) == ("openvino", "int8")
    with ordfast.load(tmp_path / "model", backend="native") as grader:
        assert grader.precision == "int8"


def test_layers_go_back_to_floating_point_until_the_limit_holds(transformer, capsys):
    with ordfast.load(transformer, device="cpu", precision="fp32") as exact:
        pixels = [exact.preprocess(image) for image in PICTURES[:30]]
        sample = Sample(exact, ModelFolder(transformer), pixels[:10], pixels[10:], 0, Meter())
        assert NativeInt8(sample)(-1) is None
    counts = list(map(int, re.findall(r"With (\d+) of", capsys.readouterr().err)))
    assert counts == sorted(counts, reverse=True)
    assert (counts[0], counts[-1]) == (25, 1)
    assert len(set(counts)) > 3


def test_a_model_with_no_wide_layer_gets_openvinos_int8(tmp_path):
    narrow = Path(__file__).parents[1] / "promises/stored/2/softmax"
    found = ordfast.quantize(
        narrow, write_folder(tmp_path / "photos", 30), tmp_path / "out", max_changed=1
    )
    assert ModelFolder(found.model).int8_backends == ["openvino"]


def test_smoothing_saves_a_layer_whose_inputs_have_outliers():
    isa, chance, pixels = (
        _native.instruction_sets()[0],
        np.random.default_rng(0),
        noise(1, (32, 32)),
    )
    sizes = np.float32([200] * 2 + [1] * 62)
    stem = Affine(
        "stem", np.float32(chance.normal(size=(64, 4, 12)) / 64), np.full(64, 20, "f"), stem=True
    )
    weight = np.float32(chance.normal(size=(32, 1, 64))) / sizes
    layer = Affine("layer", weight, np.zeros(32, "f"))

    def through(last):
        first = blocks.Stem(pack(stem.scaled(sizes), isa, "fp32"), 4, 4, 0, [128] * 3)
        return native_encoder([first, blocks.Projection(last)], (32, 32), isa, "fp32").encode(
            pixels
        )

    exact = pack(layer, isa, "fp32")
    exact.moments = np.zeros((3, 64))
    want = through(exact)
    assert (exact.moments[0] == 64).all()
    smoothed = through(pack_int8(layer, smoothing_for(weight, exact.moments), isa))
    assert error_of(smoothed, want) < 0.01
    assert error_of(through(pack(layer, isa, "int8")), want) > 0.2


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (None, "spread is missing"),
        (np.zeros(64, "f"), "needs finite centres and positive spreads"),
        (np.ones(3, "f"), "for another number of inputs"),
    ],
)
def test_scales_that_dont_fit_are_named(quantised, tmp_path, value, message):
    folder = ModelFolder(quantised[0])
    name = "encoder.projection.spread"
    scales = {
        k: v for k, v in (folder.tensors(INT8_SCALES) | {name: value}).items() if v is not None
    }
    files = {name: folder.read(name) for name in folder.files}
    write_files(tmp_path, folder.spec, files | {INT8_SCALES: safetensors.numpy.save(scales)})
    with pytest.raises(ordfast.ModelError, match=message):
        ordfast.load(tmp_path, backend="native")
