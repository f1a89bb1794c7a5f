"""Ordinary JPEGs and arrays skip Pillow, and must get the pixels that it would give."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.pictures import encoded

from ordfast import _native
from ordfast.images import decode, ordinary_jpeg, preprocess
from ordfast.images.limits import MAX_PIXELS, Limits
from ordfast.images.resize import fit
from ordfast.model.spec import Preprocessing

SIDES = st.integers(8, 400)
SETTINGS = st.builds(
    Preprocessing,
    size=st.integers(8, 70),
    fit=st.sampled_from(["squash", "crop", "pad"]),
    margin=st.sampled_from([0, 3]),
    enlarge=st.booleans(),
)


def noise(width, height, mode):
    pixels = np.random.default_rng(width).integers(0, 256, (height, width, 3), np.uint8)
    return Image.fromarray(pixels).convert(mode)


def by_pillow(data, settings):
    out = np.empty((settings.size, settings.size, 3), np.uint8)
    fit(decode.read(io.BytesIO(data), "", settings.side, Limits(MAX_PIXELS)), settings, out)
    return out


@given(SIDES, SIDES, st.sampled_from(["L", "RGB"]), st.booleans(), st.integers(0, 2), SETTINGS)
def test_a_jpeg_gets_pillows_pixels(width, height, mode, progressive, subsampling, settings):
    image = noise(width, height, mode)
    data = encoded(image, "JPEG", progressive=progressive, subsampling=subsampling)
    assert ordinary_jpeg.read(data, settings.side, Limits(MAX_PIXELS)) is not None
    np.testing.assert_array_equal(preprocess(data, settings), by_pillow(data, settings))


@given(st.integers(1, 300), st.integers(1, 300), st.sampled_from(["L", "RGB"]), SETTINGS)
def test_an_array_gets_pillows_pixels(width, height, mode, settings):
    image = noise(width, height, mode)
    got, want = preprocess(np.asarray(image), settings), preprocess(image, settings)
    np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize(
    "settings", [Preprocessing(), Preprocessing(margin=16, fit="crop", srgb=True)]
)
def test_real_photographs_get_pillows_pixels(data, settings):
    photos = sorted((data / "photos").rglob("*.jpg"))
    assert len(photos) > 128
    for photo in photos[:: 1 if settings.margin else 9]:
        want = by_pillow(photo.read_bytes(), settings)
        np.testing.assert_array_equal(preprocess(photo, settings), want, str(photo))


@pytest.mark.parametrize(
    ("box", "size", "margin"),
    [
        ((0, 0, 10, 9), (4, 4), 0),
        ((-1, 0, 9, 9), (4, 4), 0),
        ((0, 0, float("nan"), 9), (4, 4), 0),
        ((0, 0, 9, 9), (4, 3), 0),
        ((0, 0, 9, 9), (4, 4), 1),
        ((0, 0, 9, 9), (4, 4), -1),
    ],
)
def test_the_resize_stays_inside_its_arrays(box, size, margin):
    pixels, out = np.zeros((9, 9, 3), np.uint8), np.zeros((4, 4, 3), np.uint8)
    with pytest.raises(ValueError, match="outside its pixels"):
        _native.resize(pixels, box, size, margin, out)
