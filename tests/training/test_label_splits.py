"""Subjects and copies stay on one side, and given splits are used as given."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pydicom
import pytest
import torch
from support.labels import read, table, touch

from ordfast import InputError
from ordfast.labels import read_labels
from ordfast.labels.choosing import images_to_score
from ordfast.labels.recorded import write_splits
from ordfast.labels.splits import folds, with_validation
from ordfast.model.folder import DEFAULT_MODEL, ModelFolder, locate


def sides(dataset, of):
    """How many values of `of` are in one split, and how many in two."""
    return Counter(
        Counter(name for name, _ in {(of(e), e.split) for e in dataset.examples}).values()
    )


@pytest.mark.parametrize(
    "pattern",
    [
        "{grade}/p{n}/view{view}.jpg",
        "{grade}/p{n}/knee_{side}.png",
        "{view}/p{n}/knee.png",
        "train/{grade}/p{n}/visit{view}/a.png",
        "{grade}/site{site}/p{n}/{view}.png",
        "{grade}/p{n}/2024_{side}.png",
        "{grade}/{n}_{side}.png",
        "{grade}/batch{batch}/{n}_{side}.png",
        "{grade}/patient{n}_view{view}.png",
        "{grade}/{n}_{side}_{batch}.png",
        "{grade}/eye{n}-{side[0]}.png",
        "{grade}/e{n}_jpg.rf.{view:032}.jpg",
    ],
)
def test_subjects_come_from_folders_or_names(pattern):
    patients = {}
    for n in range(30):
        for view, side in enumerate(["left", "right"]):
            parts = dict(n=n, grade=n % 3, view=view, side=side, site=n % 2, batch=(n + view) % 9)
            patients[Path("data", pattern.format(**parts))] = n
    touch(*map(str, patients))
    dataset = with_validation(read_labels("data"), 0.3, 0)
    assert (
        sides(dataset, lambda e: patients[e.path]) == sides(dataset, lambda e: e.group) == {1: 30}
    )
    assert dataset.notes[1].startswith("60 images are of 30 subjects, by their")
    assert len({e.group for e in read_labels("data", subjects="none").examples}) == 60


def test_a_few_patients_with_the_same_file_names_are_not_one():
    names = [f"p{n}/knee_{side}.png" for n in range(3) for side in ("left", "right")]
    touch(*(f"images/{name}" for name in names))
    dataset = read("".join(f"{name},{n % 2}\n" for n, name in enumerate(names)))
    assert list(Counter(e.group for e in dataset.examples).values()) == [2, 2, 2]


def test_a_start_that_all_names_share_is_no_subject():
    touch(*(f"data/{n % 2}/case1_2024_left_{n}.png" for n in range(20)))
    assert len({example.group for example in read_labels("data").examples}) == 20


def test_folders_of_grades_or_batches_are_not_subjects():
    for folder in ("{grade}", "batch{batch}"):
        shutil.rmtree("images", ignore_errors=True)
        names = [f"{folder.format(grade=n % 6, batch=n % 4)}/{n}.png" for n in range(60)]
        touch(*(f"images/{name}" for name in names))
        text = "".join(f"{name},{n % 6 if n else 3}\n" for n, name in enumerate(names))
        assert len({example.group for example in read(text).examples}) == 60
    assert len({example.group for example in read(text, subjects="folders").examples}) == 4


@pytest.mark.parametrize(("ids", "subjects"), [("P{}", 6), ("ANON", 12), ("", 12)])
def test_subjects_come_from_dicom_unless_it_was_anonymised(ids, subjects):
    for n in range(12):
        header = pydicom.Dataset()
        header.SOPClassUID, header.SOPInstanceUID = "1.2.3", f"1.2.{n}"
        header.PatientID = ids.format(n // 2)
        Path(f"data/{n % 2}").mkdir(parents=True, exist_ok=True)
        header.save_as(f"data/{n % 2}/{n}.dcm", implicit_vr=True, enforce_file_format=True)
    assert len({example.group for example in read_labels("data").examples}) == subjects


def with_copies():
    """Twenty sets of three files. In each, a copy joins two subjects."""
    for n in range(20):
        touch(f"data/{n % 2}/{n}_left.png", f"data/{n % 2}/{n}_right.png")
    for n in range(20):
        shutil.copy(f"data/{n % 2}/{n}_left.png", f"data/{n % 2 if n else 1}/{n}_again.png")


def test_copies_stay_together_and_conflicts_are_named():
    with_copies()
    dataset = read_labels("data")
    drawn = [with_validation(dataset, 0.3, seed) for seed in range(5)] + folds(dataset, 3, 0)
    for part in drawn:
        assert sides(part, lambda e: e.path.name.split("_")[0]) == {1: 20}
    assert dataset.problems == [
        "copies of one image have conflicting grades, and all are kept (1): "
        "data/0/0_left.png (0) = data/1/0_again.png (1)"
    ]


SPLITS = ["train"] * 6 + ["val"] * 2 + ["test"] * 2


def splits_of(dataset):
    return [e.split for e in sorted(dataset.examples, key=lambda e: int(e.path.stem))]


@pytest.mark.parametrize(
    ("header", "cells", "want"),
    [
        ("phase", "train|valid|test", "train val test"),
        ("fold", "train|val|test", "train val test"),
        ("Usage", "Training|Validation|PrivateTest", "train val test"),
        ("split", "train|eval|test", "train val test"),
        ("split", "train|val|eval", "train val test"),
        ("is_valid", "False|True|True", "train val val"),
        ("is_training_image", "1|0|0", "train test test"),
        ("is_test", "0|0|1", "train train test"),
        ("train,val,test", "1,0,0|0,1,0|0,0,1", "train val test"),
        ("valid", "1|1|0", "None None None"),
        ("status", "valid|valid|invalid", "None None None"),
    ],
)
def test_other_tools_split_columns(header, cells, want):
    touch(*(f"images/{n}.png" for n in range(10)))
    cell = dict(zip(["train", "val", "test"], cells.split("|"), strict=True))
    text = f"image,label,{header}\n" + "".join(
        f"{n}.png,{n % 2},{cell[split]}\n" for n, split in enumerate(SPLITS)
    )
    assert list(map(str, splits_of(read(text))[5::2])) == want.split()
    assert splits_of(read(text, columns={"split": "none"})) == [None] * 10


@pytest.mark.parametrize(
    "folders", ["train eval test", "Train_set Val_set Test_set", "train2019 val2019 test2019"]
)
def test_other_tools_split_folders(folders):
    named = dict(zip(("train", "val", "test"), folders.split(), strict=True))
    touch(*(f"images/{named[split]}/{n % 2}/{n}.png" for n, split in enumerate(SPLITS)))
    assert splits_of(read_labels("images")) == SPLITS
    assert splits_of(read("".join(f"{n}.png,{n % 2}\n" for n in range(10)))) == SPLITS


def test_a_fold_column_gives_the_folds():
    touch(*(f"images/{n}.png" for n in range(9)))
    dataset = read("image,label,kfold\n" + "".join(f"{n},{n % 2},{n // 3 + 1}\n" for n in range(9)))
    assert [e.path.stem for e in folds(dataset, 3, 0)[1].split("test")] == ["3", "4", "5"]


@pytest.mark.parametrize(
    ("file", "image", "header"),
    [
        ("labels_{}.csv", "images/{n}.png", False),
        ("{}.csv", "{split}_images/{n}.png", True),
        ("{}.txt", "{grade}/{n}.png", False),
        ("{}/metadata.csv", "{split}/{n}.png", True),
        ("{}/_classes.csv", "{split}/{n}.png", True),
    ],
)
def test_a_file_for_each_split(file, image, header):
    touch(*(f"d/{image.format(n=n, split=s, grade=n % 2)}" for n, s in enumerate(SPLITS)))
    for split in ("train", "val", "test"):
        rows = [(f"{n}.png", n % 2) for n in range(10) if SPLITS[n] == split]
        table(f"d/{file.format(split)}", [("image", "label")] * header + rows)
    assert splits_of(read_labels("d")) == SPLITS
    named = [f"d/{file.format(split)}" for split in ("val", "train")]
    assert splits_of(read_labels("d", named)) == SPLITS[:8]
    assert splits_of(read_labels("d", named[1])) == [None] * 6


def test_files_for_splits_stand_in_for_one_of_everything_and_may_repeat_names():
    touch("d/train/1.png", "d/train/2.png", "d/val/1.png", "d/test/9.png")
    table("d/labels_train.csv", [(1, 0), (2, 1)])
    table("d/labels_val.csv", [(1, 1)])
    table("d/labels_test.csv", [("id",), (9,)])
    table("d/labels.csv", [(1, 0), (2, 1), (1, 1)])
    dataset = read_labels("d")
    assert [(str(e.path), e.grade, e.split) for e in dataset.examples] == [
        ("d/train/1.png", "0", "train"),
        ("d/train/2.png", "1", "train"),
        ("d/val/1.png", "1", "val"),
    ]
    assert "d/labels.csv isn't read, since each split has a file" in dataset.notes


def trained_on(data):
    drawn = with_validation(read_labels(data), 0.3, 5)
    training = {"recipe": {"validation_share": 0.3, "seed": 5}, "labels": drawn.record()}
    touch("model.run/lock")
    spec = json.loads((locate(DEFAULT_MODEL) / "model.json").read_text())
    Path("model").mkdir()
    Path("model/model.json").write_text(json.dumps(spec | {"training": training}))
    write_splits(drawn, Path("model.run"))
    return drawn


def test_our_own_list_of_splits_is_a_label_file():
    with_copies()
    drawn = trained_on("data")
    assert read_labels("model.run/splits.jsonl").examples == drawn.examples
    Path("data").rename("moved")
    assert read_labels("moved", "model.run/splits.jsonl").fingerprint() == drawn.fingerprint()


@pytest.mark.parametrize("keeps_run", [True, False])
@pytest.mark.parametrize("split", ["val", "train", "test"])
def test_eval_finds_the_split_that_training_drew(keeps_run, split):
    touch(*(f"data/{'train' if n > 3 else 'test'}/{n % 2}/{n}.png" for n in range(24)))
    drawn, warnings = trained_on("data"), []
    if not keeps_run:
        shutil.rmtree("model.run")
    _, chosen, _ = images_to_score(
        read_labels("data"), split, [ModelFolder("model")], warnings.append
    )
    assert [e.path for e in chosen.examples] == [e.path for e in drawn.split(split)] != []
    assert len(warnings) == (split != "test")


def test_a_split_is_never_drawn_again_from_other_data():
    touch(*(f"data/{n % 2}/{n}.png" for n in range(20)))
    trained_on("data").split("val")[0].path.unlink()
    warnings = []
    images_to_score(read_labels("data"), "val", [ModelFolder("model")], warnings.append)
    assert warnings[0] == "only 5 of the model's 6 validation images are here"
    shutil.rmtree("model.run")
    with pytest.raises(InputError, match=r"no split val.*splits\.jsonl"):
        images_to_score(read_labels("data"), "val", [ModelFolder("model")], warnings.append)


def under_both_rules():
    """The rules have changed for its patients' folders, its copies and its -1."""
    for n in range(24):
        touch(
            f"data/{n % 4 - 1}/p{n // 2}/{n}.png", f"data/{n % 4 - 1}/p{n // 2}/{n // 2}_left.png"
        )
        shutil.copy(f"data/{n % 4 - 1}/p{n // 2}/{n}.png", f"data/{n % 4 - 1}/copy{n}.png")


def test_a_run_of_the_first_release_resumes_on_the_splits_that_it_lists():
    from ordfast.train.learning.run import Run
    from ordfast.train.planning import Planner

    under_both_rules()
    began = with_validation(read_labels("data", grades=["-1", "0", "1", "2"]), 0.5, 7)
    run = Run(Path("out"))
    write_splits(began, run.folder)
    torch.save({"format_version": 1}, run.checkpoint)
    shutil.move("data", "moved")
    resumed = Planner("moved", {}, Path("out"), resume=True).one({})
    assert resumed.dataset.fingerprint() == began.fingerprint()
    assert (resumed.recipe.loss, resumed.recipe.srgb) == ("own", False)

    torch.save({"format_version": 2, "labels_version": 2}, run.checkpoint)
    resumed = Planner("moved", {}, Path("out"), resume=True).one({})
    assert (resumed.dataset.grades, resumed.recipe.srgb) == (("0", "1", "2"), True)
