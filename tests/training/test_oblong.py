"""A model whose images aren't square, through everything that a square one goes through."""

from pathlib import Path

import numpy as np
import pytest
import torch
from ordfast.train.data.augment import augment
from ordfast.train.recipe import make_recipe
from PIL import Image
from support.calibrated import run
from support.tasks import TINY, TINY_FLAGS, disc

import ordfast
from ordfast.images import preprocess
from ordfast.model.folder import ModelFolder
from ordfast.model.spec import Preprocessing

WIDE = np.random.default_rng(0).integers(0, 256, (60, 200, 3), np.uint8)


def resized(pixels, height, width):
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.BILINEAR), int)


@pytest.mark.parametrize("margin", [0, 4])
def test_each_fit(margin):
    height, width = 30 - 2 * margin, 60 - 2 * margin
    padded = np.pad(resized(WIDE, 18, 60), [(6, 6), (0, 0), (0, 0)])
    wanted = {
        "squash": resized(WIDE, 30, 60),
        "crop": resized(WIDE[:, 40:160], 30, 60),
        "pad": padded,
    }
    for fit, canvas in wanted.items():
        got = preprocess(WIDE, Preprocessing((height, width), fit, margin))
        gaps = np.abs(got - canvas[margin : margin + height, margin : margin + width])
        assert gaps[:, 1:-1].max() <= 1, fit  # A crop's edge is filtered with what lies beyond it.


@pytest.mark.parametrize(
    ("given", "size"), [("48x96", (48, 96)), ("64x64", 64), ([32, 64], (32, 64))]
)
def test_the_size_is_one_number_only_for_a_square(given, size):
    assert make_recipe({"image_size": given}).preprocessing.size == size


@pytest.mark.parametrize("given", ["48x", "48 by 96", "0x96", [1, 2, 3]])
def test_a_size_that_is_none_is_refused(given):
    with pytest.raises(ordfast.InputError, match="size"):
        make_recipe({"image_size": given})


def test_turning_keeps_a_circle_round():
    y, x = np.mgrid[:40, :120]
    circle = torch.from_numpy(255.0 * (np.hypot(y - 19.5, x - 59.5) < 15))[None, ..., None]
    recipe = make_recipe({"rotate": 90, "zoom": 0, "jitter": 0, "warp_share": 1})
    assert (augment(circle.repeat(8, 1, 1, 3), recipe) - circle).abs().mean() < 3


@pytest.mark.parametrize("backbone", ["test_resnet", "test_vit", "pvt_v2_b0", "convnext_atto"])
def test_every_encoder_gives_pytorchs_probabilities(backbone):
    recipe = make_recipe(TINY | {"backbone": backbone, "image_size": "64x96"})
    network = recipe.new_model(list("abc"), pretrained=False).eval()
    ordfast.train.export(network, "model")
    pixels = preprocess(WIDE, recipe.preprocessing)
    want = network(torch.from_numpy(pixels[None])).probabilities[0].tolist()
    for backend in ("native", "openvino", "torch"):
        [row] = ordfast.predict(WIDE, "model", device="cpu", backend=backend, precision="fp32")
        assert row.probabilities == pytest.approx(want, abs=1e-3), backend


def test_training_heat_maps_a_cascade_and_int8():
    for number in range(160):
        Path(f"data/{number % 4}").mkdir(parents=True, exist_ok=True)
        wide = Image.new("RGB", (64, 32))
        wide.paste(disc(number % 4, number), (16, 0))
        wide.save(f"data/{number % 4}/{number}.png")
    assert (
        "--image-size 16x48 has their shape"
        in run("train", "data", "--out=square", *TINY_FLAGS, "--epochs=1").stderr
    )
    said = run("train", "data", "--out=m", *TINY_FLAGS, "--epochs=8", "--image-size=32x64").stderr
    assert "their shape" not in said and ordfast.evaluate("data", "m").scores["accuracy"] >= 0.9
    why = ordfast.load("m").explain("data/3/3.png")
    assert why.heat.shape == why.steps[0].heat.shape == why.pixels.shape[:2] == (32, 64)
    assert 12 <= why.heat.sum(0).argmax() <= 52
    run("explain", "data/3/3.png", "--model=m", "-o", "why.png")
    small = [*TINY_FLAGS, "--image-size=24x48", "--epochs=2", "--max-changed=0.2"]
    run("distil", "m", "data", "--out=cascade", *small)
    run("quantize", "cascade", "data", "--out=fast", "--max-changed=1")
    assert ModelFolder("fast").student.spec.preprocessing.size == (24, 48)
    assert ordfast.evaluate("data", "fast", precision="int8").scores["accuracy"] >= 0.7
