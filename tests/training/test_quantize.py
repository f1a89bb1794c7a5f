import json
import os
import platform
import shutil
from pathlib import Path

import msgspec
import numpy as np
import pytest
from ordfast.train.exporting.quantisation import Wishes, quantize
from support.calibrated import foreign_pictures, run
from support.commands import ordfast as command
from support.commands import python
from support.pictures import picture, write_folder
from support.rows import assert_same_grades

import ordfast
from ordfast.engine import probe
from ordfast.engine.encoders.openvino import int8_weight_bits
from ordfast.meter import Meter
from ordfast.model.folder import INT8_WEIGHTS, ModelFolder

STORED = Path(__file__).parents[1] / "promises/stored/2"
PICTURES = [picture(seed) for seed in range(500, 600)]


@pytest.fixture(scope="module")
def quantised(calibrated, tmp_path_factory):
    root = tmp_path_factory.mktemp("int8")
    write_folder(root / "photos", 150).joinpath("bad.png").touch()
    arguments = ["quantize", str(calibrated), "photos", "--out", "model", "--max-changed", "0.2"]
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
    assert f"changes {changed:.1%} of the grades of 100 images" in done.stdout
    assert "left out photos/bad.png" in done.stderr
    ours = {
        "Model",
        "Warning:",
        "Taking",
        "Calibrating",
        "Choosing",
        "A",
        "int8",
        "Timing",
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


def test_the_calibration_holds_in_int8(quantised, calibrated):
    before, after = (ModelFolder(f).spec.calibration for f in (calibrated, quantised[0]))
    assert after.familiar_limit_int8 > after.familiar_limit
    assert msgspec.structs.replace(after, familiar_limit_int8=None) == before
    rows = ordfast.predict(PICTURES + foreign_pictures(), quantised[0], precision="int8")
    assert sum(row.unfamiliar for row in rows[:100]) <= 5
    assert all(row.unfamiliar for row in rows[100:])


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 saturates")
def test_weights_of_eight_bits_never_grade_where_their_sums_would_saturate(quantised):
    file = shutil.copytree(quantised[0], Path("copy")) / "model.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"int8_weight_bits": 8}))
    without_vnni = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "ORDFAST_ISA": "avx2"}
    grade = ["grade", quantised[0].parent / "photos/000.png", "--model=copy", "--device=cpu"]
    assert "in fp32; not used: the int8" in command(*grade, env=without_vnni).stderr
    assert "lacks VNNI" in command(*grade, "--precision=int8", env=without_vnni, status=1).stderr


def test_a_damaged_or_absent_int8_encoder_is_named(quantised, model):
    folder = shutil.copytree(quantised[0], Path("copy"))
    (folder / INT8_WEIGHTS).write_bytes(b"damaged")
    with pytest.raises(ordfast.ModelError, match=r"int8\.bin is damaged"):
        ordfast.load(folder, device="cpu")
    with pytest.raises(ordfast.BackendError, match="has no int8 encoder"):
        ordfast.load(model, precision="int8")


@pytest.mark.parametrize("precision", ["int8", "fp32"])
@pytest.mark.parametrize("faulty", [1, 2], ids=["one thread", "all threads"])
def test_the_probe_checks_both_builds_of_the_encoder(quantised, precision, faulty):
    with ordfast.load(quantised[0], device="cpu", precision=precision, threads=2) as grader:
        encoder = grader.engine.encoder
        sound = encoder.encode

        def encode(pixels, threads):
            return sound(pixels, threads) * np.float32(1.5 if threads == faulty else 1)

        encoder.encode = encode
        with pytest.raises(probe.ProbeError, match="the memory is off"):
            probe.check(grader.engine, ModelFolder(quantised[0]))


def test_a_limit_that_cannot_be_kept_writes_nothing():
    model = STORED / "ord2seq"  # It has few layers to try.
    write_folder(Path("photos"), 30)
    with ordfast.load(model, device="cpu", precision="fp32") as exact:
        pixels = [exact.preprocess(path) for path in sorted(Path("photos").iterdir())]
        with pytest.raises(ordfast.ModelError, match="raise --max-changed"):
            quantize(exact, pixels, Path("out").resolve(), Wishes(-1, False, None, print, Meter()))
    assert [path.name for path in Path().iterdir()] == ["photos"]


def test_labels_give_accuracies_and_too_few_images_are_refused(discs, corn_model):
    flags = ["--out", "model", "--max-changed", "1"]
    assert "needs 20" in command("quantize", corn_model, discs / "val/0", *flags, status=1).stderr
    assert not Path("model").exists()
    done = run("quantize", corn_model, discs, *flags, "--images=30")
    assert done.stdout.splitlines()[-1].rstrip(" |").endswith("%")
