"""DICOM as scanners really write it is shown as viewers show it."""

import imagecodecs
import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset, uid
from support.files import (
    GREY_SCENE,
    SCENE,
    code_of,
    data_set,
    dicom_around,
    gap,
    saved,
    scaled,
    seen,
)
from support.pictures import encoded

TWELVE = scaled(GREY_SCENE, 4095)
RAMP = np.arange(4096)
HALF = GREY_SCENE // 2  # What a table or window gives, where the image's own range would not.


def table(first, entries, bits, *, packed=False, vr="US"):
    item = Dataset()
    item.add_new("LUTDescriptor", vr, [len(entries) % 2**16, first, bits])
    item.add_new("LUTData", "OW", np.asarray(entries).astype("u1" if packed else "<u2").tobytes())
    return [item]


def assert_shows(data, want, syntax=None):
    assert np.abs(seen(saved(data, syntax))[..., 0].astype(int) - want).max() <= 1


@pytest.mark.parametrize(
    ("held", "declared", "packed"),
    [
        (12, 12, False),
        (12, 16, False),
        (10, 16, False),
        (16, 12, False),
        (8, 8, False),
        (8, 8, True),
        (8, 16, False),
    ],
)
def test_a_voi_table_of_any_depth(held, declared, packed):
    curve = np.rint((RAMP / 4095) ** 2 * (2**held - 1))
    data = data_set(TWELVE, VOILUTSequence=table(0, curve, declared, packed=packed))
    assert_shows(data, (GREY_SCENE / 255) ** 2 * 255)


def test_a_table_of_65536_entries():
    data = data_set(scaled(GREY_SCENE, 65535), VOILUTSequence=table(0, np.arange(2**16)[::-1], 16))
    assert_shows(data, 255 - GREY_SCENE)


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
@pytest.mark.parametrize(("first", "vr"), [(-1024, "SS"), (64512, "US")])
def test_a_table_that_starts_below_zero(syntax, first, vr):
    data = data_set(TWELVE, RescaleIntercept=-1024, RescaleSlope=1)
    data.VOILUTSequence = table(first, RAMP[::-1], 12, vr=vr)
    assert_shows(data, 255 - GREY_SCENE, syntax)


def test_a_table_that_really_starts_that_high():
    data = data_set(TWELVE + 40_000, VOILUTSequence=table(40_000, RAMP[::-1], 12))
    assert_shows(data, 255 - GREY_SCENE)


def test_a_packed_modality_table():
    data = data_set(TWELVE, ModalityLUTSequence=table(0, RAMP // 16, 8, packed=True))
    data.WindowCenter, data.WindowWidth = 256, 512
    assert_shows(data, HALF)


@pytest.mark.parametrize(
    "kind",
    [
        {"SOPClassUID": uid.XRayAngiographicImageStorage},
        {"SOPClassUID": uid.XRayRadiofluoroscopicImageStorage},
        {"Modality": "XA"},
    ],
)
def test_the_modality_table_of_angiography_isnt_for_display(kind):
    linearising = table(0, np.expm1(RAMP / 4095 * np.log(65535)), 16)
    data = data_set(TWELVE, ModalityLUTSequence=linearising, **kind)
    data.WindowCenter, data.WindowWidth = 4096, 8192
    assert_shows(data, HALF)


@pytest.mark.parametrize(
    ("centre", "width"),
    [([0, 0], [0, 0]), (2000, 0), (2000, -5), (2000, 1), (128, 256), (9000, 400), (None, 400)],
)
def test_a_window_that_shows_nothing_gives_way_to_the_own_range(centre, width):
    data = data_set(scaled(GREY_SCENE, 3000) + 1000, WindowCenter=centre, WindowWidth=width)
    assert_shows(data, GREY_SCENE)


def test_a_later_window_is_tried_first():
    data = data_set(TWELVE, WindowCenter=[-900, 4096], WindowWidth=[50, 8192])
    data.VOILUTSequence = table(9000, RAMP, 12)
    assert_shows(data, HALF)


def test_a_narrow_window_is_kept():
    data = data_set(GREY_SCENE.astype("u2"), WindowCenter=208, WindowWidth=52)
    assert_shows(data, ((GREY_SCENE - 182.0) * 5).clip(0, 255))


def test_a_plain_picture_keeps_its_window():
    data = data_set(np.full((96, 96), 100, "u2"), WindowCenter=128, WindowWidth=256)
    assert_shows(data, 100)


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize(
    ("dtype", "border", "tags"),
    [
        ("i2", -2000, [("SS", -2000)]),
        ("i2", -2000, [("US", 63536)]),
        ("u2", 2500, [("US", 2500)]),
        ("i2", np.arange(-60, -30), [("SS", -30), ("SS", -60)]),
    ],
)
def test_padding_is_black_and_outside_the_range(photometric, dtype, border, tags):
    want = GREY_SCENE.copy()
    samples = scaled(255 - want if photometric == "MONOCHROME1" else want, 2000, dtype)
    samples[:, :30], want[:, :30] = border, 0
    data = data_set(samples, photometric, RescaleSlope=2, RescaleIntercept=-1024)
    for keyword, tag in zip(["PixelPaddingValue", "PixelPaddingRangeLimit"], tags, strict=False):
        data.add_new(keyword, *tag)
    assert_shows(data, want)


def test_a_hot_pixel_is_outside_the_range():
    samples, want = TWELVE.copy(), GREY_SCENE.copy()
    samples[9, 9], want[9, 9] = 60_000, 255
    assert_shows(data_set(samples), want)


def jpeg(**options):
    return encoded(Image.fromarray(SCENE), "JPEG", **{"quality": 98, "subsampling": 0} | options)


def unmarked(data):
    return data[:2] + data[4 + int.from_bytes(data[4:6]) :]


JPEGS = {
    "jfif": jpeg,
    "subsampled": lambda: unmarked(jpeg(subsampling=1)),
    "chroma-tables": lambda: unmarked(jpeg()),
    "adobe-ycbcr": lambda: b"\xff\xd8\xff\xee\0\x0eAdobe\0d\0\0\0\0\x01" + unmarked(jpeg())[2:],
    "rgb": lambda: jpeg(keep_rgb=True),
}


@pytest.mark.parametrize("syntax", [uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit])
@pytest.mark.parametrize("photometric", ["RGB", "YBR_FULL_422"])
@pytest.mark.parametrize("form", JPEGS)
def test_a_jpeg_has_its_own_colours_whatever_the_header_says(form, photometric, syntax):
    assert gap(dicom_around(JPEGS[form](), SCENE, photometric, syntax), SCENE, size=24) < 1.5


def test_a_lossless_jpeg_has_the_headers_colours():
    for photometric, mode in (("RGB", "RGB"), ("YBR_FULL", "YCbCr")):
        stored = np.asarray(Image.fromarray(SCENE).convert(mode))
        frame = imagecodecs.jpeg8_encode(stored, lossless=True)
        assert gap(dicom_around(frame, SCENE, photometric, uid.JPEGLosslessSV1), SCENE) < 1.5


def compressed(syntax):
    data = data_set(TWELVE)
    data.compress(syntax)
    return saved(data)


FILES = {
    "plain": lambda: saved(data_set(TWELVE)),
    "deflated": lambda: saved(data_set(TWELVE), uid.DeflatedExplicitVRLittleEndian),
    "deflated-frames": lambda: saved(
        data_set(np.stack([TWELVE, TWELVE.T])), uid.DeflatedExplicitVRLittleEndian
    ),
    "rle": lambda: compressed(uid.RLELossless),
    "jpeg-ls": lambda: compressed(uid.JPEGLSLossless),
    "jpeg2000": lambda: compressed(uid.JPEG2000Lossless),
    "jpeg": lambda: dicom_around(
        imagecodecs.jpeg8_encode(GREY_SCENE, 100), GREY_SCENE, "MONOCHROME2"
    ),
}


@pytest.mark.parametrize("form", FILES)
def test_a_file_is_read_whole_or_is_corrupt(form):
    data = FILES[form]()
    assert gap(data, GREY_SCENE, frame="first") < 0.5
    ends = (data.index(b"\x02\0\x10\0UI") + 9, 420, len(data) // 2, len(data) - 40)
    assert {code_of(data[:end], frame="first") for end in ends} == {"corrupt"}
    assert code_of(data, max_pixels=96 * 96 - 1) == "too_large"


def test_a_cut_off_jpeg_in_a_whole_file_is_corrupt():
    assert code_of(dicom_around(jpeg()[:3000], SCENE, "YBR_FULL_422")) == "corrupt"


@pytest.mark.parametrize(
    ("encode", "syntax"),
    [
        (imagecodecs.jpeg8_encode, uid.JPEGBaseline8Bit),
        (imagecodecs.jpegls_encode, uid.JPEGLSLossless),
        (imagecodecs.jpeg2k_encode, uid.JPEG2000Lossless),
    ],
)
def test_the_limit_holds_for_a_frame_that_is_larger_than_its_header_says(encode, syntax):
    data = dicom_around(encode(GREY_SCENE), GREY_SCENE[:8, :8], "MONOCHROME2", syntax)
    assert code_of(data, max_pixels=1000) == "too_large"
