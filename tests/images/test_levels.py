"""Deep samples get the brightness of the picture that they hold."""

import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import Image
from support.files import GREY_SCENE, SCENE, code_of, gap, png_with, scaled, seen, tiff

from ordfast.model.spec import Preprocessing

RANDOM = np.random.default_rng(0)
SCATTERED = tuple(RANDOM.integers(0, 88, (2, 30)))
DARK = GREY_SCENE // 5
LINEAR = imagecodecs.cms_profile("gray", gamma=1.0)


def assert_shows(data, want, but=np.s_[0:0], **settings):
    wrong = np.abs(seen(data, **settings).astype(int) - seen(want))
    wrong[but] = 0
    assert wrong.max() <= 1


@pytest.mark.parametrize("clean", [GREY_SCENE, SCENE], ids=["grey", "colour"])
@pytest.mark.parametrize(
    ("white", "dtype", "where", "value"),
    [
        (1, "f4", (9, 9), 1.0000001),
        (1, "f4", (9, 9), 1.8),
        (1, "f8", (9, 9), 1e6),
        (1, "f2", (9, 9), -0.3),
        (1, "f4", np.s_[:, :30], np.nan),
        (1, "f4", SCATTERED, np.inf),
        (1, "f4", np.s_[:, :30], -3.4e38),
        (4095, "f4", np.s_[:, :30], -9999),
        (1023, "u2", (9, 9), 4095),
        (4095, "u2", np.s_[:30, :30], 4096),
        (4095, "u2", (9, 9), 5000),
        (4095, "u2", (9, 9), 65535),
        (4095, "u2", np.s_[:80, 7], 16383),
        (4095, "u2", np.s_[3:6, 3:6], 30000),
        (4095, "u2", np.s_[:, :30], 65535),
        (4095, "i2", (9, 9), -1),
        (4095, "i2", np.s_[:, :30], -32768),
        (16383, "u4", (9, 9), 2**31),
    ],
)
def test_stray_samples_leave_the_rest_as_it_was(clean, white, dtype, where, value):
    samples = scaled(clean, white, dtype)
    samples[where] = value
    assert_shows(tiff(samples), clean, but=where)


@pytest.mark.parametrize(("white", "value"), [(1, 1.1), (255, 270)])
def test_a_highlight_is_clipped_at_a_stored_level(white, value):
    samples = scaled(GREY_SCENE, white, "f4")
    samples[:20, :20] = value
    assert_shows(tiff(samples), GREY_SCENE, but=np.s_[:20, :20], white_level=white)


def test_hot_pixels_of_every_strength():
    samples = scaled(GREY_SCENE, 4095)
    samples[SCATTERED] = RANDOM.integers(4096, 65536, 30)
    assert_shows(png_with(samples), GREY_SCENE, but=SCATTERED)


def test_a_stray_sample_doesnt_widen_a_signed_range():
    samples = scaled(GREY_SCENE, 2040, "i2") - 1000
    samples[9, 9], samples[20, 20] = 30000, -20000
    assert_shows(tiff(samples), GREY_SCENE, but=([9, 20], [9, 20]))


@pytest.mark.parametrize(("dtype", "value"), [("u2", 5000), ("i2", -1), ("f4", -99.9)])
def test_a_declared_no_data_value_is_black(dtype, value):
    samples, want = scaled(GREY_SCENE, 4095, dtype), GREY_SCENE.copy()
    samples[:, :30], want[:, :30] = value, 0
    assert_shows(tiff(samples, extratags=[(42113, "s", 0, str(value))]), want)


def test_an_image_of_missing_samples_is_refused():
    assert code_of(tiff(np.full((9, 9), np.nan, "f4"))) == "unsupported"


def test_a_small_light_in_a_dark_picture_is_no_outlier():
    want = DARK.copy()
    want[40:47, 40:47] = 255
    assert_shows(png_with(scaled(want, 4095)), want)


def test_dots_on_a_plain_ground_are_no_outliers():
    want = np.zeros((96, 96), np.uint8)
    want[SCATTERED] = np.linspace(100, 255, 30)
    assert_shows(png_with(scaled(want, 4095)), want)


def test_an_offset_for_the_sign_is_taken_off():
    assert_shows(tiff(scaled(GREY_SCENE, 4095) + 32768), GREY_SCENE)


def netpbm(samples, white):
    mark = b"P5" if samples.ndim == 2 else b"P6"
    return mark + b" 96 96 %d\n" % white + samples.astype(">u2").tobytes()


STATED = {
    "jpeg-12": lambda p: imagecodecs.jpeg8_encode(scaled(p, 4095), 100, bitspersample=12),
    "lossless-jpeg-14": lambda p: imagecodecs.jpeg8_encode(
        scaled(p, 16383), lossless=True, bitspersample=14
    ),
    "jpeg2000-12": lambda p: imagecodecs.jpeg2k_encode(scaled(p, 4095), bitspersample=12),
    "jpeg-xl-12": lambda p: imagecodecs.jpegxl_encode(
        scaled(p, 4095), lossless=True, bitspersample=12, effort=1
    ),
    "png-sbit-16": lambda p: png_with(scaled(p, 65000), sBIT=b"\x10"),
    "png-sbit-scaled-up": lambda p: png_with(scaled(p, 4095) << 4, sBIT=b"\x0c"),
    "png-sbit-left-low": lambda p: png_with(scaled(p, 4050), sBIT=b"\x0c"),
    "png-profile": lambda p: png_with(scaled(p, 65000), iCCP=b"a\0\0" + zlib.compress(LINEAR)),
    "png-from-8-bits": lambda p: png_with(scaled(p, 65535)),
    "tiff-largest-value": lambda p: tiff(scaled(p, 4095), extratags=[(281, "H", 1, 4095)]),
    "tiff-profile": lambda p: tiff(scaled(p, 65000), iccprofile=LINEAR),
    "pgm": lambda p: netpbm(scaled(p, 4095), 4095),
    "pgm-as-text": lambda p: b"P2 96 96 1000 " + b"".join(b"%d " % v for v in scaled(p, 1000).flat),
    "ppm": lambda p: netpbm(scaled(np.dstack([p] * 3), 1023), 1023),
}


@pytest.mark.parametrize("form", STATED)
def test_a_depth_that_the_file_states_wins(form):
    for want in (DARK, DARK // 4):
        assert_shows(STATED[form](want), want)
        assert_shows(STATED[form](want), want, white_level=16383)


def test_packed_twelve_bits_are_twelve_bits(data):
    path = data / "formats/pillow/12bit.cropped.tif"
    assert seen(path, size=100).max() == round(30 / 4095 * 255)


def test_a_statement_that_the_samples_belie_is_ignored():
    assert_shows(tiff(scaled(GREY_SCENE, 16383), extratags=[(281, "H", 1, 255)]), GREY_SCENE)


@pytest.mark.parametrize("top", [300, 1000, 1100, 4000, 4300, 16000, 17000, 60000])
def test_without_a_stored_level_a_picture_fills_its_own_range(top):
    assert gap(png_with(scaled(GREY_SCENE, top)), GREY_SCENE) < 0.5
    assert gap(png_with(scaled(GREY_SCENE, top) + 777), GREY_SCENE) < 0.5


@pytest.mark.parametrize(("dtype", "least", "most"), [("u2", 100, 65000), ("f4", 0.3, 9000)])
def test_no_jump_in_brightness_as_a_picture_gets_brighter(dtype, least, most):
    ramp = np.tile(np.linspace(0.2, 1, 96), (96, 1))
    tops = np.geomspace(least, most, 400)
    means = [seen(tiff((ramp * top).astype(dtype))).mean() for top in tops]
    assert np.abs(np.diff(means)).max() < 5


@pytest.mark.parametrize("form", [png_with, tiff, Image.fromarray, np.array])
def test_a_stored_level_keeps_a_dark_picture_dark(form):
    assert_shows(form(scaled(DARK, 4095)), DARK, white_level=4095)


def test_stored_levels_may_be_signed():
    samples = scaled(DARK, 4080, "i2") - 1024
    assert_shows(tiff(samples), DARK, black_level=-1024, white_level=3056)


@pytest.mark.parametrize(("white", "dtype"), [(65000, "u2"), (1, "f4")])
def test_a_stored_level_isnt_forced_on_another_scale(white, dtype):
    assert gap(tiff(scaled(GREY_SCENE, white, dtype)), GREY_SCENE, white_level=4095) < 1.5


@pytest.mark.parametrize("white", [0, -5, float("nan"), float("inf")])
def test_white_is_above_black(white):
    with pytest.raises(ValueError, match="above black_level"):
        Preprocessing(white_level=white)


@pytest.mark.parametrize("value", [5000, 8000, 20000])
def test_a_hot_column_leaves_the_rest_as_it_was(value):
    wide = np.tile(GREY_SCENE, 4)
    samples = scaled(wide, 4095)
    samples[:, 50] = value
    assert gap(tiff(samples), wide) < 0.5
