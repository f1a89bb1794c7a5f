import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from ordfast.train import stages
from ordfast.train.data.batches import Batches
from ordfast.train.learning import loop
from ordfast.train.recipe import PRESETS, make_recipe
from PIL import Image
from support.calibrated import run
from support.tasks import TINY_FLAGS, accuracy, fit
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import ordfast
from ordfast.nn.encoder import AdaptiveEncoder


@pytest.mark.parametrize("cig", [False, True], ids=["plain", "cig"])
@pytest.mark.parametrize("head", ["ord2seq", "softmax", "sord", "corn", "poe"])
def test_every_head_learns_and_grades_through_the_engine(discs, head, cig):
    model = fit(discs, head=head, cig=cig, epochs=12)
    assert accuracy(model) >= 0.9
    assert not any(
        "generator" in name for name in safetensors.numpy.load_file(model / "weights.safetensors")
    )
    assert b".png" not in (model / "model.json").read_bytes()
    logged = EventAccumulator("model.run/logs").Reload().Scalars("val/log_loss")
    spec = json.loads((model / "model.json").read_text())
    assert spec["training"]["best_epoch"] == 1 + np.argmin([event.value for event in logged])
    sheets = [Image.open(sheet).height for sheet in Path("model.run").glob("generated/*")]
    assert set(sheets) == ({3 * 32} if cig else set())


@pytest.mark.parametrize("cig", [False, True], ids=["plain", "cig"])
def test_an_interrupted_run_ends_as_an_unbroken_one(discs, cig, monkeypatch):
    settings = {"cig": cig, "epochs": 3, "rotate": 9, "jitter": 0.1, "averaging": 0.2}
    whole, step = fit(discs, "whole", **settings), loop.Trainer.train_step

    def interrupted(trainer):
        if trainer.step == 9:  # Within an epoch, and while CIG generates.
            raise KeyboardInterrupt
        return step(trainer)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop.Trainer, "train_step", interrupted)
        patch.setattr(stages, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
        fit(discs, **settings)
    assert not Path("model").exists()
    with pytest.raises(ordfast.InputError, match="unfinished run"):
        fit(discs, **settings)
    with pytest.raises(ordfast.InputError, match="the run has seed = 0, not 1"):
        fit(discs, resume=True, seed=1, **settings)
    with pytest.raises(ordfast.InputError, match="images or labels have changed"):
        fit(discs / "train", resume=True, **settings)
    resumed = fit(discs, resume=True, **settings)
    for name in ("weights.safetensors", "model.json"):
        assert (resumed / name).read_bytes() == (whole / name).read_bytes()


def test_two_processes_train_together(discs):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = (
        f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    train = ["-m", "ordfast", "train", discs, "--out", "model", "--cig", "--epochs=12", *TINY_FLAGS]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo"}
    done = subprocess.run(
        [sys.executable, *launch.split(), *train],
        env=environment,
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Wrote ") == done.stderr.count("Training on cpu, in 2 processes") == 1
    assert accuracy("model") >= 0.9


def test_processes_wait_long_for_each_other_and_ignore_accelerates_own_precision():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    code = """
import torch
from ordfast.train.fitting import new_accelerator
accelerator = new_accelerator()
group = torch.distributed.group.WORLD._get_backend(torch.device("cpu"))
print(group.options._timeout.days, accelerator.mixed_precision, accelerator.native_amp)
accelerator.wait_for_everyone()
"""
    environment = os.environ | {
        "CUDA_VISIBLE_DEVICES": "",
        "GLOO_SOCKET_IFNAME": "lo",
        "ACCELERATE_MIXED_PRECISION": "bf16",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        "WORLD_SIZE": "2",
    }
    processes = [
        subprocess.Popen(
            [sys.executable, "-P", "-c", code],
            env=environment | {"RANK": rank, "LOCAL_RANK": rank},
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]
    assert [one.communicate(timeout=400)[0] for one in processes] == ["7 no False\n"] * 2


def test_calibrating_runs_without_tf32(discs, monkeypatch):
    settings, real = [], AdaptiveEncoder.forward

    def forward(encoder, pixels):
        settings.append(torch.backends.cudnn.conv.fp32_precision)
        return real(encoder, pixels)

    def calibrate(*given, real=stages.Stages.calibrate):
        with monkeypatch.context() as patch:
            patch.setattr(AdaptiveEncoder, "forward", forward)
            real(*given)

    monkeypatch.setattr(stages.Stages, "calibrate", calibrate)
    fit(discs, epochs=1)
    assert set(settings) == {"ieee"} and torch.backends.cudnn.conv.fp32_precision == "tf32"


def test_the_command_reads_a_table_and_says_what_it_left_out(discs):
    images = sorted(shutil.copytree(discs / "train", Path("images")).rglob("*.png"))
    images[0].write_bytes(b"damaged")
    words = ["none", "mild", "moderate", "severe"]
    rows = (f"{image.stem};{words[int(image.parent.name)]}\n" for image in images)
    Path("l.csv").write_text("scan;grade\ngone;mild\n" + "".join(rows))
    Path("recipe.toml").write_text("epochs = 1\nfit = 'crop'\n")
    flags = "--labels l.csv --image-column scan --config recipe.toml --fit pad --tree [0,[1,[2,3]]]"
    done = run(
        "train", "images", "--out=m", "--grades", ",".join(words), *flags.split(), *TINY_FLAGS
    )
    for text in ("image is missing (1): gone", f"can't be read (1): {images[0]}", "Epoch 1 of 1"):
        assert text in done.stderr
    spec = ordfast.load("m").spec
    assert (list(spec.grades), spec.tree, spec.preprocessing.fit) == (
        words,
        [0, [1, [2, 3]]],
        "pad",
    )


def test_balanced_sampling_evens_out_the_grades():
    grades = np.repeat([0, 1], [1800, 200])
    for balance, share in [(0, 0.1), (0.5, 0.25), (1, 0.5)]:
        batches = Batches(grades, np.arange(2000), make_recipe({"balance": balance}))
        drawn = np.concatenate([batches.share(step, 0, 1) for step in range(batches.per_epoch)])
        assert grades[drawn].mean() == pytest.approx(share, abs=0.03)


@pytest.mark.parametrize("preset", PRESETS)
def test_each_preset_has_its_papers_shape(preset):
    recipe = make_recipe({"preset": preset})
    model = recipe.new_model(list("01234567"), False).eval()
    with torch.no_grad():
        memory = model.encoder(torch.zeros(1, 224, 224, 3))
    ours = {"default": (1, 196, 256), "accurate": (1, 196, 256), "frozen": (1, 257, 256)}
    assert memory.shape == ours.get(preset, (1, 49, 512))
    if preset == "paper-vgg":
        assert round(sum(parameter.numel() for parameter in model.parameters()) / 1e6) == 59
