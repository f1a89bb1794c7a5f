"""A user's checkpoint: where its backbone lies, what lies beside it, and how it sees pixels."""

import argparse
import collections
import enum
import os
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from ordfast.train.learning.run import Run
from ordfast.train.learning.weights import first_model
from ordfast.train.recipe import make_recipe
from support.calibrated import run
from support.tasks import TINY, TINY_FLAGS, disc, fit

import ordfast

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
HALVES = (0.5,) * 3, (0.5,) * 3


def network(name="test_resnet", seed=1, **options):
    torch.manual_seed(seed)
    return timm.create_model(name, **options).eval()


TRAINED, OTHER = (network(seed=seed).state_dict() for seed in (1, 2))


def under(prefix, state=TRAINED):
    return {prefix + name: value for name, value in state.items()}


def started(contents=None, **settings):
    """The encoder, and the lines that were printed."""
    if contents is not None:
        torch.save(contents, "w.pth")
    recipe, lines = make_recipe(TINY | {"weights": "w.pth"} | settings), []
    return first_model(recipe, "0123", continuing=False, say=lines.append).encoder, lines


def holds(encoder, state):
    return all(torch.equal(v, state[name]) for name, v in encoder.backbone.state_dict().items())


def normalisation(encoder):
    return encoder.spec.mean, encoder.spec.std


def masked_autoencoder():
    state = network("test_vit", num_classes=0, img_size=32).state_dict()
    return state | {"mask_token": torch.zeros(1, 1, 8), "decoder_embed.weight": torch.zeros(8, 64)}


STRAY = {"criterion.weight": torch.ones(3)}
MOMENTS = {"state": {n: {"exp_avg": v * np.nan} for n, v in enumerate(TRAINED.values())}}
PLACES = {
    "state_dict.model": {"epoch": 9, "state_dict": under("model.") | STRAY},
    "model_state_dict": {"model_state_dict": TRAINED, "loss": torch.ones(()), "optimizer": MOMENTS},
    "teacher.backbone": {"teacher": under("backbone.") | {"dino_head.weight": torch.ones(2)}},
    "a.b.1._orig_mod.module": {"a": {"b": [None, under("_orig_mod.module.")]}},
    "net": {"net": {n.replace("layer1.", "layer1._orig_mod."): v for n, v in TRAINED.items()}},
    "model": {"model": TRAINED, "best": {name: v.clone() for name, v in TRAINED.items()}},
    "small": {"large": network("resnet10t").state_dict(), "small": TRAINED},
}


@pytest.mark.parametrize("key", PLACES)
def test_the_backbone_is_found_wherever_it_lies(key):
    encoder, lines = started(PLACES[key])
    assert holds(encoder, TRAINED)
    assert lines[0] == f"Backbone from w.pth, under {key}"


def test_safetensors_are_known_by_their_bytes():
    safetensors.torch.save_file(under("encoder_q.") | under("encoder_k.", OTHER), "w.pth")
    assert holds(started()[0], TRAINED)


def test_a_part_beside_the_backbones_own_is_named():
    encoder, lines = started(TRAINED | STRAY | {"projector.0.weight": torch.ones(2)})
    assert holds(encoder, TRAINED)
    assert lines[0].endswith("at its top") and lines[1].endswith("(2): criterion, projector")


def test_the_authors_names_are_converted_behind_a_prefix():
    state = network("test_convnext").state_dict()
    theirs = {
        name.replace("conv_dw", "dwconv"): v for name, v in state.items() if "head" not in name
    }
    encoder, _ = started({"state_dict": under("net.", theirs)}, backbone="test_convnext")
    assert torch.equal(
        encoder.backbone.stages[1].blocks[0].conv_dw.weight,
        state["stages.1.blocks.0.conv_dw.weight"],
    )


def test_a_distilled_networks_second_classifier_is_ignored():
    name = "deit_tiny_distilled_patch16_224"
    state = network(name, img_size=32).state_dict()
    assert holds(started(state, backbone=name)[0], state)


PAIRS = {
    "model_ema": {"model_ema": OTHER, "model": TRAINED},
    "state_dict_ema": {"state_dict": TRAINED, "state_dict_ema": under("module.", OTHER)},
    "teacher": {"teacher": under("backbone.", OTHER), "student": under("module.backbone.")},
    "encoder_k": {"state_dict": under("module.encoder_k.", OTHER) | under("module.encoder_q.")},
    "target_network": under("target_network.", OTHER) | under("online_network."),
    "EMAWeights": TRAINED | {"EMAWeights": OTHER},
}


@pytest.mark.parametrize("average", PAIRS)
def test_the_trained_copy_is_taken_unless_its_average_is_named(average):
    encoder, lines = started(PAIRS[average])
    assert holds(encoder, TRAINED)
    printed = lines[1].partition("--set weights_key=")[2].split()[0]
    for key in (average, printed):
        assert holds(started(weights_key=key)[0], OTHER)


@pytest.mark.parametrize("key", ["best_avg_loss", "top_k", "in21k"])
def test_a_word_in_a_longer_key_makes_no_average(key):
    with pytest.raises(ordfast.InputError, match=f"weights_key=last or --set weights_key={key}"):
        started({"last": TRAINED, key: OTHER})


def test_one_object_under_two_keys_is_found_under_each():
    contents = {"model": TRAINED, "best": TRAINED}
    contents["parent"] = contents
    for key in ("model", "best", None):
        assert holds(started(contents, weights_key=key)[0], TRAINED)


def test_two_trained_copies_need_a_choice():
    with pytest.raises(ordfast.InputError, match="weights_key=last or --set weights_key=best"):
        started({"last": TRAINED, "best": OTHER})
    assert holds(started(weights_key="best")[0], OTHER)
    with pytest.raises(ordfast.InputError, match=r"under worst.*keys \(2\): last, best"):
        started(weights_key="worst")
    assert holds(started(TRAINED | {"best": OTHER}, weights_key=".")[0], TRAINED)


@pytest.mark.parametrize(
    ("backbone", "options", "named"),
    [
        ("test_resnet", {"layers": [1, 1, 1, 2]}, "layer4.1"),
        ("test_vit", {"depth": 7}, "blocks.6"),
        ("test_vit", {"pre_norm": True}, "norm_pre"),
    ],
)
def test_a_deeper_network_does_not_pass(backbone, options, named):
    contents = {
        "epoch": 1,
        "state_dict": under("model.", network(backbone, **options).state_dict()),
    }
    message = f"under state_dict.model, doesn't fit.*no place.*{named}.*: epoch, state_dict$"
    with pytest.raises(ordfast.InputError, match=message):
        started(contents, backbone=backbone, stage=1)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"epoch": 3, "net": STRAY}, r"no layer with a name of test_resnet's.*: epoch, net$"),
        ({"epoch": 3, "args": Path()}, r"holds no weights.*: epoch, args$"),
    ],
)
def test_a_file_without_the_backbone_has_its_keys_named(contents, message):
    with pytest.raises(ordfast.InputError, match=message):
        started(contents)


def test_what_is_no_checkpoint_is_refused_with_advice(disc_model):
    torch.save(TRAINED, "w.pth")
    for data in (Path("w.pth").read_bytes()[:9000], b"<html>Sign in</html>", b""):
        Path("w.pth").write_bytes(data)
        with pytest.raises(ordfast.InputError, match=r"one that torch\.save wrote"):
            started()
    with pytest.raises(ordfast.InputError, match="--init"):
        started(weights=str(disc_model))


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_torchscript_is_not_opened():
    torch.jit.trace(torch.nn.Linear(2, 2), torch.ones(2)).save("w.pth")
    with pytest.raises(ordfast.InputError, match="TorchScript program"):
        started()


class Node:
    def __init__(self, parent=None):
        self.parent, self.cache = parent, collections.defaultdict(dict, a={})
        self.children = [] if parent else [Node(self)]


class Attributes(dict):
    pass


class History(list):
    pass


class Mode(enum.Enum):
    MAX = 1


class Trap:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize(
    "options", [{}, {"pickle_protocol": 5}, {"_use_new_zipfile_serialization": False}]
)
def test_objects_beside_the_weights_are_neither_built_nor_run(options, monkeypatch):
    absent = types.ModuleType("their_code")
    absent.Config = type("Config", (), {"__module__": "their_code"})
    extras = [np.float64(0.8), np.arange(3), np.random.default_rng(0), Node(), Mode.MAX, Trap()]
    extras += [argparse.Namespace(out=Path("runs")), History([1, 2]), absent.Config(), {1, 2}]
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "their_code", absent)
        torch.save(Attributes(extras=extras, model=TRAINED), "w.pth", **options)
    assert holds(started()[0], TRAINED)
    assert not Path("ran").exists()


class OldOrderedDict(dict):
    def __reduce__(self):
        return collections.OrderedDict, ([list(pair) for pair in self.items()],)


def test_rarer_kinds_of_tensor_and_mapping_are_read_beside_a_numpy_score():
    state = OldOrderedDict({name: value.clone() for name, value in TRAINED.items()})
    state["bn1.bias"].note = "an attribute"
    contents = {"model": state, "seeds": torch.ones(2, dtype=torch.uint32), "best": np.float32(1)}
    assert holds(started(contents)[0], TRAINED)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_whole_pickled_network_is_read_without_being_built(zipped):
    whole = torch.nn.DataParallel(network())
    whole.module.layer1.register_buffer("scratch", torch.ones(1), persistent=False)
    torch.save({"model": whole}, "w.pth", _use_new_zipfile_serialization=zipped)
    assert holds(started()[0], TRAINED)


@pytest.mark.parametrize("backbone", ["test_resnet", "test_vit", "resnet10t"])
def test_a_one_channel_stem_gives_a_grey_image_the_same_features(backbone):
    size = {"img_size": 32} if "vit" in backbone else {}
    theirs = network(backbone, in_chans=1, **size)
    encoder, lines = started(theirs.state_dict(), backbone=backbone)
    mean, std = normalisation(encoder)
    grey = torch.randint(0, 256, (2, 1, 32, 32), dtype=torch.uint8)
    want = theirs.forward_features((grey / 255 - mean[0]) / std[0])
    got = encoder.eval().features(grey.permute(0, 2, 3, 1).expand(-1, -1, -1, 3))
    torch.testing.assert_close(got, want if size else want.flatten(2).mT, atol=1e-4, rtol=1e-4)
    assert "one channel" in lines[1]


def test_a_one_channel_folder_has_one_mean():
    saved = network(in_chans=1)
    saved.pretrained_cfg |= {"mean": (0.3,), "std": (0.2,)}
    timm.models._hub.save_for_hf(saved, "grey", safe_serialization=True)
    assert normalisation(started(weights="grey")[0]) == ((0.3,) * 3, (0.2,) * 3)


@pytest.mark.parametrize(
    ("settings", "want", "said"),
    [
        ({}, IMAGENET, "mean [0.485, 0.456, 0.406] and deviation [0.229, 0.224, 0.225]"),
        ({"mean": 0}, ((0,) * 3, IMAGENET[1]), "mean [0, 0, 0]"),
        ({"mean": [0.1, 0.2, 0.3], "std": [0.4]}, ((0.1, 0.2, 0.3), (0.4,) * 3), "as set"),
    ],
)
def test_a_masked_autoencoder_has_imagenets_normalisation_unless_it_is_set(settings, want, said):
    contents = {"model": under("module.", masked_autoencoder())}
    encoder, lines = started(contents, backbone="test_vit", **settings)
    assert normalisation(encoder) == want
    assert said in lines[-1]


def test_another_transformer_has_timms_normalisation():
    encoder, lines = started(network("test_vit").state_dict(), backbone="test_vit")
    assert normalisation(encoder) == HALVES
    assert "as timm gives for test_vit" in lines[-1]


@pytest.mark.parametrize(
    "settings",
    [{"std": 0}, {"mean": 124}, {"mean": [0.1, 0.2]}, {"std": np.nan}, {"weights_key": "model"}],
)
def test_a_wrong_setting_is_named(settings):
    with pytest.raises(ordfast.InputError, match=next(iter(settings))):
        make_recipe(settings)


def test_carrying_on_refuses_another_normalisation(disc_model, discs):
    with pytest.raises(ordfast.InputError, match="carries on with mean"):
        fit(discs, init=disc_model, mean=0.1, epochs=0)


def test_the_command_says_what_it_took_and_the_model_grades_by_it(discs):
    torch.save({"model": TRAINED, "model_ema": OTHER}, "w.pth")
    flags = ["--set=weights_key=model_ema", "--set=mean=[0.1,0.2,0.3]", "--set=std=0.25"]
    done = run("train", discs, "--out=m", "--weights=w.pth", "--epochs=0", *flags, *TINY_FLAGS)
    assert "Backbone from w.pth, under model_ema" in done.stderr
    assert "mean [0.1, 0.2, 0.3] and deviation [0.25, 0.25, 0.25]" in done.stderr
    model = ordfast.nn.load("m")
    assert holds(model.encoder, OTHER)
    assert normalisation(model.encoder) == ((0.1, 0.2, 0.3), (0.25,) * 3)
    [row] = ordfast.predict([disc(1, 0)], "m", precision="fp32")
    want = model(torch.from_numpy(np.array(disc(1, 0)))[None]).probabilities[0].detach()
    np.testing.assert_allclose(row.probabilities, want, atol=1e-4)


@pytest.mark.parametrize(("recorded", "want"), [(True, IMAGENET), (False, HALVES)])
def test_a_resumed_run_keeps_its_normalisation(discs, monkeypatch, recorded, want):
    """A run of an earlier release recorded none, and learned on timm's."""
    torch.save(masked_autoencoder(), "w.pth")
    settings, save = {"weights": "w.pth", "backbone": "test_vit", "epochs": 2}, Run.save
    settings["head_epochs"] = 0

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Run, "save", save_and_stop)
        fit(discs, **settings)
    if not recorded:
        state = torch.load("model.run/checkpoint.pt")
        for name in ("mean", "std", "weights_key"):
            del state["recipe"][name]
        torch.save(state, "model.run/checkpoint.pt")
    with pytest.raises(ordfast.InputError, match="can't resume: the run has mean"):
        fit(discs, resume=True, mean=0.1, **settings)
    assert normalisation(ordfast.nn.load(fit(discs, resume=True, **settings)).encoder) == want
