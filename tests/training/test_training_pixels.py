"""A new model stores how its training images were read, and grading reads them in that way."""

from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from ordfast.train import fitting
from ordfast.train.data.pixels import decode_all
from ordfast.train.recipe import make_recipe
from PIL import Image
from support.files import GREY_SCENE, SCENE, scaled, seen, tiff
from support.tasks import TINY

import ordfast
from ordfast.labels import Example
from ordfast.model.spec import Preprocessing


def test_exposure_survives_training_and_grading(monkeypatch, capsys):
    """The grades are three exposures of a 12-bit camera, which each look like a depth."""
    for grade, peak in enumerate((255, 1023, 4095)):
        Path("data", str(grade)).mkdir(parents=True)
        for number in range(6):
            samples = scaled(np.roll(GREY_SCENE, 7 * number, 0), peak)
            Image.fromarray(samples).save(f"data/{grade}/{number}.png")
    linear = imagecodecs.cms_profile("gray", whitepoint=(0.3127, 0.329), gamma=1.0)
    Image.new("L", (96, 96), 55).save("data/0/linear.png", icc_profile=linear)
    Path("data/0/0-broken.png").write_bytes(b"")

    trained, trainer = {}, fitting.Trainer

    def watched(model, recipe, dataset, cache, *rest, **options):
        pixels = cache.centred(np.arange(len(dataset.examples)))
        trained.update(zip((e.path for e in dataset.examples), pixels, strict=True))
        return trainer(model, recipe, dataset, cache, *rest, **options)

    monkeypatch.setattr(fitting, "Trainer", watched)
    ordfast.train.fit("data", "model", **TINY | {"epochs": 1, "margin": 2})
    assert "0 is taken as black and 4095 as white" in capsys.readouterr().err
    with ordfast.load("model") as grader:
        assert grader.spec.preprocessing == Preprocessing(
            32, margin=2, srgb=True, white_level=4095, reduced_decode=True, dicom_geometry=True
        )
        assert len(trained) == 19
        for path, pixels in trained.items():
            np.testing.assert_array_equal(grader.preprocess(path), pixels)
    means = [trained[Path(f"data/{grade}/0.png")].mean() for grade in range(3)]
    np.testing.assert_allclose(means, means[2] * np.array([1 / 16, 1 / 4, 1]), atol=0.5)
    assert abs(trained[Path("data/0/linear.png")].mean() - 128) <= 1


def decoded(files, splits=(), **settings):
    examples = []
    for number, data in enumerate(files):
        Path(f"{number}.tif").write_bytes(data)
        examples.append(Example(Path(f"{number}.tif"), "0", dict(splits).get(number, "train")))
    recipe = make_recipe({"image_size": 96} | settings)
    choose = recipe.white_level == "auto"
    found = decode_all(examples, recipe.preprocessing, Path("pixels"), int, choose_levels=choose)
    return found, np.fromfile("pixels", np.uint8).reshape(-1, 96, 96, 3).astype(int)


def deep(white, dtype=np.uint16, black=0):
    return tiff(scaled(GREY_SCENE, white - black, dtype) + black)


@pytest.mark.parametrize(
    ("files", "levels"),
    [
        ([tiff(SCENE)], (0, None)),
        ([deep(1023), deep(4095), tiff(SCENE)], (0, 4095)),
        ([deep(0.2, "f4"), deep(1, "f4")], (0, 1)),
        ([deep(1000, "i2", -1000), deep(3000, "i2", -500)], (-1000, 3000)),
        ([deep(4095)] * 40 + [deep(60000)], (0, 4095)),
    ],
    ids=["8-bit", "12-bit", "floats", "signed", "one-stray"],
)
def test_the_levels_are_those_that_hold_the_training_images(files, levels):
    found, _ = decoded(files)
    assert (found.preprocessing.black_level, found.preprocessing.white_level) == levels
    assert len(found.lines) == (levels[1] is not None)


def test_validation_images_dont_choose():
    found, _ = decoded([deep(4095), deep(16383)], {1: "val"})
    assert found.preprocessing.white_level == 4095


def test_two_cameras_are_named_and_can_each_keep_their_depth():
    files = [deep(4095), deep(60000)]
    found, _ = decoded(files)
    assert "white_level=each (1): 0.tif" in found.lines[1]
    found, pixels = decoded(files, white_level="each")
    assert found.preprocessing.white_level is None
    assert np.abs(pixels[0] - seen(GREY_SCENE)).max() <= 1


def test_a_level_that_is_set_is_used():
    found, pixels = decoded([deep(4095)], white_level=8190)
    assert found.preprocessing.white_level == 8190
    assert np.abs(pixels[0] - seen(GREY_SCENE) / 2).max() <= 1


@pytest.mark.parametrize("wrong", [{"black_level": 5}, {"white_level": 0}, {"white_level": "max"}])
def test_levels_that_cant_be_are_refused(wrong):
    with pytest.raises(ordfast.InputError, match="white_level"):
        make_recipe(wrong)
