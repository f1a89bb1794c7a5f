"""An augmentation that would change the grade is dropped, and no other."""

from pathlib import Path

import numpy as np
import pytest
import torch
from ordfast.train.data.invariance import harmful_augmentations
from ordfast.train.data.pixels import PixelCache
from ordfast.train.recipe import make_recipe
from PIL import Image, ImageFilter
from support.calibrated import run
from support.tasks import TINY_FLAGS

import ordfast
from ordfast.labels import Dataset, Example

Y, X = np.mgrid[:32, :32]


def spot(generator, y, x, radius):
    disc = np.clip(radius - np.hypot(Y - y, X - x), 0, 1)
    return 60 + 130 * disc + generator.normal(0, 10, (32, 32))


def side(generator, grade):
    return spot(
        generator, generator.uniform(12, 20), 7 + 4.5 * grade + generator.uniform(-0.7, 0.7), 4
    )


def size(generator, grade):
    return spot(generator, *generator.uniform(14, 18, 2), 2 * 1.55**grade)


def exposure(generator, grade):
    return generator.uniform(0.5, 1.5, (32, 32)) * 80 * 1.12**grade


def sharpness(generator, grade):
    sharp = Image.fromarray(generator.integers(0, 256, (32, 32), np.uint8))
    return np.asarray(sharp.filter(ImageFilter.GaussianBlur(0.2 + 0.12 * grade)))


def nothing(generator, grade):
    return spot(generator, 16, 16, generator.uniform(3, 12))


def pictures(scale, count):
    generator = np.random.default_rng(0)
    return [scale(generator, n % 5).clip(0, 255).astype(np.uint8) for n in range(count)]


def harmful(scale, **settings):
    recipe = make_recipe({"image_size": 32, "margin": 0, **settings})
    np.repeat(np.array(pictures(scale, 300))[..., None], 3, 3).tofile("pixels")
    examples = [Example(Path(str(n)), str(n % 5), "train") for n in range(300)]
    dataset = Dataset(tuple("01234"), examples)
    return set(harmful_augmentations(dataset, PixelCache(Path("pixels"), recipe), recipe))


@pytest.mark.parametrize(
    ("scale", "dropped", "kept"),
    [
        (side, {"flip"}, {"jitter", "rotate"}),
        (exposure, {"jitter"}, {"flip", "shift"}),
        (sharpness, {"rotate", "zoom"}, {"flip", "shift"}),
        (size, set(), {"flip", "shift", "rotate", "zoom", "jitter"}),
        (nothing, set(), {"flip", "shift", "rotate", "zoom", "jitter"}),
    ],
)
def test_those_that_change_the_grade_are_found(scale, dropped, kept):
    found = harmful(scale)
    assert dropped <= found and not kept & found


def test_what_the_user_or_a_paper_sets_is_kept():
    assert "flip" not in harmful(side, flip=True)
    assert harmful(side, preset="paper-pvt") == set()


def test_a_scale_from_left_to_right_is_learned():
    for number, pixels in enumerate(pictures(side, 400)):
        Path(f"data/{number % 5}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(f"data/{number % 5}/{number}.png")
    said = run("train", "data", "--out=m", "--epochs=6", *TINY_FLAGS).stderr
    assert "Training without flip" in said
    assert ordfast.evaluate("data", "m").scores["accuracy"] >= 0.9
    assert ordfast.load("m").spec.training["recipe"]["flip"] is False
    checkpoint = torch.load("m.run/checkpoint.pt", weights_only=True)
    assert "flip" in checkpoint["dropped"] and checkpoint["recipe"]["flip"] is True
