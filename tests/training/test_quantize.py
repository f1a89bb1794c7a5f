import json
import os
import platform
import shutil
from pathlib import Path

import msgspec
import numpy as np
import pytest
from support.calibrated import foreign_pictures, run
from support.commands import ordfast as command
from support.commands import python
from support.pictures import picture, write_folder
from support.rows import assert_same_grades

import ordfast
from ordfast import _native
from ordfast.engine import probe
from ordfast.engine.encoders.openvino import int8_weight_bits
from ordfast.model.folder import INT8_WEIGHTS, ModelFolder
from ordfast.quantization import quantizing

STORED = Path(__file__).parents[1] / "promises/stored/2"
PICTURES = [picture(seed) for seed in range(500, 600)]


@pytest.fixture(scope="module")
def quantised(calibrated, tmp_path_factory):
    root = tmp_path_factory.mktemp("int8")
    write_folder(root / "photos", 150).joinpath("bad.png").touch()
    arguments = ["quantize", str(calibrated), "photos", "--out", "model", "--max-changed", "0.2"]
    arguments.append("--openvino")
    watched = f"""
import sys
from ordfast.cli import app
app({arguments}, standalone_mode=False)
assert not {{"openvino_telemetry", "openvino.tools.ovc"}} & sys.modules.keys()
"""
    return root / "model", python(watched, cwd=root)


def test_the_new_folder_runs_in_int8_and_still_in_floating_point(quantised, calibrated):
    folder, done = quantised
    changed = json.loads((folder / "model.json").read_text())["scores"]["int8"]["changed"]
    assert changed <= 0.2
    assert f"changes {changed:.1%} of the grades and" in done.stdout
    assert "of 99 images of 99 subjects, which chose none of its layers" in done.stdout
    assert "left out photos/bad.png" in done.stderr
    ours = {
        "Model",
        "Warning:",
        "Taking",
        "Measuring",
        "Choosing",
        "With",
        "A",
        "int8",
        "Timing",
        "The",
        "Wrote",
    }
    lines = [line for line in done.stderr.splitlines() if not line.endswith((" left", " so far"))]
    assert {line.partition(" ")[0] for line in lines} <= ours
    want = ordfast.predict(PICTURES, calibrated, device="cpu", precision="fp32")
    with ordfast.load(folder, device="cpu") as fast:
        rows = fast.predict(PICTURES)
        assert (fast.precision, fast.spec.int8_weight_bits) == ("int8", int8_weight_bits())
    assert (
        1e-4 < np.abs(np.subtract(*([r.score for r in one] for one in (rows, want)))).mean() < 0.3
    )
    assert_same_grades(ordfast.predict(PICTURES, folder, device="cpu", precision="fp32"), want)


@pytest.mark.parametrize("isa", _native.instruction_sets())
def test_the_limit_holds_for_new_images_on_every_instruction_set(quantised, monkeypatch, isa):
    monkeypatch.setenv("ORDFAST_ISA", isa)
    exact, rounded = (
        [
            (row.grade_index, row.flagged)
            for row in ordfast.load(quantised[0], precision=p).predict(PICTURES)
        ]
        for p in ("fp32", "int8")
    )
    promised = ModelFolder(quantised[0]).spec.scores["int8"]["promised"]
    assert np.not_equal(exact, rounded).mean(0).max() <= promised <= 0.2


def test_the_calibration_holds_in_int8(quantised, calibrated):
    before, after = (ModelFolder(f).spec.calibration for f in (calibrated, quantised[0]))
    assert after.familiar_limit_int8 >= after.familiar_limit
    assert msgspec.structs.replace(after, familiar_limit_int8=None) == before.unpromised()
    rows = ordfast.predict(PICTURES + foreign_pictures(), quantised[0], precision="int8")
    assert sum(row.unfamiliar for row in rows[:100]) <= 5
    assert all(row.unfamiliar for row in rows[100:])


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 saturates")
def test_weights_of_eight_bits_never_grade_where_their_sums_would_saturate(quantised):
    file = shutil.copytree(quantised[0], Path("copy")) / "model.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"int8_weight_bits": 8}))
    without_vnni = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "ORDFAST_ISA": "avx2"}
    grade = ["grade", quantised[0].parent / "photos/000.png", "--model=copy", "--backend=openvino"]
    assert "in fp32; not used: the int8" in command(*grade, env=without_vnni).stderr
    assert "lacks VNNI" in command(*grade, "--precision=int8", env=without_vnni, status=1).stderr


def test_a_damaged_or_absent_int8_encoder_is_named(quantised, model):
    folder = shutil.copytree(quantised[0], Path("copy"))
    (folder / INT8_WEIGHTS).write_bytes(b"damaged")
    with pytest.raises(ordfast.ModelError, match=r"int8\.bin is damaged"):
        ordfast.load(folder, backend="openvino")
    with pytest.raises(ordfast.BackendError, match="has no int8 encoder"):
        ordfast.load(model, precision="int8")


@pytest.mark.parametrize("backend", ["native", "openvino"])
@pytest.mark.parametrize("precision", ["int8", "fp32"])
@pytest.mark.parametrize("faulty", [1, 2], ids=["one thread", "all threads"])
def test_the_probe_checks_both_builds_of_the_encoder(quantised, precision, faulty, backend):
    with ordfast.load(quantised[0], backend=backend, precision=precision, threads=2) as grader:
        encoder = grader.engine.encoder
        sound = encoder.encode

        def encode(pixels, threads):
            return sound(pixels, threads) * np.float32(1.5 if threads == faulty else 1)

        encoder.encode = encode
        with pytest.raises(probe.ProbeError, match="the memory is off"):
            probe.check(grader.engine, ModelFolder(quantised[0]))


@pytest.mark.parametrize(("int8", "gains"), [(90, False), (103, False), (120, True)])
def test_a_gain_within_the_noise_is_no_gain(transformer, photos_30, monkeypatch, int8, gains):
    def speeds(graders, pixels):
        return dict.fromkeys(graders, 100) | {"int8": int8}

    monkeypatch.setattr(quantizing, "_speeds", speeds)
    found = ordfast.quantize(transformer, photos_30, "out", max_changed=1)
    assert any("int8 gains nothing" in text for text in found.warnings) != gains


@pytest.fixture
def photos_30():
    return write_folder(Path("photos"), 30)


def test_a_limit_that_cannot_be_kept_writes_nothing(photos_30, monkeypatch):
    monkeypatch.setattr(quantizing, "verdicts_by", lambda _, some, __: np.full((len(some), 2), -1))
    with pytest.raises(ordfast.ModelError, match="raise --max-changed"):
        ordfast.quantize(STORED / "transformer", photos_30, "out", max_changed=0.5)
    assert [path.name for path in Path().iterdir()] == ["photos"]


def test_labels_give_accuracies_and_too_few_images_are_refused(discs, corn_model):
    flags = ["--out", "model", "--max-changed", "1"]
    assert "needs 20" in command("quantize", corn_model, discs / "val/0", *flags, status=1).stderr
    assert not Path("model").exists()
    done = run("quantize", corn_model, discs, *flags, "--images=30")
    assert done.stdout.splitlines()[-1].rstrip(" |").endswith("%")
