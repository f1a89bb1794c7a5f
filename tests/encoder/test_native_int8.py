"""`quantize` for a transformer: scales in an open file, for any CPU."""

import json
import re

import numpy as np
import pytest
import safetensors.numpy
from ordfast.train.exporting.folder_writing import write_files
from ordfast.train.exporting.int8_native import smoothing_for
from ordfast.train.exporting.quantisation import Wishes, quantize
from support.calibrated import run
from support.commands import python
from support.encoders import error_of, native_encoder, noise
from support.pictures import picture, write_folder

import ordfast
from ordfast import _native
from ordfast.engine.encoders.native import blocks
from ordfast.engine.encoders.native.scales import pack_int8
from ordfast.engine.encoders.native.weights import Affine, pack
from ordfast.meter import Meter
from ordfast.model.folder import INT8_SCALES, ModelFolder

PICTURES = [picture(seed) for seed in range(500, 620)]


@pytest.fixture(scope="module")
def quantised(transformer, tmp_path_factory):
    root = tmp_path_factory.mktemp("int8")
    write_folder(root / "photos", 90)
    arguments = ["quantize", str(transformer), "photos", "--out", "model", "--max-changed", "0.2"]
    arguments.append("--no-openvino")
    watched = f"""
import sys
from ordfast.cli import app
app({arguments}, standalone_mode=False)
assert not {{"nncf", "torch"}} & sys.modules.keys()
"""
    return root / "model", python(watched, cwd=root)


def test_it_reports_its_own_steps_and_stores_scales(quantised):
    folder, done = quantised
    lines = [line for line in done.stderr.splitlines() if not line.endswith((" left", " so far"))]
    steps = [line.split()[0] for line in lines]
    assert list(dict.fromkeys(steps)) == [
        "Model",
        "Taking",
        "Calibrating",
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


@pytest.mark.parametrize("isa", _native.instruction_sets())
def test_one_quantised_model_runs_on_any_cpu(quantised, isa, monkeypatch):
    def scores(precision):
        with ordfast.load(quantised[0], backend="native", precision=precision) as grader:
            return grader.precision, np.array([row.score for row in grader.predict(PICTURES)])

    monkeypatch.setenv("ORDFAST_ISA", isa)
    (precision, got), (_, want) = scores("auto"), scores("fp32")
    assert precision == "int8"
    assert 1e-4 < np.abs(got - want).mean() < 0.1 * want.std()


def test_a_transformer_still_gets_int8_for_openvino_unless_told_not_to(
    quantised, transformer, tmp_path
):
    asked = {"backend": "openvino", "precision": "int8"}
    with pytest.raises(ordfast.BackendError, match="quantize --openvino"):
        ordfast.load(quantised[0], **asked)
    flags = ["--out", tmp_path / "model", "--max-changed=1", "--images=20"]
    run("quantize", transformer, quantised[0].with_name("photos"), *flags)
    with ordfast.load(tmp_path / "model", **asked) as grader:
        assert (grader.backend, grader.precision) == ("openvino", "int8")
    with ordfast.load(tmp_path / "model", backend="native") as grader:
        assert grader.precision == "int8"


def test_layers_go_back_to_floating_point_until_the_limit_holds(transformer, tmp_path):
    said = []
    with ordfast.load(transformer, device="cpu", precision="fp32") as exact:
        pixels = [exact.preprocess(image) for image in PICTURES[:30]]
        with pytest.raises(ordfast.ModelError, match="raise --max-changed"):
            quantize(
                exact, pixels, tmp_path / "out", Wishes(-1, False, False, said.append, Meter())
            )
    counts = [int(found[1]) for line in said if (found := re.match(r"With (\d+) of", line))]
    assert counts == sorted(counts, reverse=True)
    assert (counts[0], counts[-1]) == (29, 1)
    assert len(set(counts)) > 3
    assert not list(tmp_path.iterdir())


def test_smoothing_saves_a_layer_whose_inputs_have_outliers():
    isa, chance, pixels = _native.instruction_sets()[0], np.random.default_rng(0), noise(1, 32)
    sizes = np.float32([200] * 2 + [1] * 62)
    stem = Affine("stem", np.float32(chance.normal(size=(64, 48))), 20 * np.ones(64, "f"))
    weight = np.float32(chance.normal(size=(32, 64))) / sizes
    layer = Affine("layer", weight, np.zeros(32, "f"))

    def through(last):
        first = blocks.Convolution(pack(stem.scaled(sizes), isa, "fp32"), 4, 4, 0)
        return native_encoder([first, blocks.Projection(last)], 32, isa, "fp32").encode(pixels)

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
        (np.zeros(32, "f"), "needs finite centres and positive spreads"),
        (np.ones(3, "f"), "for another number of inputs"),
    ],
)
def test_scales_that_dont_fit_are_named(quantised, tmp_path, value, message):
    folder = ModelFolder(quantised[0])
    name = "encoder.transformer.layers.0.linear1.spread"
    scales = {
        k: v for k, v in (folder.tensors(INT8_SCALES) | {name: value}).items() if v is not None
    }
    files = {name: folder.read(name) for name in folder.files}
    write_files(tmp_path, folder.spec, files | {INT8_SCALES: safetensors.numpy.save(scales)})
    with pytest.raises(ordfast.ModelError, match=message):
        ordfast.load(tmp_path, backend="native")
