"""What format version 3 added: oblong images, offsets, int8 convolutions, and joint jobs."""

import os
from pathlib import Path

import numpy as np
import pytest
from support.calibrated import run
from support.commands import rows_of
from test_stored import stored_since
from test_stored_since_2 import assert_gives_its_whole_rows

import ordfast
from ordfast.engine.processor import fastest_float

recorded = stored_since(3)


@pytest.mark.parametrize("name", ["resnet", "oblong", "large"])
def test_a_model_folder_gives_every_recorded_column(recorded, name):
    assert_gives_its_whole_rows(recorded, name)


def test_the_new_keys_are_read(recorded):
    with ordfast.load("oblong") as oblong, ordfast.load("large") as large:
        assert oblong.preprocess("odd/foreign.png").shape == (32, 48, 3)
        assert oblong.spec.preprocessing.frame == "middle"
        assert oblong.spec.calibration.operating_point.by_subject == "worst"
        assert large.spec.offsets[0] < large.spec.offsets[1]


@pytest.mark.parametrize(
    ("name", "backend"),
    [("resnet", "native"), ("transformer", "native"), ("transformer", "openvino")],
)
def test_int8_gives_the_recorded_probabilities(recorded, name, backend):
    rows = ordfast.predict("images/test", name, backend=backend, precision="int8")
    stored = recorded["whole_rows"][name]["rows"][: len(rows)]
    want = np.array([[row[f"p_{grade}"] for grade in "0123"] for row in stored])
    assert want.max() < 0.9  # Near 0 and 1, a wrong int8 would pass too.
    tolerance = 0.05 if fastest_float() == "bf16" else 0.01  # The other layers may be in bf16.
    np.testing.assert_allclose([row.probabilities for row in rows], want, atol=tolerance)


def test_a_job_of_two_models_keeps_its_rows_and_its_subjects(recorded):
    for image in Path("images/test").rglob("*.png"):
        os.utime(image, (recorded["modified"],) * 2)
    outputs = [Path("both.csv"), Path("both.subjects.csv")]
    before = [rows_of(file.read_text()) for file in outputs]
    job = ["images/test", "--model=ord2seq", "--model=oblong", "--precision=fp32", "-o", "both.csv"]
    said = run("grade", *job, "--by-subject=worst", "--subjects=folders", "--resume").stderr
    assert "8 rows are from earlier runs" in said
    assert [rows_of(file.read_text()) for file in outputs] == before
