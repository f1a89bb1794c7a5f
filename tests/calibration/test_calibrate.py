import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from PIL import Image
from support.builds import ROOT
from support.calibrated import TRUE_TEMPERATURE, foreign_pictures, run, write_labelled
from support.commands import python, rows_of
from support.pictures import picture, png
from support.tasks import TINY, write_discs

import ordfast
from ordfast.archive import tables
from ordfast.model.folder import FAMILIAR, ModelFolder

ADDED = ["at_least", "flagged", "grade_low", "grade_high", "unfamiliar"]
PIXELS = np.stack([picture(seed, (48, 48)) for seed in range(5000, 5100)])


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def screener(calibrated):
    with ordfast.load(calibrated, device="cpu", precision="fp32") as loaded:
        yield loaded


def test_the_new_folder_has_the_weights_a_new_id_and_only_summaries(model, calibrated):
    before, after = ModelFolder(model), ModelFolder(calibrated)
    assert after.model_id != before.model_id
    assert after.read("weights.safetensors") == before.read("weights.safetensors")
    assert after.spec.temperature == pytest.approx(TRUE_TEMPERATURE, rel=0.2)
    stored = after.spec.calibration
    assert (stored.images, stored.rule, stored.coverage) == (300, "median", 0.9)
    shapes = {name: tensor.shape for name, tensor in after.tensors(FAMILIAR).items()}
    assert shapes == {"mean": (32,), "directions": (31, 32), "variances": (32,)}
    assert ".png" not in (calibrated / "model.json").read_text()


def test_rows_have_the_new_fields_after_the_old(screener, grader):
    rows = screener.predict([*PIXELS, *foreign_pictures(), b"junk"], on_error="record")
    old = list(grader.predict(PIXELS[0])[0].to_dict())
    assert rows.to_arrow().column_names == list(rows[0].to_dict()) == old + ADDED
    threshold = screener.spec.calibration.operating_point.threshold
    for row in rows[:-1]:
        assert row.grade_index == np.argmax(np.cumsum(row.probabilities) >= 0.5)
        assert row.confidence == row.probabilities[row.grade_index]
        assert row.grade_low <= row.grade <= row.grade_high
        assert row.at_least == pytest.approx(sum(row.probabilities[2:]))
        assert row.flagged == (row.at_least >= threshold or row.unfamiliar)
    assert sum(row.unfamiliar for row in rows[:100]) <= 5
    assert [row.unfamiliar for row in rows[100:]] == [True, True, True, None]
    assert [rows[-1].to_dict()[name] for name in ADDED] == [None] * 5


def test_greedy_submit_and_a_lone_image_give_the_same(screener):
    def facts(row):
        return row.grade, row.flagged, row.grade_low, row.grade_high, row.unfamiliar

    want = list(map(facts, screener.predict(PIXELS[:20])))
    greedy = screener.predict(PIXELS[:20], greedy=True)
    assert list(map(facts, greedy)) == want and greedy[0].probabilities is greedy[0].score is None
    assert [facts(screener.submit(image).result()) for image in PIXELS[:20]] == want


@pytest.mark.parametrize("rule", ["walk", "likeliest", "median", "cuts"])
@pytest.mark.parametrize("name", ["model", "corn_model"])
def test_torch_gives_the_engines_grade(request, name, rule):
    model = request.getfixturevalue(name)
    labelled = write_labelled(Path("labelled"), model, {"val": 100})
    done = run("calibrate", model, labelled, "--out=new", "--rule", rule)
    assert f"{rule} (stored)" in done.stdout and "recall of 4" in done.stdout
    rows = ordfast.predict(PIXELS, "new", device="cpu", precision="fp32", preprocessed=True)
    got = ordfast.nn.load("new").predict(torch.from_numpy(PIXELS))
    assert got.tolist() == [row.grade_index for row in rows] and len(got.unique()) > 2
    assert rows[0].unfamiliar is not None and "flagged" not in rows[0].to_dict()


def test_the_first_releases_models_are_calibrated_without_torch():
    stored = sorted(path.parent for path in ROOT.glob("tests/promises/stored/1/*/model.json"))
    lines = ["import sys; sys.modules['torch'] = sys.modules['scipy'] = None"]
    lines.append("from ordfast.cli import app")
    for old in stored:
        grades = ModelFolder(old).spec.grades
        for number in range(40):
            file = Path("data", old.name, grades[number % len(grades)], f"{number}.png")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(png(number))
        words = ["calibrate", str(old), f"data/{old.name}", "--out", old.name]
        lines.append(f"app({words}, standalone_mode=False)")
    lines.append(f"app(['explain', '{file}', '--model', '{old.name}', '-o', 'why.png'])")
    python("\n".join(lines))
    assert Path("why.png").exists() and any(ModelFolder(old).int8_backends for old in stored)
    for old in stored:
        new = ModelFolder(old.name)
        assert (new.spec.format_version, new.int8_backends) == (3, ModelFolder(old).int8_backends)
        assert (new.spec.calibration.familiar_limit_int8 is not None) == bool(new.int8_backends)
        assert ordfast.predict(png(), old.name)[0].unfamiliar is False


def test_calibrating_again_keeps_what_was_asked_before(calibrated, labelled):
    done = run("calibrate", calibrated, labelled, "--out=new", "--split=test", "--coverage=0.8")
    assert "calibrating on test images" in done.stderr
    before, after = (ModelFolder(m).spec.calibration for m in (calibrated, "new"))
    assert (after.coverage, after.operating_point.sensitivity) == (0.8, 0.9)
    assert after.operating_point.threshold != before.operating_point.threshold
    with pytest.raises(ordfast.InputError, match="already holds a model"):
        run("calibrate", calibrated, labelled, "--out=new")
    run("calibrate", "new", labelled, "--out=new", "--overwrite", "--at-least=3", "--threshold=0.2")
    point = ModelFolder("new").spec.calibration.operating_point
    assert (point.at_least, point.threshold, point.sensitivity) == ("3", 0.2, None)


def test_training_calibrates_as_the_command_does_and_export_keeps_it():
    data = write_discs(Path("discs"), (70, 50, 60, 50))
    ordfast.train.fit(data, "trained", progress=False, epochs=1, **TINY)
    run("calibrate", "trained", data, "--out=again")
    trained, again = ModelFolder("trained").spec, ModelFolder("again").spec
    assert (trained.rule, trained.calibration.images) == ("median", again.calibration.images)
    assert trained.temperature == pytest.approx(again.temperature, rel=0.01)
    for name in ("tail", "familiar_limit"):
        want = getattr(again.calibration, name)
        assert getattr(trained.calibration, name) == pytest.approx(want, rel=0.02)
    Path("discs/0/0-0.png").unlink()  # So that the split can't be drawn again from its seed.
    assert "trained on these images" in run("eval", data, "--model=again", "--split=all").stderr
    ordfast.train.export(ordfast.nn.load("trained"), "copy")
    assert ModelFolder("copy").spec.calibration == trained.calibration
    assert ModelFolder("copy").read(FAMILIAR) == ModelFolder("trained").read(FAMILIAR)


def test_the_papers_presets_keep_the_walk(model, labelled):
    shutil.copytree(model, "paper")
    edit("paper", lambda spec: spec.update(training={"recipe": {"preset": "paper-pvt"}}))
    run("calibrate", "paper", labelled, "--out=new")
    assert ModelFolder("new").spec.rule == "walk"


def edit(folder, change):
    file = Path(folder, "model.json")
    spec = json.loads(file.read_text())
    change(spec)
    file.write_text(json.dumps(spec))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"rule": "mode"}, "rule"),
        ({"rule": "cuts"}, "cuts are set"),
        ({"rule": "cuts", "cuts": [1, 2, 3]}, "need 4 cuts"),
        ({"rule": "cuts", "cuts": [1, 3, 2, 4]}, "rising order"),
        ({"tail": 1.5}, "tail"),
        ({"coverage": 90}, "coverage"),
        ({"familiar_limit": -1}, "familiar_limit"),
        ({"operating_point": {"at_least": "9", "threshold": 0.5}}, "not one of the grades"),
        ({"operating_point": {"at_least": "2", "threshold": 2}}, "threshold"),
        ({"treshold": 0.3}, "treshold"),
    ],
)
def test_a_calibration_out_of_range_is_refused(calibrated, changes, cause):
    shutil.copytree(calibrated, "bad")
    edit("bad", lambda spec: spec["calibration"].update(changes))
    with pytest.raises(ordfast.ModelError, match=f"model.json is not valid: .*{cause}"):
        ordfast.load("bad")


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("mean", lambda values: values[1:]),
        ("mean", lambda values: values * np.nan),
        ("variances", lambda values: -values),
        ("variances", lambda values: values[:0]),
        ("directions", lambda values: 2 * values),
        ("directions", lambda values: values.astype(np.int32)),
    ],
)
def test_unsound_statistics_are_refused(calibrated, name, change):
    shutil.copytree(calibrated, "bad")
    tensors = ModelFolder("bad").tensors(FAMILIAR)
    data = safetensors.numpy.save(tensors | {name: change(tensors[name])})
    Path("bad", FAMILIAR).write_bytes(data)
    with pytest.raises(ordfast.ModelError, match=f"{FAMILIAR} is damaged"):
        ordfast.load("bad")
    edit("bad", lambda spec: spec["checksums"].update({FAMILIAR: hashlib.sha256(data).hexdigest()}))
    with pytest.raises(ordfast.ModelError, match=f"{FAMILIAR} is not valid"):
        ordfast.load("bad")


@pytest.mark.parametrize("kind", tables.FORMATS)
def test_every_output_has_the_columns_across_shards_and_a_resume(
    photos, calibrated, screener, kind
):
    grade = ["grade", photos, "--model", calibrated, "--device=cpu", "--precision=fp32"]
    run(*grade, "--shard=1/2", "-o", f"second{kind}")
    run(*grade, "--shard=0/2", "-o", f"first{kind}")
    for number, image in enumerate(foreign_pictures() * 2):
        Image.fromarray(image).save(photos / f"odd{number}.png")
    for shard, name in enumerate(["first", "second"]):
        run(*grade, f"--shard={shard}/2", "-o", f"{name}{kind}", "--resume")
    got = {r["id"]: r for name in ("first", "second") for r in tables.read(Path(name + kind))}
    assert got == {
        row.id: pytest.approx(row.to_dict(), abs=1e-5) for row in screener.predict(photos)
    }


def test_grade_uses_the_stored_threshold_unless_told_and_warns_of_drift(photos, calibrated):
    def graded(*flags):
        done = run("grade", photos, "--model", calibrated, *flags)
        return done.stderr, rows_of(done.stdout)

    stored = ModelFolder(calibrated).spec.calibration.operating_point.threshold
    for flags, first, threshold in (
        ([], 2, stored),
        (["--at-least=2"], 2, stored),
        (["--threshold=0.95"], 2, 0.95),
        (["--at-least=3"], 3, 0.5),
    ):
        said, rows = graded(*flags)
        assert f"P(at least {first}) >= {threshold}" in said and "Warning" not in said
        for row in rows:
            chance = sum(float(row[f"p_{grade}"]) for grade in range(first, 5))
            assert row["flagged"] == str(chance >= threshold).lower()
    assert "Unfamiliar: 0" in said
    for number, image in enumerate(foreign_pictures() * 2):
        Image.fromarray(image).save(photos / f"odd{number}.png")
    assert "Warning: 6 of 18 images (33%) are unfamiliar" in graded()[0]
