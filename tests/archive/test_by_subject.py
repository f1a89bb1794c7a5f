"""`grade --by-subject` gives what `eval --by-subject` scores."""

import csv
import io
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.archives import tarred, zipped
from support.calibrated import foreign_pictures, run
from support.commands import ordfast as command
from support.files import data_set, saved
from support.pictures import png, write_folder
from typer.testing import CliRunner

import ordfast
from ordfast.archive import subjects, tables
from ordfast.cli import app

pytestmark = pytest.mark.usefixtures("in_a_new_folder")


@pytest.fixture
def truth(labelled):
    """Each subject's labels. Its two images are in the folders of their grades."""
    with (labelled / "labels.csv").open() as text:
        rows = list(csv.DictReader(text))[:80]
    for number, row in enumerate(rows):
        Path("eyes", row["label"]).mkdir(parents=True, exist_ok=True)
        name = f"eyes/{row['label']}/{100 + number // 2}_{('left', 'right')[number % 2]}.png"
        shutil.copy(labelled / row["image"], name)
    return np.array([int(row["label"]) for row in rows]).reshape(-1, 2)


@pytest.mark.parametrize(("pooling", "kind"), [("worst", ".csv"), ("mean", ".parquet")])
def test_the_table_gives_evals_figures(calibrated, truth, pooling, kind):
    run("grade", "eyes", "--model", calibrated, "-o", f"rows{kind}", f"--by-subject={pooling}")
    table = list(tables.read(Path(f"rows.subjects{kind}")))
    labels = truth.max(1) if pooling == "worst" else np.floor(truth.mean(1) + 0.5)
    scores = ordfast.evaluate("eyes", calibrated, by_subject=pooling).scores
    grades, flagged = (
        np.array([row[name] for row in table]) for name in ("grade_index", "flagged")
    )
    assert [row["subject"] for row in table] == [str(100 + n) for n in range(40)]
    assert np.abs(grades - labels).mean() == pytest.approx(scores["mae"])
    assert flagged[labels >= 2].mean() == pytest.approx(scores["screening"]["sensitivity"])
    assert flagged.mean() == pytest.approx(scores["screening"]["flagged"])
    assert all(Path(row["decided_by"]).name.startswith(row["subject"]) for row in table)


def test_a_failed_or_unfamiliar_image_never_clears_its_subject(model, labelled, corn_model):
    ordfast.calibrate(model, labelled, "strict", at_least=4, threshold=1)
    for number, name in enumerate(["=cmd", "b", "c", "d", "e", "f"]):
        Path("visits", name).mkdir(parents=True)
        Path("visits", name, "1.png").write_bytes(png(1000 + number))
    Path("visits/b/2.png").write_bytes(b"cut")
    Image.fromarray(foreign_pictures()[0]).save("visits/c/2.png")
    Path("visits/f/1.png").write_bytes(b"cut")
    flags = ["--model=strict", "--model", corn_model, "-o", "rows.csv", "--by-subject=worst"]
    command("grade", "visits", *flags, status=3)
    rows = list(tables.read(Path("rows.subjects.csv")))
    got = [
        (r["subject"], r["images"], r["strict.flagged"], r["strict.decided_by"][7:]) for r in rows
    ]
    assert got[:3] == [
        ("=cmd", "1", False, "=cmd/1.png"),
        ("b", "2", True, "b/2.png"),
        ("c", "2", True, "c/2.png"),
    ]
    assert (rows[-1]["strict.grade"], rows[-1]["strict.flagged"], rows[-1]["errors"]) == (
        None,
        True,
        "1",
    )
    assert rows[0]["corn.grade"] and "'=cmd" in Path("rows.subjects.csv").read_text()


def test_with_no_sign_of_subjects_it_asks_and_keeps_the_rows(model):
    grade = ["grade", write_folder(Path("photos"), 6), "--model", model, "-o", "rows.csv"]
    with pytest.raises(ordfast.InputError, match="pass --subjects"):
        run(*grade, "--by-subject=mean")
    said = run(*grade, "--by-subject=mean", "--subjects=folders", "--resume").stderr
    assert "6 rows are from earlier runs" in said and "with 1 subjects" in said


def write(files):
    for name, data in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data)


def patients(root, numbers=range(6)):
    return {f"{root}P{n}/{view}.png": png(2 * n + view) for n in numbers for view in range(2)}


def dicoms(name):
    pixels = np.arange(4096, dtype=np.uint16).reshape(64, 64)
    return {
        name.format(n, view): saved(data_set(pixels, PatientID=f"MRN{n}"))
        for n in range(6)
        for view in ("left", "right")
    }


def graded(model, *arguments):
    """Each subject's count of errors, and what was said. One with any must be flagged."""
    flags = [f"--model={model}", "--at-least=4", "--threshold=1", "--by-subject=worst"]
    given = ["grade", *map(str, arguments), *flags, "-o", "rows.csv", "--overwrite"]
    done = CliRunner().invoke(app, given, catch_exceptions=False)
    rows = list(tables.read(Path("rows.subjects.csv")))
    assert all(row["flagged"] == (row["errors"] != "0") for row in rows)
    return {row["subject"]: int(row["errors"]) for row in rows}, done.stderr


@pytest.mark.parametrize("name", ["dcm/P{}/{}.dcm", "dcm/P{0}/{0}_{1}.dcm", "dcm/P{}/{}/image.dcm"])
def test_a_file_with_no_readable_patient_counts_against_its_folders(model, name):
    write(dicoms(name) | {name.format(0, "left"): b"", "dcm/lost/1.dcm": b""})
    errors, said = graded(model, "dcm")
    assert errors == {f"MRN{n}": int(n == 0) for n in range(6)} | {"dcm/lost/1.dcm": 1}
    assert "nothing says whose they are" in said


def test_a_broken_archive_counts_against_each_subject_in_it(model):
    whole = tarred(dict(sorted(patients("").items(), key=lambda pair: pair[0][3:])))
    with tarfile.open(fileobj=io.BytesIO(whole)) as archive:
        half = archive.getmembers()[6].offset
    write({"a.tar": whole[:half].ljust(len(whole), b"\0")} | patients("a.tar0/", [6]))
    errors, said = graded(model, "a.tar", "a.tar0")
    assert errors == {f"P{n}": int(n < 6) for n in range(7)}
    assert "may lack subjects" in said


def test_inputs_at_different_depths_keep_their_subjects_apart(model):
    files = patients("A/") | patients("B/2024/", range(6, 12))
    write(files)
    for inputs in (["A", "B/2024"], [Path("A").absolute(), "B/2024"], ["A/*/*.png", "B/2024/*"]):
        assert graded(model, *inputs)[0] == {f"P{n}": 0 for n in range(12)}
    assert graded(model, *Path("A").iterdir())[0] == {f"P{n}": 0 for n in range(6)}
    with pytest.raises(ordfast.InputError, match="different depths"):
        graded(model, *files)


def test_dicom_in_an_archive_needs_another_rule(model):
    write({"d.zip": zipped(dicoms("P{}/{}.dcm"))})
    with pytest.raises(ordfast.InputError, match="--subjects folders"):
        graded(model, "d.zip", "--subjects=dicom")
    assert not Path("rows.csv").exists()
    with pytest.raises(ordfast.InputError, match="--subjects folders"):
        graded(model, "d.zip")
    assert graded(model, "d.zip", "--subjects=folders")[0] == {f"P{n}": 0 for n in range(6)}


@pytest.mark.parametrize("kind", tables.FORMATS)
def test_the_table_replaces_no_ones_file_and_outlives_no_rows(model, kind, monkeypatch):
    table, grade = Path(f"rows.subjects{kind}"), ["grade", "A", "--model", model, f"-orows{kind}"]
    write(patients("A/") | {table: b"subject,notes\nP0,mine\n"})
    for flags in ([], ["--resume"]):
        with pytest.raises(ordfast.InputError, match=r"subjects.* exists: pass --overwrite"):
            run(*grade, "--by-subject=worst", *flags)
    run(*grade, "--overwrite")
    assert b"mine" in table.read_bytes()
    run(*grade, "--by-subject=worst", "--overwrite")

    def while_locked(*arguments, write_subjects=subjects.write_subjects):
        assert Path(f"rows{kind}.partial/lock").exists()
        return write_subjects(*arguments)

    monkeypatch.setattr(subjects, "write_subjects", while_locked)
    run(*grade, "--by-subject=mean", "--resume")
    with pytest.raises(ordfast.InputError, match="pass --by-subject"):
        run(*grade, "--resume")
    assert len(list(tables.read(table))) == 6
    assert "Removed" in run(*grade, "--overwrite").stderr and not table.exists()
