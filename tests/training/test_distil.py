"""A student that stands alone, and a cascade, which users must be able to take for one model."""

import json
import re
import shutil
from pathlib import Path

import msgspec
import numpy as np
import pytest
from PIL import Image
from support.calibrated import foreign_pictures, run
from support.commands import rows_of
from support.pictures import picture, write_folder
from support.tasks import TINY_FLAGS, accuracy

import ordfast
from ordfast.engine.members import MOST_TILT, TiltTest
from ordfast.images.resize import shrunk
from ordfast.model.folder import ModelFolder
from ordfast.model.members import Members
from ordfast.model.writing import Contents, write_files

NEW = [picture(seed) for seed in range(5000, 5400)]
STUDENT = [*TINY_FLAGS, "--set=stage=1", "--set=jitter=0", "--set=flip=false", "--epochs=5"]


def loaded(model, precision="fp32"):
    return ordfast.load(model, device="cpu", precision=precision)


def grades(model, precision="fp32"):
    with loaded(model, precision) as grader:
        return np.array([row.grade_index for row in grader.predict(NEW)])


def members(cascade):
    for name, contents in zip(
        ("student", "teacher"), Members.of(ModelFolder(cascade)).models, strict=True
    ):
        Path(name).mkdir()
        write_files(Path(name), *contents)
    return "teacher", "student"


@pytest.fixture(scope="module")
def distilled(tmp_path_factory, calibrated):
    root = tmp_path_factory.mktemp("distil")
    photos, flags = write_folder(root / "photos", 700), ["--set=validation_share=0.4", *STUDENT]
    for number, stray in enumerate(foreign_pictures()):
        Image.fromarray(stray).save(photos / f"stray-{number}.png")
    done = run("distil", calibrated, photos, "--out", root / "m", "--max-changed=0.1", *flags)
    return root / "m", done.stderr


@pytest.fixture
def cascade(distilled):
    return distilled[0]


def test_a_cascade_keeps_its_limit_on_new_images_and_passes_on_only_some(distilled, calibrated):
    cascade, said = distilled
    stored = ModelFolder(cascade).spec.cascade
    assert stored.changed < stored.promised <= 0.1
    assert 0.02 < stored.passed_on < 0.9
    assert f"passes {stored.passed_on:.1%} on to the teacher" in said
    assert 0 < np.mean(grades(cascade) != grades(calibrated)) <= 0.1
    assert np.mean(grades(members(cascade)[1]) != grades(calibrated)) > 0.1


def test_a_cascade_keeps_its_teachers_threshold_and_referrals(cascade, calibrated):
    ours, theirs = (ModelFolder(m).spec.calibration.operating_point for m in (cascade, calibrated))
    assert (ours.threshold, ours.sensitivity, ours.promised) == (theirs.threshold, 0.9, None)
    flags = [[row.flagged for row in ordfast.predict(NEW, m)] for m in (cascade, calibrated)]
    assert np.not_equal(*flags).mean() <= 0.1


def test_a_cascade_never_clears_in_silence_what_its_teacher_finds_unfamiliar(calibrated):
    def archive(first):
        noise = np.random.default_rng(first).integers(0, 256, (90, 48, 48, 3), np.uint8)
        return [*(np.asarray(picture(seed)) for seed in range(first, first + 210)), *noise]

    Path("photos").mkdir()
    for number, pixels in enumerate(archive(0)):
        Image.fromarray(pixels).save(f"photos/{number}.png")
    flags = ["--max-changed=0.1", *STUDENT, "--epochs=1", "--set=validation_share=0.6"]
    run("distil", calibrated, "photos", "--out=m", *flags)
    flagged = [
        [row.flagged for row in ordfast.predict(archive(7000), m)] for m in ("m", calibrated)
    ]
    assert np.not_equal(*flagged).mean() <= ModelFolder("m").spec.cascade.promised


def test_a_student_has_no_threshold_until_it_meets_labels(calibrated):
    flags = [*STUDENT, "--epochs=1"]
    said = run("distil", calibrated, write_folder(Path("photos"), 60), "--out=m", *flags).stderr
    assert "the student has no threshold" in said
    assert ModelFolder("m").spec.calibration.operating_point is None
    assert ordfast.predict(NEW[0], "m")[0].flagged is None


def test_a_cascades_rows_have_each_members_own_offsets(cascade):
    models = Members.of(ModelFolder(cascade))
    for number, offsets in enumerate([(0.5, 0, -1, 0, 0.2), (-0.3, 1, 0, 0, -1)]):
        spec, files = models.models[number]
        calibration = msgspec.structs.replace(spec.calibration, offsets=offsets)
        models.models[number] = Contents(
            msgspec.structs.replace(spec, calibration=calibration), files
        )
    Path("shifted").mkdir()
    write_files(Path("shifted"), *models.assembled())
    teacher, student = members("shifted")
    with loaded("shifted") as both, loaded(teacher) as large, loaded(student) as small:
        pixels = np.stack([both.preprocess(image) for image in NEW[:60]])
        got, *wanted = (
            np.array([row.probabilities for row in grader.predict(seen, preprocessed=True)])
            for grader, seen in ((both, pixels), (large, pixels), (small, shrunk(pixels, (32, 32))))
        )
    of_teacher, of_student = np.abs(got - wanted).max(2) < 1e-5
    assert (of_teacher != of_student).all() and 0 < of_teacher.sum() < 60


def test_an_archives_strays_do_not_become_familiar(distilled):
    cascade, said = distilled
    assert "unfamiliar to the teacher" in said
    assert "stray" not in cascade.with_suffix(".run").joinpath("splits.jsonl").read_text()
    assert np.mean([row.unfamiliar for row in ordfast.predict(NEW, cascade)]) < 0.06


def test_each_row_is_the_students_or_the_teachers_whatever_its_neighbours(cascade, calibrated):
    with loaded(cascade) as both, loaded(calibrated) as large, loaded(members(cascade)[1]) as small:
        pixels = np.stack([both.preprocess(image) for image in NEW[:60]])
        rows, teachers = both.predict(NEW[:60]), large.predict(NEW[:60])
        students = small.predict(shrunk(pixels, (32, 32)), preprocessed=True)
        shares = np.array([row.probabilities for row in students])
        unsure = TiltTest(both.spec, small.spec, True).unsure(shares, both.spec.cascade.tilt)
        assert 0 < unsure.sum() < 60
        for index, row in enumerate(rows):
            want = (teachers if unsure[index] else students)[index]
            assert row.probabilities == pytest.approx(want.probabilities, abs=1e-5)
            assert row.unfamiliar == students[index].unfamiliar
            assert both.predict(NEW[index], greedy=True)[0].grade == row.grade
        np.testing.assert_allclose(
            both.embed(NEW[:60]),
            small.embed(shrunk(pixels, (32, 32)), preprocessed=True),
            atol=1e-5,
        )
        for index in (unsure.argmax(), unsure.argmin()):
            explanation = both.explain(NEW[index])
            assert explanation.row.grade == rows[index].grade
            lower = sum(rows[index].probabilities[:3])
            assert explanation.steps[0].probabilities[0] == pytest.approx(lower, abs=1e-4)


def test_the_commands_say_how_much_was_passed_on(cascade, labelled):
    done = run("grade", labelled, "--model", cascade, "--precision=fp32", "-o", "rows.csv")
    passed = int(re.search(r"Passed on to the teacher: (\d+) of 600", done.stderr)[1])
    assert rows_of(Path("rows.csv").read_text())[0].keys() >= {"flagged", "grade_low", "unfamiliar"}
    flags = ["--model", cascade, "--precision=fp32", "--split=all"]
    scores = json.loads(run("eval", labelled, *flags, "--json").stdout)
    assert 0 < scores["passed_on"] == passed < 600
    assert "haven't met real labels" in run("eval", labelled, *flags).stdout
    assert json.loads(run("info", cascade, "--json").stdout)["student"]["size"] == 32


def test_calibrating_keeps_the_limit_under_the_new_rule(cascade, labelled):
    run("calibrate", cascade, labelled, "--out=new", "--rule=cuts")
    assert 0 < np.mean(grades("new") != grades(members("new")[0])) <= 0.1
    done = run("eval", labelled, "--model=new", "--precision=fp32", "--json")
    scores = json.loads(done.stdout)
    assert (scores["rule"], scores["coverage"]) == ("cuts", pytest.approx(0.9, abs=0.06))
    assert "haven't met" not in run("eval", labelled, "--model=new").stdout


def test_quantising_gives_both_models_int8(cascade, labelled):
    run("quantize", cascade, labelled, "--out=int8", "--max-changed=0.2", "--images=90")
    run("calibrate", "int8", labelled, "--out=again")
    for model in ("int8", "again"):
        folder = ModelFolder(model)
        assert folder.int8_on_cpus and folder.student.int8_on_cpus
        assert folder.spec.calibration.familiar_limit_int8
        assert folder.spec.scores["int8"]["changed"] <= 0.2
        assert np.mean(grades(model, "int8") != grades(model)) <= 0.2
    assert (grades("int8") == grades(cascade)).all()


@pytest.mark.parametrize("file", ["student.model.json", "student.weights.safetensors"])
def test_a_students_files_are_checked_too(cascade, file):
    shutil.copytree(cascade, "copy")
    with Path("copy", file).open("ab") as stream:
        stream.write(b" ")
    with pytest.raises(ordfast.ModelError, match=f"{file} is damaged"):
        loaded("copy")


def test_a_single_model_replaces_all_of_a_cascade(cascade, model):
    shutil.copytree(cascade, "copy")
    ordfast.train.export(ordfast.nn.load(model), "copy", overwrite=True)
    assert not list(Path("copy").glob("student.*"))


def test_what_needs_one_network_refuses_a_cascade(cascade, labelled):
    for attempt in (
        lambda: ordfast.nn.load(cascade),
        lambda: run("train", labelled, "--init", cascade, "--out=m"),
        lambda: run("distil", cascade, labelled, "--out=m"),
    ):
        with pytest.raises(ordfast.ModelError, match="is a cascade"):
            attempt()


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--trim", "trim must be"), ("--image-size=64", "at most the teacher's 48")],
)
def test_a_cascades_student_reads_as_its_teacher_does(calibrated, labelled, flag, message):
    with pytest.raises(ordfast.InputError, match=message):
        run("distil", calibrated, labelled, "--out=m", "--max-changed=0.1", flag)


def test_a_student_learns_from_unlabelled_images_and_claims_no_scores(disc_model, discs):
    Path("archive").mkdir()
    for number, image in enumerate(sorted(discs.glob("[tv][ra]*/*/*.png"))):
        shutil.copy(image, f"archive/scan{number}.png")
    Path("archive/damaged.png").write_bytes(b"x")
    flags = [*TINY_FLAGS, "--head=softmax", "--epochs=12"]
    assert "damaged.png" in run("distil", disc_model, "archive", "--out=m", *flags).stderr
    spec = ModelFolder("m").spec
    assert (spec.cascade, spec.scores, spec.head) == (None, {}, "softmax")
    assert spec.training["teacher"] == ModelFolder(disc_model).model_id
    assert accuracy("m") >= 0.9


def test_an_uncalibrated_teacher_with_another_head_keeps_its_grades(corn_model):
    flags = ["--out=m", "--max-changed=0", *STUDENT, "--epochs=1", "--set=validation_share=0.7"]
    said = run("distil", corn_model, write_folder(Path("photos"), 300), *flags).stderr
    assert "too few to show that at most 0%" in said
    assert ModelFolder("m").spec.rule == "walk"
    assert np.mean(grades("m") != grades(corn_model)) <= 0.02


@pytest.mark.parametrize("rule", ["walk", "likeliest", "median"])
def test_doubt_grows_with_the_tilt_from_none_to_all(calibrated, rule):
    spec = ModelFolder(calibrated).spec
    spec = msgspec.structs.replace(
        spec, calibration=msgspec.structs.replace(spec.calibration, rule=rule, cuts=None)
    )
    shares = np.vstack([np.random.default_rng(0).dirichlet([0.3] * 5, 300), np.eye(5)])
    unsure = np.array(
        [TiltTest(spec, spec, True).unsure(shares, t) for t in (0, 0.1, 1, 3, MOST_TILT)]
    )
    assert not unsure[0].any() and unsure[-1].all()
    assert (unsure[1:] >= unsure[:-1]).all() and len(set(unsure.sum(1))) == 5
