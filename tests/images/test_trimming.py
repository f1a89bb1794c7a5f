import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from support.calibrated import run
from support.pictures import difference, encoded
from support.tasks import TINY_FLAGS, write_discs

import ordfast
from ordfast.images import preprocess
from ordfast.model.spec import Preprocessing

TRIMMED = Preprocessing(size=64, trim=True)


def fundus(side=300):
    """A disc that touches each side, so that there is nothing to trim."""
    coarse = np.random.default_rng(0).integers(90, 200, (6, 6, 3), np.uint8)
    mask = Image.new("L", (side, side))
    ImageDraw.Draw(mask).ellipse((0, 0, side - 1, side - 1), 255)
    texture = Image.fromarray(coarse).resize(mask.size, Image.BICUBIC)
    return Image.composite(texture, Image.new("RGB", mask.size), mask)


def noisy(image):
    pixels = np.asarray(image) + np.random.default_rng(1).integers(0, 7, (*image.size[::-1], 3))
    pixels[5, 7] = 255  # A hot pixel.
    return pixels.clip(0, 255).astype(np.uint8)


def on_its_side(image):
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(image.transpose(Image.ROTATE_90), "JPEG", quality=92, exif=exif)


@pytest.mark.parametrize(
    "saved",
    [
        lambda i: i,
        np.asarray,
        encoded,
        lambda i: encoded(i, "JPEG", quality=92),
        noisy,
        on_its_side,
    ],
)
@pytest.mark.parametrize("side", [300, 1500])
def test_a_border_makes_no_difference(saved, side):
    eye = fundus(side)
    framed = ImageOps.expand(eye, (side // 2, side // 10, side // 5, 0))
    want = preprocess(eye, Preprocessing(size=64))
    assert difference(preprocess(saved(framed), TRIMMED), want) < 4
    assert difference(preprocess(saved(framed), Preprocessing(size=64)), want) > 30


def test_a_white_margin_goes_from_a_grey_scan():
    scan = fundus().convert("L")
    framed = ImageOps.expand(scan, 40, 255)
    assert difference(preprocess(framed, TRIMMED), preprocess(scan, Preprocessing(size=64))) < 4


def test_a_blank_or_a_speck_or_a_full_picture_is_kept_whole():
    speck = np.zeros((200, 200, 3), np.uint8)
    speck[90:100, 90:100] = 255
    full = np.random.default_rng(0).integers(0, 256, (90, 70, 3), np.uint8)
    for image in (speck, np.zeros((50, 80), np.uint8), np.zeros((1, 1), np.uint8), full):
        assert (preprocess(image, TRIMMED) == preprocess(image, Preprocessing(size=64))).all()


def test_a_model_keeps_the_choice(tmp_path):
    data = write_discs(tmp_path / "discs", (8, 8))
    run("train", data, "--out", tmp_path / "m", "--trim", "--epochs=0", *TINY_FLAGS)
    with ordfast.load(tmp_path / "m") as grader:
        framed = ImageOps.expand(fundus(), 99)
        assert difference(grader.preprocess(framed), grader.preprocess(fundus())) < 2
