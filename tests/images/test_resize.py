"""The native step gives the pixels that Pillow gives, which stored models were trained on."""

import io
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from support.pictures import encoded

from ordfast import _native
from ordfast.images import preprocess
from ordfast.model.spec import Preprocessing

SIDES, SIZES, TURNS = st.integers(1, 300), st.integers(8, 70), st.integers(1, 8)


def noise(width, height, mode):
    pixels = np.random.default_rng(width).integers(0, 256, (height, width, 4), np.uint8)
    return Image.fromarray(pixels).convert(mode)


def by_pillow(image, size, extent=None):
    flat = Image.new("RGBA", image.size, "white")
    flat.paste(layer := image.convert("RGBA"), mask=layer)
    upright = flat.convert("RGB")
    upright.info["exif"] = image.info.get("exif", b"")
    upright = ImageOps.exif_transpose(upright)
    return np.asarray(upright.resize((size, size), Image.Resampling.BILINEAR, extent))


def jpeg_by_pillow(data, size):
    image, wanted = Image.open(io.BytesIO(data)), math.ceil(1.5 * size)
    return by_pillow(image, size, image.draft(None, (wanted, wanted))[1])


@given(SIDES, SIDES, st.sampled_from(["L", "LA", "P", "RGB", "RGBA", "1"]), SIZES, TURNS)
def test_any_mode_in_any_orientation(width, height, mode, size, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encoded(noise(width, height, mode), exif=exif)
    want = by_pillow(Image.open(io.BytesIO(data)), size)
    for image in (data, Image.open(io.BytesIO(data))):
        np.testing.assert_array_equal(preprocess(image, Preprocessing(size)), want)


@given(SIDES, SIDES, st.sampled_from(["L", "RGB", "CMYK"]), st.booleans(), st.integers(0, 2), SIZES)
def test_a_jpeg(width, height, mode, progressive, subsampling, size):
    image = noise(width, height, mode)
    data = encoded(image, "JPEG", progressive=progressive, subsampling=subsampling)
    np.testing.assert_array_equal(preprocess(data, Preprocessing(size)), jpeg_by_pillow(data, size))


def test_real_photographs(data):
    photos = sorted((data / "photos").rglob("*.jpg"))
    assert len(photos) > 128
    for photo in photos:
        want = jpeg_by_pillow(photo.read_bytes(), 224)
        np.testing.assert_array_equal(preprocess(photo, Preprocessing()), want, str(photo))


@given(SIDES, st.integers(1, 700), st.sampled_from([1, 3, 4]), SIZES, st.integers(0, 2**6))
def test_an_array_in_any_layout(height, width, bands, size, seed):
    chance = np.random.default_rng(seed)
    order = chance.permutation(3)
    shape = np.array([height + 4, width + 4, bands])
    array = chance.integers(0, 256, shape[order], np.uint8).transpose(np.argsort(order))
    array = array[:: chance.choice([1, -1]), :: chance.choice([1, -1])]
    want = by_pillow(Image.fromarray(array.squeeze().copy()), size)
    np.testing.assert_array_equal(preprocess(array, Preprocessing(size)), want)
    widened = array.astype(chance.choice(["<u2", ">u2"]), order="K") * 0 + array * np.uint16(257)
    np.testing.assert_array_equal(preprocess(widened, Preprocessing(size)), want)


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


@pytest.mark.parametrize(
    ("dtype", "bands", "entries"), [("u2", 1, 0), ("u2", 1, 256), ("u2", 2, 65536), ("u1", 3, 768)]
)
def test_a_table_must_cover_every_sample(dtype, bands, entries):
    table = np.zeros(entries, np.uint8) if entries else None
    with pytest.raises(ValueError, match="table"):
        _native.develop(np.zeros((2, 2, bands), dtype), table)
