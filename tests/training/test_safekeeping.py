"""Training loses nothing, refuses at the start what it can, and claims only what is so."""

import json
import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import onnx
import pytest
import torch
from ordfast.train import fitting
from ordfast.train.learning import loop
from ordfast.train.recipe import make_recipe
from ordfast.train.stale_scores import drop_stale_claims
from support import traces
from support.namespaces import overlay, with_mounts
from support.pictures import picture
from support.tasks import TINY

import ordfast
import ordfast.nn
from ordfast.labels import read_labels, recorded
from ordfast.model.folder import FAMILIAR, FILES, SPEC, ModelFolder
from ordfast.model.spec import DecoderSpec, Preprocessing

STORED = Path(__file__).parents[1] / "promises/stored/1"
QUICK = TINY | {"stage": 0, "epochs": 1}


def fit(data, out="model", **settings):
    return ordfast.train.fit(data, out, progress=False, **QUICK | settings)


def snapshot(*folders):
    files = (file for folder in folders for file in Path(folder).rglob("*") if file.is_file())
    return {file: file.read_bytes() for file in files}


@pytest.fixture(scope="module")
def finished(discs, tmp_path_factory):
    return fit(discs, tmp_path_factory.mktemp("finished") / "model").parent


@pytest.fixture
def trained(finished):
    """A working folder that holds a trained `model` and its `model.run`."""
    shutil.copytree(finished, ".", dirs_exist_ok=True)
    return snapshot("model", "model.run")


def test_a_model_is_written_on_an_overlay_and_a_mount_point_and_refused_on_a_locked_one(
    discs, tmp_path
):
    shutil.copytree(STORED / "int8", "lower/model")
    Path("lower/model/README.md").write_text("mine")
    for name in ("volume/lost+found", "mounted", "locked"):
        Path(name).mkdir(parents=True)
    mounts = [
        overlay(tmp_path / "lower", tmp_path / "merged"),
        ["--bind", tmp_path / "volume", tmp_path / "mounted"],
        ["-t", "tmpfs", "-o", "ro", "tmpfs", tmp_path / "locked"],
    ]
    code = f"""
import shutil, ordfast
try:
    ordfast.train.fit({str(discs)!r}, "locked", **{QUICK})
except ordfast.InputError as error:
    print(error)
ordfast.train.fit({str(discs)!r}, "mounted", **{QUICK})
ordfast.train.export(ordfast.nn.load("mounted"), "merged/model", overwrite=True)
shutil.copytree("merged/model", "seen")
"""
    command = with_mounts(mounts, [sys.executable, "-P", "-c", code])
    done = subprocess.run(command, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    assert done.stdout == f"{tmp_path}/locked can't be written: Read-only file system\n"
    assert not Path("locked.run").exists()
    assert sorted(os.listdir("seen")) == sorted([SPEC, *FILES, FAMILIAR, "README.md"])
    assert Path("seen/README.md").read_text() == "mine"
    seen, volume = ModelFolder("seen"), ModelFolder("volume")
    assert seen.read("weights.safetensors") == volume.read("weights.safetensors")
    assert seen.spec.scores == volume.spec.scores != {}  # It is unchanged, so it keeps them.
    assert seen.spec.temperature == volume.spec.temperature != 1


@pytest.mark.parametrize("backbone", ["maxvit_tiny_rw_224", "beit_base_patch16_224"])
def test_a_backbone_with_a_learned_attention_bias_exports(backbone):
    torch.manual_seed(0)
    sizes = {"preprocessing": Preprocessing(64), "decoder": DecoderSpec(1, 16, 2, 16)}
    model = ordfast.nn.OrdinalModel("abc", backbone, stage=1, encoder_layers=1, **sizes).eval()
    pixels = picture(0, (64, 64))
    [row] = ordfast.predict(pixels, ordfast.train.export(model, "model"), precision="fp32")
    want = model(torch.from_numpy(np.stack([pixels]))).probabilities[0].tolist()
    assert row.probabilities == pytest.approx(want, abs=1e-3)


def test_a_backbone_that_cannot_be_exported_is_refused_before_the_first_step(
    discs, trained, monkeypatch
):
    def branching(self, pixels):  # Trains well, but no graph can hold it.
        return self.memory(self.features(pixels if pixels.float().sum() > 0 else 255 - pixels))

    monkeypatch.setattr("ordfast.nn.encoder.AdaptiveEncoder.forward", branching)
    monkeypatch.setattr(loop.Trainer, "train_step", lambda _: pytest.fail("it began to train"))
    monkeypatch.setattr("ordfast.train.exporting._exportable", set())
    with pytest.raises(ordfast.ModelError, match="test_resnet can't be exported to ONNX"):
        fit(discs, overwrite=True)
    assert snapshot("model", "model.run") == trained


def test_a_refused_resume_changes_nothing(discs, trained):
    for data, settings, message in [
        (discs, {"seed": 1}, "seed = 0, not 1"),
        (discs, {"epochs": 0}, "epochs = 1, not 0"),
        (discs / "train", {}, "images or labels have changed"),
    ]:
        with pytest.raises(ordfast.InputError, match=message):
            fit(data, resume=True, **settings)
        assert snapshot("model", "model.run") == trained


def test_an_empty_folder_does_not_hide_an_unfinished_run(discs, trained):
    shutil.rmtree("model")
    Path("model").mkdir()
    with pytest.raises(ordfast.InputError, match="unfinished run"):
        fit(discs)


def test_a_recalibrated_old_model_is_not_taken_for_the_new(discs, trained, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(fitting, "export", Mock(side_effect=OSError("No space left on device")))
        fit(discs, overwrite=True, seed=1)
    ordfast.calibrate("model", discs, "model", coverage=0.8, overwrite=True)
    fit(discs, resume=True, seed=1)
    assert ModelFolder("model").spec.training["recipe"]["seed"] == 1


def test_the_splits_stay_those_of_the_model_until_it_is_replaced(discs, trained, monkeypatch):
    def full_disk(*arguments, **options):
        raise OSError("No space left on device")

    splits = Path("model.run/splits.jsonl")
    with monkeypatch.context() as patch, pytest.raises(OSError) as raised:
        patch.setattr(fitting, "export", full_disk)
        fit(discs / "train", overwrite=True)
    assert "--resume writes the model" in raised.value.__notes__[0]
    assert splits.read_bytes() == trained[splits]
    assert snapshot("model").items() <= trained.items()

    monkeypatch.setattr(loop.Trainer, "train_step", lambda _: pytest.fail("it trained again"))
    fit(discs / "train", resume=True)
    assert {json.loads(line)["split"] for line in splits.open()} == {"train", "val"}
    assert not snapshot("model").items() <= trained.items()


def test_splits_that_cannot_be_written_leave_the_old_ones(discs, trained, monkeypatch):
    monkeypatch.setattr(recorded, "fingerprint", Mock(side_effect=["0", OSError("it is gone")]))
    with pytest.raises(OSError, match="it is gone"):
        recorded.write_splits(read_labels(discs), Path("model.run"))
    assert snapshot("model", "model.run") == trained


def test_an_untrained_model_claims_no_pretraining_and_no_splits(discs, trained):
    spec = ModelFolder(fit(discs, epochs=0, pretrained=True, overwrite=True)).spec
    assert spec.training["recipe"]["pretrained"] is False
    assert spec.scores == {}
    assert os.listdir("model.run") in ([], ["lock"])


def test_a_changed_model_is_exported_without_its_old_claims():
    stored, model = ModelFolder(STORED / "ord2seq"), ordfast.nn.load(STORED / "ord2seq")
    with torch.no_grad():
        model.head.step_heads[0].bias[0] += 1
    with pytest.warns(UserWarning, match="without its temperature, val scores"):
        spec = ModelFolder(ordfast.train.export(model, "model")).spec
    assert (spec.scores, spec.temperature) == ({}, 1.0)
    assert spec.training == {
        "changed_from": {"model_id": stored.model_id, "training": stored.spec.training}
    }
    assert model.scores == stored.spec.scores  # The caller's own model is left alone.


def _learn_statistics(model):
    model.train().encoder(torch.full((2, 32, 32, 3), 255))


def _retrain_and_measure(model):
    _learn_statistics(model)
    model.head.temperature = 2.5
    model.scores["mine"] = {"qwk": 0.5}


@pytest.mark.parametrize(
    ("change", "temperature", "scores"),
    [
        (lambda model: model.double().to(memory_format=torch.channels_last), "kept", ["val"]),
        (_learn_statistics, 1.0, []),
        (lambda model: setattr(model.head, "alpha", 0.9), 1.0, []),
        (lambda model: setattr(model, "preprocessing", Preprocessing(32, "crop")), 1.0, []),
        (lambda model: setattr(model, "grades", tuple("abcd")), "kept", []),
        (lambda model: setattr(model.head, "temperature", 2.5), 2.5, []),
        (_retrain_and_measure, 2.5, ["mine"]),
    ],
    ids=["moved", "statistics", "alpha", "preprocessing", "grades", "temperature", "measured"],
)
def test_each_kind_of_change_drops_what_it_makes_untrue(change, temperature, scores):
    model = ordfast.nn.load(STORED / "int8")
    assert list(model.scores) == ["val", "int8"] and model.head.temperature != 1
    if temperature == "kept":
        temperature = model.head.temperature
    change(model)
    with warnings.catch_warnings(record=True, action="always") as warned:
        drop_stale_claims(model)
    assert (model.head.temperature, list(model.scores)) == (temperature, scores)
    assert len(warned) == (0 if scores == ["val"] else 1)


def test_a_shared_trace_gives_the_graph_that_a_fresh_one_does(monkeypatch):
    first, second = (make_recipe(QUICK).new_model("012", False) for _ in range(2))
    ordfast.train.export(first, "first")
    shared = ordfast.train.export(second, "shared")
    monkeypatch.setattr("torch.onnx.export", traces._export)
    fresh = ordfast.train.export(second, "fresh")

    def layers_and_weights(folder):
        graph = onnx.load(Path(folder, "encoder.onnx")).graph
        return [n.op_type for n in graph.node], sorted(w.raw_data for w in graph.initializer)

    assert layers_and_weights(shared) == layers_and_weights(fresh) != layers_and_weights("first")
