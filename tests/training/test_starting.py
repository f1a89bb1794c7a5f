"""Starting from a user's weights, or from a stored model."""

import argparse
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from ordfast.train.learning.weights import first_model
from ordfast.train.recipe import make_recipe
from support.calibrated import run
from support.tasks import TINY, TINY_FLAGS, accuracy, fit, write_discs

import ordfast


def network(name, **options):
    torch.manual_seed(1)
    return timm.create_model(name, **options)


def started(weights, **settings):
    recipe = make_recipe(TINY | {"weights": str(weights)} | settings)
    return first_model(recipe, "0123", continuing=False).encoder


SAVERS = {
    "plain.safetensors": safetensors.torch.save_file,
    "plain.pth": torch.save,
    "trainer.pth.tar": lambda state, file: torch.save(
        {"state_dict": {f"module.{k}": v for k, v in state.items()}, "args": argparse.Namespace()},
        file,
    ),
}


@pytest.mark.parametrize("file", SAVERS)
def test_a_checkpoint_is_loaded_whatever_its_classifier(file):
    state = network("test_resnet", num_classes=7).state_dict()
    SAVERS[file](state, file)
    loaded = started(file, stage=2).backbone.state_dict()
    assert 10 < len(loaded) < len(state) - 2
    assert all(torch.equal(value, state[key]) for key, value in loaded.items())


def test_a_masked_autoencoder_of_another_image_size_is_loaded():
    state = network("test_vit", img_size=64).state_dict()
    extras = {"mask_token": torch.zeros(1, 1, 8), "decoder_embed.weight": torch.zeros(8, 64)}
    torch.save({"model": state | extras, "epoch": 800}, "retinas.pth")
    backbone = started("retinas.pth", backbone="test_vit").backbone
    assert torch.equal(backbone.blocks[0].attn.qkv.weight, state["blocks.0.attn.qkv.weight"])
    assert torch.equal(backbone.pos_embed[0, 0], state["pos_embed"][0, 0])
    assert backbone.pos_embed.shape[1] == 5


def test_a_local_folder_names_its_backbone_and_its_normalisation(discs):
    saved = network("test_vit")
    saved.pretrained_cfg |= {"mean": (0.1, 0.2, 0.3), "std": (0.4, 0.5, 0.6)}
    timm.models._hub.save_for_hf(saved, "in-house", safe_serialization=True)
    flags = [flag for flag in TINY_FLAGS if "backbone" not in flag]
    weights = f"local-dir:{Path('in-house').resolve()}"
    run("train", discs, "--out=m", "--weights", weights, "--epochs=1", "--set=freeze=1", *flags)
    model = ordfast.nn.load("m")
    assert (model.backbone_name, model.spec.encoder.mean) == ("test_vit", (0.1, 0.2, 0.3))
    assert torch.equal(
        model.encoder.backbone.blocks[1].mlp.fc1.weight, saved.blocks[1].mlp.fc1.weight
    )
    assert os.getcwd() not in Path("m/model.json").read_text()


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda s: s.pop("layer1.0.conv1.weight"), r"lacks \(1\): layer1.0.conv1.weight"),
        (lambda s: s.update({"layer4.1.bn1.bias": torch.ones(3)}), "no place.*layer4.1.bn1.bias"),
        (lambda s: s.update({"bn1.bias": torch.ones(3)}), r"bn1.bias is \(3,\), not \(32,\)"),
        (lambda s: s["bn1.bias"].fill_(np.nan), "NaN.*bn1.bias"),
        (lambda s: s.clear(), "holds no weights"),
    ],
)
def test_a_mismatch_names_the_layers(change, named):
    state = network("test_resnet").state_dict()
    change(state)
    torch.save(state, "weights.pth")
    with pytest.raises(ordfast.InputError, match=named):
        started("weights.pth", stage=2)


class Trap:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_a_checkpoints_code_is_not_run():
    torch.save({"model": Trap()}, "trap.pth")
    with pytest.raises(ordfast.InputError, match="runs no code"):
        started("trap.pth")
    assert not Path("ran").exists()


def test_a_folder_that_changes_the_network_is_refused():
    Path("odd").mkdir()
    config = {"architecture": "test_vit", "model_args": {"act_layer": "relu", "num_classes": 2}}
    Path("odd/config.json").write_text(json.dumps(config))
    for weights, message in (("odd", "changes act_layer of test_vit"), ("gone", "no weights at")):
        with pytest.raises(ordfast.InputError, match=message):
            make_recipe({"weights": weights})


def test_carrying_on_keeps_the_scale_the_shape_and_what_was_learned(disc_model):
    write_discs(Path("new"), (10, 10), first=500)  # Only two of its four grades.
    ordfast.train.fit(
        "new", "newer", init=disc_model, epochs=3, mixed_precision=False, weaker_calibration=True
    )
    old, new = ordfast.nn.load(disc_model), ordfast.nn.load("newer")
    for name in ("grades", "preprocessing", "decoder", "encoder", "tree"):
        assert getattr(new.spec, name) == getattr(old.spec, name)
    assert new.training_record["init"] == ordfast.load(disc_model).model_id
    assert new.fingerprint() != old.fingerprint()
    assert torch.equal(new.encoder.backbone.bn1.running_mean, old.encoder.backbone.bn1.running_mean)
    assert accuracy("newer") >= 0.9


def test_carrying_on_validates_on_nothing_that_the_old_model_trained_on(disc_model, discs):
    for split in ("train", "val"):
        shutil.copytree(discs / split, "all", dirs_exist_ok=True)
    run("train", "all", "--init", disc_model, "--out=newer", "--epochs=1", "--seed=5")
    rows = map(json.loads, Path("newer.run/splits.jsonl").read_text().splitlines())
    validated = {Path(row["image"]).name for row in rows if row["split"] == "val"}
    assert validated == {file.name for file in (discs / "val").rglob("*.png")}


def test_eval_knows_the_old_models_training_images_too(disc_model, discs):
    write_discs(Path("new"), (6,) * 4, first=500)
    run("train", "new", "--init", disc_model, "--out=newer", "--epochs=1", "--calibrate-on", discs)
    said = run("eval", discs, "--model=newer", "--split=train").stderr
    assert "trained on these images, which flatters the scores (112)" in said


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"image_size": 64}, "image_size = 32, so it can't be 64"), ({"weights": "w"}, "not both")],
)
def test_carrying_on_refuses_another_shape(disc_model, discs, settings, message):
    with pytest.raises(ordfast.InputError, match=message):
        fit(discs, init=disc_model, **settings)


def test_carrying_on_refuses_a_grade_that_the_model_lacks(disc_model):
    write_discs(Path("new"), (4,) * 5)
    with pytest.raises(ordfast.InputError, match="4"):
        ordfast.train.fit("new", "newer", init=disc_model)
