"""Whatever is in a model folder or a job's state, the only errors are ours."""

import json
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.calibrated import run
from support.mutations import changed, damaged, values
from support.pictures import png

import ordfast
from ordfast.archive import tables
from ordfast.archive.job import Tally
from ordfast.archive.output import Output
from ordfast.model.tree import Tree
from ordfast.rows.columns import Schema

STORED = Path(__file__).parents[1] / "promises/stored"


def stored(pattern):
    """Of every format version."""
    return sorted(str(file.relative_to(STORED)) for file in STORED.glob(f"*/{pattern}"))


SAME_AS_CORN = {"softmax", "sord", "poe"}


@pytest.mark.parametrize(
    "name", [name for name in stored("*/model.json") if name.split("/")[1] not in SAME_AS_CORN]
)
def test_a_damaged_description_grades_or_is_refused(name, tmp_path):
    folder = shutil.copytree((STORED / name).parent, tmp_path / "model")
    spec = json.loads((STORED / name).read_text()) | {"training": {}, "scores": {}}

    @given(damaged(json.dumps(spec).encode()))
    def check(text):
        (folder / "model.json").write_bytes(text)
        with (
            suppress(ordfast.OrdfastError),
            ordfast.load(folder, device="cpu", threads=1) as grader,
        ):
            [row] = grader.predict(png())
            assert sum(row.probabilities) == pytest.approx(1)
            assert row.grade == grader.grades[row.grade_index]

    check()


@pytest.mark.parametrize("name", stored("half.csv.partial/*.json*") + stored("*.job.json"))
def test_a_damaged_job_resumes_with_its_grades_or_is_refused(name, tmp_path, monkeypatch):
    version, _, file = name.partition("/")
    output = file.removesuffix(".job.json").partition(".partial")[0]
    models = ["ord2seq", "oblong"] if output == "both.csv" else ["ord2seq"]
    job = ["grade", "images/test", "--precision=fp32", "--threads=1", "--resume", "-o", output]
    want = json.loads((STORED / version / "recorded.json").read_text())["ord2seq"]["grades"]
    for model in models:
        job.append(f"--model={STORED / version / model}")
    shutil.unpack_archive(STORED / version / "images.zip", tmp_path)
    first, *rest = (STORED / name).read_bytes().splitlines()

    @settings(max_examples=12)
    @given(damaged(first))
    def check(content):
        monkeypatch.chdir(tempfile.mkdtemp(dir=tmp_path))
        shutil.copytree(tmp_path / "test", "images/test")
        for part in (STORED / version).glob(f"{output}*"):
            (shutil.copytree if part.is_dir() else shutil.copy)(part, part.name)
        Path(file).write_bytes(b"\n".join([content, *rest]))
        try:
            run(*job)
        except ordfast.InputError:
            assert file.endswith("job.json")  # A damaged row is graded again.
        else:
            rows = tables.read(Path(output))
            assert [row.get("grade") or row["ord2seq.grade"] for row in rows] == want

    check()


@pytest.mark.parametrize("name", stored("resumed.run/checkpoint.pt"))
@pytest.mark.parametrize("share", [0, 0.999])
def test_a_checkpoint_that_is_cut_short_is_refused_and_kept(name, share, in_a_new_folder):
    version = (STORED / name).parents[1]
    shutil.unpack_archive(version / "images.zip", "images")
    checkpoint = Path(shutil.copytree(version / "resumed.run", "resumed.run"), "checkpoint.pt")
    whole = checkpoint.read_bytes()
    checkpoint.write_bytes(cut := whole[: int(share * len(whole))])
    recipe = json.loads((version / "recorded.json").read_text())["checkpoint"]["settings"]
    with pytest.raises(ordfast.OrdfastError, match="checkpoint"):
        ordfast.train.fit("images", "resumed", resume=True, progress=False, **recipe)
    assert checkpoint.read_bytes() == cut


@given(changed([[[0, 1], 2], [3, [4, 5]]]) | values)
def test_a_value_is_a_tree_that_reaches_each_grade_or_is_refused(nested):
    with suppress(ordfast.InputError):
        tree = Tree(nested)
        assert len(tree.splits) == tree.grades - 1
        assert {len(tree.path(grade)) for grade in range(tree.grades)} == {tree.depth}


@pytest.mark.parametrize("kind", tables.FORMATS)
@given(data=st.data())
def test_damaged_resume_state_keeps_the_rows_before_it_or_is_refused(kind, data):
    rows = [
        ordfast.Row(f"{n}.png", "b", 1, 0.75, (0.25, 0.75), 0.75, grades="ab") for n in range(3)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, f"out{kind}")

        def output():
            return Output(
                path, Schema(tuple("ab")).columns, {"model": "m"}, resume=True, overwrite=False
            )

        with output() as first:
            first.begin("fp32")
            for position, row in enumerate(rows):
                first.journal.append((position, False, row.to_dict(), 0))
        file = first.folder / data.draw(st.sampled_from(["rows-000000.jsonl", "job.json"]))
        *before, last = file.read_bytes().splitlines(keepends=True)
        file.write_bytes(b"".join(before) + data.draw(damaged(last)))
        try:
            with output() as second:
                second.finish(Tally().see)
        except ordfast.InputError:
            assert file.name == "job.json"
        else:
            sound = [row.to_dict() for row in rows]
            assert list(tables.read(path)) in (sound, sound[:2])


def test_a_job_resumes_without_one_of_its_segments(tmp_path):
    def resume(name):
        out = Output(
            tmp_path / "out.csv", Schema(tuple("ab")).columns, {}, resume=True, overwrite=False
        )
        with out:
            out.begin("fp32")
            out.journal.append((0, False, ordfast.Row(name, "a", 0, 1.0, grades="ab").to_dict(), 0))
            return [record["id"] for _, _, record, _ in out.journal.entries()]

    resume("first"), resume("second")
    (tmp_path / "out.csv.partial/rows-000000.jsonl").unlink()
    assert resume("third") == ["second", "third"]
