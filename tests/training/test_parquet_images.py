"""Parquet files with the images inside, for training and for grading."""

import json
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pyarrow.parquet
import pytest
from support.commands import rows_of
from support.labels import disc_bytes, write_shard
from support.servers import serving
from support.tasks import TINY_FLAGS
from typer.testing import CliRunner

from ordfast import InputError
from ordfast.cli import app
from ordfast.labels import read_labels
from ordfast.sources.listing import Sources


def write(name, **columns):
    pyarrow.parquet.write_table(pyarrow.table(columns), name)


def test_each_row_is_graded_as_its_bytes_are(grader):
    write_shard("a.parquet", range(7), row_group_size=3)
    rows = grader.predict("a.parquet")
    assert [row.id for row in rows] == [f"a.parquet/{n}/{n}.png" for n in range(7)]
    for row, want in zip(
        rows, grader.predict([disc_bytes(n % 3, n) for n in range(7)]), strict=True
    ):
        assert row.probabilities == pytest.approx(want.probabilities, abs=1e-5)


def test_rows_that_are_passed_over_dont_shift_the_others():
    write_shard("a.parquet", range(9), row_group_size=4)
    items = enumerate(Sources().expand("a.parquet"))
    taken = {n: item.taken().content for n, item in items if n in (2, 3, 8)}
    assert taken == {n: disc_bytes(n % 3, n) for n in (2, 3, 8)}


def test_a_file_on_a_server():
    write_shard("a.parquet", range(3))
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler)) as site:
        found = {item.id: item.readable() for item in Sources().expand(f"{site}/a.parquet")}
    assert found == {f"{site}/a.parquet/{n}/{n}.png": disc_bytes(n, n) for n in range(3)}


def test_a_bad_row_or_row_group_costs_only_itself(grader):
    write("b.parquet", hash=[b"1"] * 3, jpg=[None, disc_bytes(0, 0), b"text"])
    found = [(row.id, row.error_code) for row in grader.predict("b.parquet")]
    assert found == [
        (f"b.parquet/{n}", c) for n, c in enumerate(["unsupported", None, "unsupported"])
    ]

    write_shard("a.parquet", range(6), row_group_size=2, use_dictionary=False)
    start = pyarrow.parquet.read_metadata("a.parquet").row_group(1).column(0).data_page_offset
    with open("a.parquet", "r+b") as file:
        file.seek(start)
        file.write(b"\xff" * 40)
    codes = [row.error_code for row in grader.predict("a.parquet")]
    assert codes == [None, None, "corrupt", "corrupt", None, None]


def test_a_file_with_no_images_is_an_error_only_if_it_is_named(grader):
    write("grades.parquet", id=["a"])
    write("two.parquet", a=[disc_bytes(0, 0)], b=[disc_bytes(1, 1)])
    Path("cut.parquet").write_bytes(Path("two.parquet").read_bytes()[:-9])
    for name, message in {"grades": "no column", "two": "a or b", "cut": "damaged"}.items():
        with pytest.raises(InputError, match=message):
            grader.predict(f"{name}.parquet")
    sources = Sources()
    assert (list(sources.expand("g*")), sources.skipped) == ([], {".parquet": 1})


def test_hugging_faces_class_numbers_are_not_the_scale():
    write_shard("a.parquet", range(3), names=["mild", "none", "severe"])
    with pytest.raises(InputError, match="--grades"):
        read_labels("a.parquet")
    dataset = read_labels("a.parquet", grades=["none", "mild", "severe"])
    assert dataset.positions(dataset.examples) == [1, 0, 2]
    assert [example.image for example in dataset.examples] == [disc_bytes(n, n) for n in range(3)]


def test_a_downloaded_set_trains_and_is_scored_with_its_names():
    write_shard("set/data/train-00000-of-00002.parquet", range(18))
    write_shard("set/data/train-00001-of-00002.parquet", range(18, 36))
    write_shard("set/data/test-00000-of-00001.parquet", range(36, 42))

    def run(*words):
        done = CliRunner().invoke(app, words, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    scale = ["--grades=0=none,1=mild", "--ignore=2"]
    run("train", "set", "--out=model", "--epochs=1", *scale, *TINY_FLAGS)
    scores = json.loads(run("eval", "set", "--model=model", "--split=val", "--json"))
    assert (scores["grades"], scores["count"]) == (["none", "mild"], 4)
    run("eval", "set", "--model=model", "-o", "rows.csv")
    assert [(row["id"], row["label"]) for row in rows_of(Path("rows.csv").read_text())] == [
        (f"set/data/test-00000-of-00001.parquet/{n}/{36 + n}.png", ["none", "mild"][n % 3])
        for n in (0, 1, 3, 4)
    ]
