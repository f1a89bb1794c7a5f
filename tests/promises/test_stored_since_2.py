"""What format version 2 added: calibration, trimming, native int8, and cascades."""

import os
from pathlib import Path

import pytest
from support.calibrated import run
from test_stored import stored_since

import ordfast

recorded = stored_since(2)


@pytest.mark.parametrize("name", ["screener", "cascade", "transformer"])
def test_a_model_folder_gives_every_recorded_column(recorded, name):
    assert_gives_its_whole_rows(recorded, name)


def assert_gives_its_whole_rows(recorded, name):
    with ordfast.load(name, device="cpu", precision="fp32") as grader:
        assert grader.model_id == recorded["whole_rows"][name]["model_id"]
        rows = [row.to_dict() for row in grader.predict(["images/test", "odd"])]
    assert {row["unfamiliar"] for row in rows} == {True, False}
    for row, want in zip(rows, recorded["whole_rows"][name]["rows"], strict=True):
        if "flagged" in want:  # A corrected result: what is unfamiliar is never cleared.
            want["flagged"] = want["flagged"] or want["unfamiliar"]
        assert {column: row[column] for column in want} == pytest.approx(want, abs=1e-3)


@pytest.mark.parametrize("backend", ["native", "openvino"])
def test_a_transformer_runs_in_int8_on_either_back_end(recorded, backend):
    rows = ordfast.predict("images/test", "transformer", backend=backend, precision="int8")
    want = [row["score"] for row in recorded["whole_rows"]["transformer"]["rows"][: len(rows)]]
    assert [row.score for row in rows] == pytest.approx(want, abs=0.15)


@pytest.mark.parametrize(("output", "done"), [("half.csv", 4), ("whole.parquet", 8)])
def test_a_job_knows_its_unchanged_images(recorded, output, done):
    for image in Path("images/test").rglob("*.png"):
        os.utime(image, (recorded["modified"],) * 2)
    flags = ["--model=ord2seq", "--precision=fp32", "--resume"]
    said = run("grade", "images/test", "-o", output, *flags).stderr
    assert f"{done} rows are from earlier runs" in said
