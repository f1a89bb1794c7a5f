"""What a release stored must open in every later one. `store.py` wrote these."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from support.commands import ordfast as command

import ordfast
from ordfast.archive import tables

STORED = Path(__file__).parent / "stored"
MODELS = ["ord2seq", "softmax", "sord", "corn", "poe", "int8"]


def stored_since(first):
    """A fixture that works in a copy of each version from `first`, and gives what it recorded."""

    @pytest.fixture(params=sorted(f.name for f in STORED.iterdir() if int(f.name) >= first))
    def recorded(request, tmp_path, monkeypatch):
        monkeypatch.chdir(shutil.copytree(STORED / request.param, tmp_path / "stored"))
        shutil.unpack_archive("images.zip", "images")
        return json.loads(Path("recorded.json").read_text())

    return recorded


recorded = stored_since(1)


def assert_as_recorded(rows, want, tolerance):
    assert [row["grade"] for row in rows] == want["grades"]
    got = [[value for name, value in row.items() if name.startswith("p_")] for row in rows]
    np.testing.assert_allclose(got, want["probabilities"], atol=tolerance)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_folder_gives_its_recorded_rows(recorded, name):
    precision, tolerance = ("int8", 0.08) if name == "int8" else ("fp32", 1e-3)
    with ordfast.load(name, device="cpu", precision=precision) as grader:
        rows = [row.to_dict() for row in grader.predict("images/test")]
        pixels = np.stack([grader.preprocess(row["id"]) for row in rows])
        assert grader.model_id == recorded[name]["model_id"]
    assert_as_recorded(rows, recorded[name], tolerance)
    in_pytorch = ordfast.nn.load(name).predict(torch.from_numpy(pixels))
    assert list(map(str, in_pytorch.tolist())) == recorded[name]["grades"]


def test_a_checkpoint_carries_on_from_its_step(recorded, capsys):
    ordfast.train.fit("images", "resumed", resume=True, **recorded["checkpoint"]["settings"])
    assert f"Resuming at step {recorded['checkpoint']['step']} of" in capsys.readouterr().err
    rows = ordfast.predict("images/test", "resumed", device="cpu", precision="fp32")
    assert_as_recorded([row.to_dict() for row in rows], recorded["ord2seq"], 0.01)


@pytest.mark.parametrize(("output", "done"), [("half.csv", 4), ("whole.parquet", 8)])
def test_an_output_is_finished_without_grading_its_rows_again(recorded, output, done):
    flags = ["--model=ord2seq", "--precision=fp32", "--resume"]
    assert f"Resuming: {done} rows" in command("grade", "images/test", "-o", output, *flags).stderr
    assert_as_recorded(list(tables.read(Path(output))), recorded["ord2seq"], 1e-3)
