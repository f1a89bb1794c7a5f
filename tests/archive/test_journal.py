"""What a resumed job trusts of its earlier runs, and what it grades again."""

import json
import os
import shutil
from pathlib import Path

import pytest

import ordfast
from ordfast.archive import tables
from ordfast.archive.ids import UNKNOWN, stamp_of
from ordfast.archive.output import Output
from ordfast.rows.columns import Schema, type_of
from ordfast.sources.item import Item

STORED = Path(__file__).parents[1] / "promises/stored/1"
SEGMENT = Path("out.csv.partial/rows-000000.jsonl")


def record(name, result):
    """`result` is a grade, a or b, or else an error code."""
    if result not in ("a", "b"):
        return ordfast.Row(name, error="why", error_code=result, grades="ab").to_dict()
    shares = (0.75, 0.25) if result == "a" else (0.25, 0.75)
    index = "ab".index(result)
    return ordfast.Row(name, result, index, 0.75, shares, shares[1], grades="ab").to_dict()


def columns_of(row):
    return {name: type_of(name) for name in row}


def output(precision="auto"):
    columns, settings = columns_of(record("", "a")), {"--precision": precision}
    return Output(Path("out.csv"), columns, settings, resume=True, overwrite=False)


def run(listing, *, finish=True, most=None, precision="auto", chosen="fp32"):
    """A run over (name, stamp, result) that grades at most so many. Returns those names."""
    graded = []
    with output(precision) as out:
        out.begin(chosen if out.precision == "auto" else out.precision)
        for position, (name, stamp, result) in enumerate(listing):
            item = Item(name, stamp=stamp)
            if not out.journal.done.has_unchanged(item) and len(graded) != most:
                graded.append(name)
                entry = position, name.endswith(".tar"), record(name, result), stamp_of(item)
                out.journal.append(entry)
        if finish:
            out.finish(lambda row: None)
    return graded


def published():
    return [(row["id"], row["grade"] or row["error_code"]) for row in tables.read(Path("out.csv"))]


def results(listing):
    return [(name, result) for name, _, result in listing]


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_any_flipped_byte_of_a_line_costs_only_the_grading_of_it():
    listing = [(f"{n}.png", "1", "ab"[n % 2]) for n in range(3)]
    run(listing, finish=False)
    shutil.copytree(SEGMENT.parent, "sound")
    first, second, _ = SEGMENT.read_bytes().splitlines(keepends=True)
    run(listing)
    want = Path("out.csv").read_bytes()
    for place in range(len(first), len(first) + len(second) - 1):
        shutil.copytree("sound", SEGMENT.parent)
        damaged = bytearray(SEGMENT.read_bytes())
        damaged[place] ^= 1
        SEGMENT.write_bytes(damaged)
        assert run(listing) == ["1.png"]
        assert Path("out.csv").read_bytes() == want


def test_a_line_that_is_repeated_is_not_a_second_row():
    listing = [("0.png", "1", "a"), ("1.png", "1", "b")]
    run(listing, finish=False)
    SEGMENT.write_bytes(SEGMENT.read_bytes() * 2)
    assert run(listing) == []
    assert published() == results(listing)


@pytest.mark.parametrize("resumed", [False, True])
def test_a_line_that_is_damaged_during_the_run_stops_the_output(resumed):
    listing = [("0.png", "1", "a"), ("1.png", "1", "b")]
    if resumed:
        run(listing[:1], finish=False)
    with output() as out, pytest.raises(ordfast.OrdfastError, match="damaged while the job ran"):
        out.begin("fp32")
        out.journal.append((int(resumed), False, record(listing[resumed][0], "ab"[resumed]), 0))
        SEGMENT.write_bytes(SEGMENT.read_bytes().replace(b"0.png", b"7.png"))
        out.finish(lambda row: None)
    assert not Path("out.csv").exists()
    run(listing)
    assert published() == results(listing)


@pytest.mark.parametrize("finish", [False, True], ids=["unfinished", "finished"])
def test_errors_and_changed_inputs_are_graded_again_in_their_places(finish):
    codes = ["corrupt", "too_large", "model_failed", "unsupported", "unreachable"]
    before = [(code, "1", code) for code in codes]
    before += [("changed", "1", "a"), ("same", "1", "a"), ("gone", "1", "b")]
    run([*before, ("cut.tar", "", "corrupt")], finish=finish)
    after = [(code, "1", "b") for code in codes]
    after += [("changed", "2", "b"), ("same", "1", "a"), ("gone", "", "unreachable")]
    assert run(after) == [*codes, "changed"]
    assert published() == [*results(after[:-1]), ("gone", "b")]
    assert run(after) == []


@pytest.mark.parametrize("kind", tables.FORMATS)
def test_every_column_of_the_schema_survives_each_way_of_resuming(kind):
    path, columns = Path(f"out{kind}"), Schema(("a", "b"), screening=True, calibrated=True).columns
    added = dict(at_least=0.25, flagged=False, grade_low="a", grade_high="b", unfamiliar=True)
    rows = [record(name, "a") | added for name in "xy"]
    rows.append(record("z", "corrupt") | dict.fromkeys(added))
    for position, row in enumerate(rows):  # The first run is cut off, and the last one reopens.
        with Output(path, columns, {}, resume=True, overwrite=False) as out:
            out.begin("fp32")
            out.journal.append((position, False, row, UNKNOWN))
            if position:
                out.finish(lambda row: None)
    corrected = [row | {"flagged": row["unfamiliar"]} for row in rows]  # As version 2 didn't.
    assert list(tables.read(path)) == corrected


def test_an_input_that_changes_back_does_not_get_the_grade_between():
    for stamp, grade in [("1", "a"), ("2", "b")]:
        run([("x", stamp, grade)], finish=False)
    assert run([("x", "1", "a")]) == ["x"]
    assert published() == [("x", "a")]


@pytest.mark.parametrize("first", ["a", "corrupt"])
def test_two_members_that_version_1_gave_one_id_end_with_a_row_each(first):
    run([("x", "", first), ("x", "", "b")], finish=False)
    listing = [("x", "1", first), ("x#2", "2", "b")]
    run(listing)
    assert published() == results(listing)


@pytest.mark.parametrize("finish", [False, True], ids=["unfinished", "finished"])
def test_a_job_keeps_the_precision_that_ran(finish):
    run([("x", "1", "a")], finish=finish, chosen="bf16")
    with pytest.raises(ordfast.InputError, match="begun with --precision bf16, not fp32"):
        output("fp32").__enter__()
    assert Path("out.csv.partial").exists() != finish
    for asked in ("auto", "bf16"):
        with output(asked) as out:
            assert out.precision == "bf16"


def test_a_job_whose_model_only_failed_may_go_on_in_another_precision():
    run([("x", "1", "model_failed")], precision="fp16")
    run([("x", "1", "a")], precision="fp32")
    assert published() == [("x", "a")]
    assert json.loads(Path("out.csv.job.json").read_text())["settings"] == {"--precision": "fp32"}


def test_a_journal_of_version_1_resumes_without_rows_that_do_not_add_up():
    folder = shutil.copytree(STORED / "half.csv.partial", SEGMENT.parent)
    job = folder / "job.json"
    job.write_text(job.read_text().replace('"fp32"', '"auto"'))
    lines = SEGMENT.read_text().splitlines(keepends=True)
    rows = [json.loads(line)[2] for line in lines[:4]]
    lines[0] = lines[0].replace('"p_1":0.08', '"p_1":0.09')
    lines[1] = lines[1].replace('"grade":"0"', '"grade":"1"')
    SEGMENT.write_text("".join(lines))

    def resumed():
        return Output(Path("out.csv"), columns_of(rows[0]), {}, resume=True, overwrite=False)

    with resumed() as out:
        assert out.has_grades_of_unknown_precision
        assert [row["id"] in out.journal.done for row in rows] == [False, False, True, True]
        out.begin("fp32")
        out.journal.append((0, False, rows[0], UNKNOWN))
    assert json.loads(job.read_text())["format_version"] == 3
    with resumed() as out:  # Now with a segment of each version.
        assert (out.precision, out.has_grades_of_unknown_precision) == ("fp32", False)
        assert [entry[2] for entry in out.journal.entries()] == [rows[0], *rows[2:]]


def test_an_output_that_cannot_be_put_in_place_loses_nothing(monkeypatch):
    run([("x", "1", "a")])
    before, replace = {name: Path(name).read_bytes() for name in os.listdir()}, Path.replace

    def failing(source, target):
        if target.name == "out.csv":
            raise OSError("the disk failed")
        return replace(source, target)

    listing = [("x", "1", "a"), ("y", "1", "b")]
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(Path, "replace", failing)
        run(listing)
    assert {name: Path(name).read_bytes() for name in before} == before
    assert run(listing) == []
    assert published() == results(listing)
