"""Whatever is in a model folder or a job's state, the only errors are ours."""

import json
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.mutations import changed, damaged, values
from support.pictures import png

import ordfast
from ordfast.archive import tables
from ordfast.archive.job import Tally
from ordfast.archive.output import Output
from ordfast.model.tree import Tree
from ordfast.rows.columns import Schema

STORED = Path(__file__).parents[1] / "promises/stored/1"


@pytest.mark.parametrize("name", ["ord2seq", "corn", "int8"])
def test_a_damaged_description_grades_or_is_refused(name, tmp_path):
    folder = shutil.copytree(STORED / name, tmp_path / name)
    spec = json.loads((folder / "model.json").read_text()) | {"training": {}, "scores": {}}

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
    def run(name):
        out = Output(
            tmp_path / "out.csv", Schema(tuple("ab")).columns, {}, resume=True, overwrite=False
        )
        with out:
            out.begin("fp32")
            out.journal.append((0, False, ordfast.Row(name, "a", 0, 1.0, grades="ab").to_dict(), 0))
            return [record["id"] for _, _, record, _ in out.journal.entries()]

    run("first"), run("second")
    (tmp_path / "out.csv.partial/rows-000000.jsonl").unlink()
    assert run("third") == ["second", "third"]
