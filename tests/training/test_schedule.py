"""What each step of a training changes, and how much."""

import json
import re
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from ordfast.train.data.augment import augment
from ordfast.train.learning import loop
from ordfast.train.learning.cig import Cig
from ordfast.train.learning.head_start import start_as_pooling
from ordfast.train.learning.layers import is_delicate, parameter_groups
from ordfast.train.learning.objective import Objective
from ordfast.train.learning.run import Run
from ordfast.train.planning import Planner
from ordfast.train.recipe import make_recipe
from support.builds import ROOT
from support.calibrated import run
from support.tasks import TINY, TINY_FLAGS, accuracy, fit, loss_of

import ordfast
from ordfast import meter
from ordfast.evaluation.comparisons import SUITES
from ordfast.evaluation.protocols import Protocol


def built(**settings):
    torch.manual_seed(0)
    recipe = make_recipe(TINY | settings)
    return recipe, recipe.new_model("0123", False)


@pytest.mark.parametrize(
    ("backbone", "rate"), [("test_resnet", 1e-3), ("test_vit", 3e-5), ("test_convnext", 3e-5)]
)
def test_the_rate_suits_the_backbone_unless_it_is_set(backbone, rate):
    delicate = is_delicate(built(backbone=backbone)[1].encoder.backbone)
    assert make_recipe({}).settled(delicate=delicate).learning_rate == rate
    assert make_recipe({"learning_rate": 0.5}).settled(delicate=delicate).learning_rate == 0.5


@pytest.mark.parametrize("preset", ["paper-vgg", "paper-pvt", "cig-vgg", "cig-pvt"])
def test_a_papers_preset_trains_as_published(preset):
    recipe = make_recipe({"preset": preset}).settled(delicate=True)
    assert (recipe.rates, recipe.loss, recipe.freeze) == ((1e-4, 1, 0), "own", 0)
    assert (recipe.head_start, recipe.pooled_weight, recipe.dropout) == ("random", 0, 0.1)
    assert (recipe.cig_structure_loss, recipe.cig_gradients) == ("paper", "separate")


def test_accurates_stage_and_rates_are_for_its_own_backbone():
    own, other = (
        make_recipe({"preset": "accurate", **more}).settled(delicate=True)
        for more in ({}, {"backbone": "test_vit"})
    )
    assert (own.stage, own.rates) == (2, (1e-4, 1, 0))
    assert (other.stage, other.rates) == (None, (3e-5, 0.9, 4))


def test_the_default_head_starts_on_the_mean_token_and_every_weight_can_learn():
    recipe, model = built()
    start_as_pooling(model.head)
    memory = torch.randn(8, 9, 32)
    pooled = model.head.decode(memory.mean(1, keepdim=True)).probabilities
    got = model.head.decode(memory).probabilities
    assert (got - pooled).abs().max() < 0.2 * (pooled - pooled.mean(0)).abs().max()

    objective = Objective(model, recipe, torch.ones(4))
    [optimiser] = objective.optimisers()
    for _ in range(2):  # The first step wakes the layers that start silent.
        optimiser.zero_grad()
        objective(255 * torch.rand(8, 32, 32, 3), torch.arange(8)[:, None] % 4)[0][
            "loss"
        ].backward()
        optimiser.step()
    learning = {id(p) for group in optimiser.param_groups for p in group["params"]}
    for part in (model.head, objective.pooled_heads):
        assert all(p.grad.any() and id(p) in learning for p in part.parameters())


def test_the_pooled_loss_is_a_linear_heads_on_the_backbone():
    recipe, model = built(pooled_weight=0.5)
    objective = Objective(model, recipe, torch.ones(4)).eval()
    plain = Objective(model, built(pooled_weight=0)[0], torch.ones(4)).eval()
    pixels, grades = 255 * torch.rand(4, 32, 32, 3), torch.arange(4)
    added = (
        objective(pixels, grades[:, None])[0]["loss"] - plain(pixels, grades[:, None])[0]["loss"]
    )
    logits = objective.pooled_heads[0](model.encoder.features(pixels).mean(1))
    torch.testing.assert_close(added, 0.5 * torch.nn.functional.cross_entropy(logits, grades))


@pytest.mark.parametrize(
    ("settings", "begun"),
    [
        ({}, {"dropout": 0.1}),
        ({"cig": True}, {"dropout": 0.1}),
        (
            {"preset": "accurate"},
            {"dropout": 0.1, "backbone": "vit_small_patch14_dinov2.lvd142m", "head_epochs": 4},
        ),
    ],
)
def test_a_run_of_the_last_release_resumes_with_the_defaults_that_it_began_with(
    discs, settings, begun
):
    stored = torch.load(
        ROOT / "tests/promises/stored/2/resumed.run/checkpoint.pt", weights_only=True
    )
    today = make_recipe(settings).record()
    if "backbone" in begun:
        begun = begun | {"stage": None, "learning_rate": 3e-5, "layer_decay": 0.9, "images": 30_000}
    recipe = {name: today[name] for name in stored["recipe"] if name in today} | begun
    Path("out.run").mkdir()
    torch.save(stored | {"recipe": recipe}, "out.run/checkpoint.pt")
    resumed = Planner(discs, {}, Path("out"), resume=True).one(settings).recipe
    assert Run(Path("out")).load(resumed)["step"] == stored["step"]
    assert (resumed.backbone, resumed.images) == (recipe["backbone"], recipe["images"])
    assert (resumed.head_start, resumed.pooled_weight) == ("random", 0)
    assert resumed.cig_structure_loss == "paper"
    with pytest.raises(ordfast.InputError, match="can't resume: the run has"):
        Run(Path("out")).load(make_recipe(settings))


def test_a_resumed_comparison_keeps_one_recipe_and_folds_ignore_other_runs(discs):
    old = make_recipe(
        {"preset": "accurate", "backbone": "test_vit", "head_start": "random"}
    ).record()
    del old["head_start"], old["pooled_weight"], old["cig_structure_loss"]
    Path("out").mkdir()
    Path("out/no-cig.json").write_text(json.dumps({"recipe": old}))  # Its run's folder is gone.
    planner = Planner(discs, {}, Path("out"), resume=True)
    rows = {name: {"preset": "accurate"} | own for name, own in SUITES["cig-ablation"].items()}
    first, *later = (trial.recipe for trial in planner.methods(rows))
    assert first.first_difference(old) is None
    assert {(one.backbone, one.dropout, one.cig_structure_loss) for one in later} == {
        ("test_vit", 0.1, "paper")
    }
    for trial in planner.folds({"preset": "accurate"}, Protocol(2)):
        assert trial.recipe == make_recipe({"preset": "accurate"})


def test_each_layer_learns_more_slowly_than_the_one_above():
    recipe, model = built(backbone="test_vit", learning_rate=0.01, layer_decay=0.5)
    rates = {id(p): g["peak_lr"] for g in parameter_groups(model, recipe) for p in g["params"]}
    backbone = model.encoder.backbone
    by_block = [rates[id(block.mlp.fc1.weight)] for block in backbone.blocks]
    assert np.divide(by_block[1:], by_block[:-1]) == pytest.approx(2)
    assert rates[id(backbone.patch_embed.proj.weight)] == by_block[0] / 2
    assert rates[id(backbone.norm.weight)] == 0.01
    assert rates[id(model.encoder.projection.weight)] == recipe.head_learning_rate


def test_the_head_learns_first_and_frozen_layers_never_do(discs, monkeypatch):
    moved, step = [], loop.Trainer.train_step

    def watched(trainer):
        backbone = trainer.model.encoder.backbone
        weights = backbone.patch_embed.proj.weight, backbone.blocks[-1].mlp.fc1.weight
        weights += (trainer.model.encoder.projection.weight,)
        before = [weight.clone() for weight in weights]
        losses = step(trainer)
        moved.append([not torch.equal(*pair) for pair in zip(before, weights, strict=True)])
        return losses

    monkeypatch.setattr(loop.Trainer, "train_step", watched)
    fit(discs, backbone="test_vit", epochs=1, head_epochs=1, freeze=0.25)
    assert moved == [[False, False, True]] * 7 + [[False, True, True]] * 7


def test_a_frozen_backbone_runs_once_for_each_view_however_many_epochs(discs, monkeypatch):
    seen, features = [], ordfast.nn.encoder.AdaptiveEncoder.features

    def counted(encoder, pixels):
        if not torch.compiler.is_compiling():
            seen.append(len(pixels))
        return features(encoder, pixels)

    monkeypatch.setattr(ordfast.nn.encoder.AdaptiveEncoder, "features", counted)
    model = fit(discs, backbone="test_vit", freeze=1, epochs=20)
    views, calibration, probe = 8 * 112 + 32, 32, 3
    assert sum(seen) == views + calibration + probe
    assert accuracy(model) >= 0.7
    assert not list(Path("model.run").glob("features*"))


@pytest.mark.parametrize("loss", ["log", "rps", "log+rps"])
@pytest.mark.parametrize("corrected", [False, True])
def test_a_proper_score_is_lowest_at_the_true_shares(loss, corrected):
    """With no features to go by, the head can only learn how common each grade is."""
    natural = torch.tensor([0.6, 0.2, 0.1, 0.1])
    recipe, model = built(loss=loss, correct_prior=corrected, dropout=0.0)
    objective, memory = Objective(model, recipe, 1 / natural), torch.zeros(4, 1, 32)
    optimiser = torch.optim.Adam(model.head.step_heads.parameters(), 0.01)
    for _ in range(150):
        optimiser.zero_grad()
        objective._loss(model, memory, torch.arange(4)).backward()  # A balanced batch.
        optimiser.step()
    want = natural if corrected else torch.full((4,), 0.25)
    torch.testing.assert_close(model.head.decode(memory).probabilities[0], want, atol=0.01, rtol=0)


@pytest.mark.parametrize("routing", ["separate", "shared"])
def test_only_cigs_main_images_move_the_batch_statistics(routing):
    (recipe, model), (_, twin) = built(cig_gradients=routing), built()
    main, reference = (255 * torch.rand(4, 32, 32, 3)).chunk(2)
    grades = torch.tensor([[0], [1]])
    Cig(model, recipe)(model.train(), loss_of(model), main, grades, reference / 4, grades + 1)
    twin.train().encoder(main)
    for ours, plain in zip(model.buffers(), twin.buffers(), strict=True):
        assert torch.equal(ours, plain)


def test_a_log_file_gets_the_step_and_the_time_left(discs, monkeypatch):
    monkeypatch.setattr(meter, "SECONDS_BETWEEN_LINES", 0.005)
    said = run("train", discs, "--out=m", "--epochs=2", "--set=stage=0", *TINY_FLAGS).stderr
    assert re.search(r"^Training step: \d+ of 14, loss [\d.]+, 0:\d\d:\d\d left$", said, re.M)
    assert re.search(r"^Writing the model: 0:\d\d:\d\d so far$", said, re.M)
    advance = meter.Stage.advance

    def slowly(stage, steps=1):
        time.sleep(0.002)
        advance(stage, steps)

    monkeypatch.setattr(meter.Stage, "advance", slowly)
    for arguments in (
        ["eval", discs, "--model=m", "--split=all"],
        ["quantize", "m", discs, "--out=q", "--max-changed=1", "--images=60"],
    ):
        assert re.search(r"^Grading.*: \d+ of \d+, 0:\d\d:\d\d left$", run(*arguments).stderr, re.M)


def test_the_time_left_allows_for_dearer_steps_and_for_a_resume(monkeypatch):
    stage = meter.Stage("Step", 4, done=1, costs=[0, 1, 2, 6, 10], _start=0)
    stage.advance()
    monkeypatch.setattr(meter.time, "monotonic", lambda: 10)
    assert stage.line() == "Step: 2 of 4, 0:01:20 left"


@pytest.mark.parametrize("share", [0.5, 1.0])
def test_only_a_share_of_the_images_is_blurred_by_a_warp(share):
    torch.manual_seed(0)
    pixels = torch.randint(0, 256, (400, 8, 8, 3)).float()
    changed = augment(pixels, make_recipe({"jitter": 0, "warp_share": share})) != pixels
    assert changed.flatten(1).any(1).float().mean().item() == pytest.approx(share, abs=0.07)
