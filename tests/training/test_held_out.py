"""By default, nothing that a model learned from is scored, or sets what it promises."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.calibrated import run
from support.tasks import TINY_FLAGS, disc, fit, write_discs

import ordfast
from ordfast.labels.sketch import overlaps, sketch_of
from ordfast.model.folder import ModelFolder


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("no-splits")
    fit(write_discs(root / "data", (60,) * 4), root / "model", epochs=2)
    return root


@pytest.fixture(autouse=True)
def _with_a_copy(trained, _in_a_new_folder):
    shutil.copytree(trained, Path(), dirs_exist_ok=True)


def listed(split, model="model"):
    rows = map(json.loads, Path(f"{model}.run/splits.jsonl").read_text().splitlines())
    return {Path(row["image"]).name for row in rows if row["split"] == split}


def scored(found):
    return {Path(row.id).name for row in found.rows}


def test_data_with_no_splits_is_scored_on_its_validation_images():
    found = ordfast.evaluate("data", "model")
    assert (found.scores["split"], scored(found)) == ("val", listed("val"))
    assert found.scores["trained_on"] == 204
    assert any("36 of these images also chose the model's epoch" in w for w in found.warnings)
    disc(0, 900).save("data/0/new.png")
    assert scored(ordfast.evaluate("data", "model")) == listed("val") | {"new.png"}


def test_a_model_without_its_run_folder_still_knows_its_training_set():
    wanted = listed("val")
    shutil.rmtree("model.run")
    assert scored(ordfast.evaluate("data", "model")) == wanted
    disc(0, 900).save("data/0/new.png")
    with pytest.raises(ordfast.InputError, match="trained on many of these images"):
        ordfast.evaluate("data", "model")
    with pytest.raises(ordfast.InputError, match="trained on many of these images"):
        ordfast.calibrate("model", "data", "new")
    asked = ordfast.evaluate("data", "model", split="all")
    assert any("trained on many of these" in text for text in asked.warnings)
    others = ordfast.evaluate(write_discs(Path("others"), first=1000), "model")
    assert not any("train" in text for text in others.warnings)


@pytest.mark.parametrize("count", [60, 2000])
def test_a_sketch_knows_its_set_but_not_one_of_its_images(count):
    members, others = ([f"{word}{n}" for n in range(count)] for word in ("in", "out"))
    sketch = sketch_of(members)
    assert overlaps(sketch, [*members[3:], *others[:3]]) and not overlaps(sketch, others)
    assert not any(overlaps(sketch, [one]) for one in members)
    assert len(sketch) * 4 <= count


def test_test_images_that_are_copies_of_training_images_are_left_out_and_counted():
    write_discs(Path("other/test"), (5,) * 4, 1000)
    for number, name in enumerate(sorted(listed("train"))[:3]):
        shutil.copy(f"data/{name[0]}/{name}", f"other/test/{name[0]}/copy{number}.png")
    found = ordfast.evaluate("other", "model")
    assert (found.scores["images"], found.scores["trained_on"]) == (20, 3)
    assert "Left out: 3 that the model has met" in str(found)


def test_calibration_takes_every_image_that_did_not_train_it_and_eval_then_knows_them():
    write_discs(Path("site"), (35,) * 4, 1000)
    for name in [*listed("val"), *sorted(listed("train"))[:10]]:
        shutil.copy(f"data/{name[0]}/{name}", f"site/{name[0]}/{name}")
    assert ordfast.calibrate("model", "site", "new").scores["images"] == 140 + 36
    found = ordfast.evaluate("site", "new")
    assert any("176 of these images also chose" in text for text in found.warnings)


def test_a_test_share_stays_out_of_everything(monkeypatch):
    run("train", "data", "--out=kept", "--test-share=0.25", "--epochs=1", *TINY_FLAGS)
    tested = listed("test", "kept")
    assert len(tested) == 60 and not tested & (listed("train", "kept") | listed("val", "kept"))
    assert ordfast.calibrate("kept", "data", "calibrated").scores["images"] == 28
    done = run("quantize", "calibrated", "data", "--out=int8", "--max-changed=1")
    assert "Choosing layers on 60 images, and checking on 120" in done.stderr
    run("distil", "kept", "data", "--out=small", "--epochs=1", *TINY_FLAGS)
    for model in ("kept", "calibrated", "int8", "small"):
        found = ordfast.evaluate("data", model)
        assert (found.scores["split"], scored(found)) == ("test", tested)
        assert not any("chose" in text for text in found.warnings)
    shutil.rmtree("kept.run")
    assert scored(ordfast.evaluate("data", "kept")) == tested


def test_carrying_on_never_weakens_a_calibration_in_silence():
    write_discs(Path("corrections"), (10,) * 4, 1000)
    with pytest.raises(ordfast.InputError, match=r"8 images to calibrate on.*--calibrate-on"):
        run("train", "corrections", "--init=model", "--out=newer", "--epochs=1")
    assert not Path("newer.run").exists()
    run("train", "corrections", "--init=model", "--out=newer", "--epochs=1", "--calibrate-on=data")
    calibration = ModelFolder("newer").spec.calibration
    assert (calibration.images, listed("val", "newer")) == (36, listed("val"))
    assert calibration.familiar_limit and len(listed("train", "newer")) == 40


def test_what_is_made_from_a_model_without_its_run_folder_knows_its_images_too():
    wanted = listed("val")
    shutil.rmtree("model.run")
    run("train", "data", "--init=model", "--out=newer", "--epochs=1", "--seed=3")
    assert listed("val", "newer") == wanted
    with pytest.raises(ordfast.InputError, match="needs subjects that model has never met"):
        run("distil", "model", "data", "--out=small", "--test-share=0.2")
    disc(0, 900).save("data/0/new.png")
    with pytest.raises(ordfast.InputError, match="trained on many of these images"):
        run("train", "data", "--init=model", "--out=other")
    found = ordfast.quantize("model", "data", "int8", max_changed=1)
    assert any("most of these images trained the model" in text for text in found.warnings)


def test_a_model_remembers_its_subject_column():
    files = sorted(path.relative_to("data") for path in Path("data").glob("*/*"))
    rows = [f"{file},{file.parent},a{n // 6}" for n, file in enumerate(files)]
    Path("data/labels.csv").write_text("\n".join(["image,label,animal", *rows]))
    run("train", "data", "--out=new", "--subject-column=animal", "--epochs=1", *TINY_FLAGS)
    scores = ordfast.calibrate("new", "data", "again").scores
    assert scores["images"] == 6 * scores["subjects"]
    found = ordfast.evaluate(write_discs(Path("others"), first=1000), "new")
    assert any("nothing says whose these are" in text for text in found.warnings)


def test_copies_count_as_one_subject():
    for file in list(write_discs(Path("new"), (4,) * 4, 1000).glob("*/*")):
        shutil.copy(file, file.with_stem(f"copy of {file.stem}"))
    assert ordfast.evaluate("new", "model").scores["subjects"] == 16


@pytest.mark.parametrize("header", ["id,grade,confidence,quality", "image,grade,p_age,p_sex"])
def test_peoples_own_columns_are_not_taken_for_a_models(header):
    files = sorted(p.relative_to("new") for p in write_discs(Path("new"), first=1000).glob("*/*"))
    rows = [f"{file},{file.parent},{n % 3},{n % 2}" for n, file in enumerate(files)]
    Path("new/labels.csv").write_text("\n".join([header, *rows]))
    assert ordfast.evaluate("new", "model").labels == [file.parent.name for file in files]


def test_one_mistyped_label_is_an_error_for_jobs_that_can_do_without_labels():
    rows = [f"{path.relative_to('data')},{path.parent.name}" for path in Path("data").glob("*/*")]
    Path("data/labels.csv").write_text("\n".join(["image,label", *rows[1:], f"{rows[0]}x"]))
    for command in ("quantize", "distil"):
        with pytest.raises(ordfast.InputError, match=r"\dx are not on the scale"):
            run(command, "model", "data", "--out=new")
    Path("data/labels.csv").unlink()
    Path("data/3").rename("data/3x")
    with pytest.raises(ordfast.InputError, match="3x are not on the scale"):
        run("quantize", "model", "data", "--out=new")
    found = ordfast.quantize("model", "data", "new", max_changed=1, label_column="none")
    assert found.scores["accuracy"]["int8"] is None


def test_a_models_own_grades_are_never_taken_for_labels():
    run("grade", write_discs(Path("new"), (5,) * 4, 1000), "--model=model", "-o", "grades.csv")
    with pytest.raises(ordfast.InputError, match="holds a model's own grades"):
        ordfast.evaluate(".", "model", labels="grades.csv")
    header, *rows = Path("grades.csv").read_text().splitlines()
    wrong = [str((int(row.split(",")[1]) + 1) % 4) for row in rows]
    lines = [f"{header},corrected_grade", *map(",".join, zip(rows, wrong, strict=True))]
    Path("corrected.csv").write_text("\n".join(lines))
    found = ordfast.evaluate(".", "model", labels="corrected.csv")
    assert (found.labels, found.scores["accuracy"]) == (wrong, 0)


@pytest.mark.parametrize("name", ["record_id", "StudyID", "Hospital No"])
def test_a_repeated_id_column_is_asked_about(name):
    files = sorted(path.relative_to("data") for path in Path("data").glob("*/*"))
    rows = [f"{n // 3},visit{n % 3},{file},{file.parent}" for n, file in enumerate(files)]
    Path("data/labels.csv").write_text("\n".join([f"{name},event,photo,dr_severity", *rows]))
    with pytest.raises(ordfast.InputError, match=f"--subject-column {name}"):
        run("train", "data", "--out=new")
    for column, subjects in ((name, 80), ("none", 240)):
        found = ordfast.evaluate("data", "model", split="all", subject_column=column)
        assert found.scores["subjects"] == subjects


def test_by_gives_each_values_scores_with_intervals():
    files = sorted(p.relative_to("new") for p in write_discs(Path("new"), first=1000).glob("*/*"))
    sites = np.array(["north", "<south>", ""])[np.arange(len(files)) % 3]
    rows = [f"{file},{file.parent},{site}" for file, site in zip(files, sites, strict=True)]
    Path("new/labels.csv").write_text("\n".join(["image,label,Site", *rows]))
    found = ordfast.evaluate("new", "model", by="site", at_least=2, report="page.html")
    right = np.array([row.grade for row in found.rows]) == found.labels
    for name, cell in (("north", "north"), ("<south>", "<south>"), ("(blank)", "")):
        part = found.scores["categories"][name]
        low, high = part["intervals"]["accuracy"]
        assert low <= part["accuracy"] == pytest.approx(right[sites == cell].mean())
        assert part["accuracy"] <= high and f"{low:.1%} to {high:.1%}" in str(found)
        assert part["screening"]["threshold"] == 0.5
    assert "&lt;south&gt;" in Path("page.html").read_text()
    assert "Labels of 3 inside their range" in str(found)
    for data, cause in (("new", "no column camera"), ("data", "no label file")):
        with pytest.raises(ordfast.InputError, match=cause):
            ordfast.evaluate(data, "model", by="camera")
