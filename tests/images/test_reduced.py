"""With `reduced_decode`, a codec skips the detail that the resize would lose."""

import io

import imagecodecs
import numpy as np
import pytest
from PIL import Image
from pydicom import uid
from support.files import data_set, dicom_around, discs, gap, saved, scaled, seen, tiff_pages
from support.pictures import encoded

from ordfast.images import decode
from ordfast.images.limits import ImageLimits
from ordfast.model.spec import Preprocessing

IMAGE = Image.fromarray(discs(3, 192)).resize((851, 601), Image.Resampling.BICUBIC)
COLOUR, GREY = np.asarray(IMAGE), np.asarray(IMAGE.convert("L"))
LEVELS = [np.asarray(IMAGE.reduce(shrink)) for shrink in (2, 4, 8)]
WINDOW = {"WindowCenter": 2048, "WindowWidth": 4096}


def dicom(samples, photometric="MONOCHROME2", bits=12, **elements):
    data = data_set(samples, photometric, BitsStored=bits, HighBit=bits - 1, **elements)
    data.compress(uid.JPEG2000Lossless)
    return saved(data)


def pyramid(**first):
    return tiff_pages((COLOUR, first), *((level, {"subfiletype": 1}) for level in LEVELS))


FORMS = {
    "webp": lambda: encoded(IMAGE, "WEBP", quality=95),
    "webp-with-alpha": lambda: encoded(Image.fromarray(np.dstack([COLOUR, GREY])), "WEBP"),
    "jpeg2000": lambda: encoded(IMAGE, "JPEG2000"),
    "jpeg2000-in-tiles": lambda: encoded(IMAGE, "JPEG2000", tile_size=(250, 250)),
    "jpeg2000-of-12-bits": lambda: imagecodecs.jpeg2k_encode(scaled(GREY, 4095), bitspersample=12),
    "dicom-jpeg2000": lambda: dicom(scaled(GREY, 4095), **WINDOW),
    "dicom-jpeg2000-signed": lambda: dicom(
        scaled(GREY, 4095, "i2") - 2048, WindowCenter=0, WindowWidth=4096
    ),
    "dicom-jpeg2000-in-colour": lambda: dicom(COLOUR, "RGB", 8),
    "dicom-jpeg": lambda: dicom_around(encoded(IMAGE, "JPEG", quality=95), COLOUR, "YBR_FULL_422"),
    "tiff-pyramid": pyramid,
    "tiff-pyramid-below-its-page": lambda: pyramid(subifds=3),
}


def decoded_shape(data, **settings):
    picture = decode.read(io.BytesIO(data), "", Preprocessing(96, **settings), ImageLimits(10**7))
    return picture.samples.shape[:2]


@pytest.mark.parametrize("form", FORMS)
def test_a_new_model_decodes_less_and_sees_nearly_the_same(form):
    data = bytes(FORMS[form]())
    assert decoded_shape(data) == (601, 851)
    assert decoded_shape(data, reduced_decode=True) == (151, 213)
    assert gap(data, data, reduced_decode=True) < 2


def test_a_jpeg2000_has_only_the_resolutions_that_it_was_given():
    data = encoded(IMAGE, "JPEG2000", num_resolutions=2)
    assert decoded_shape(data, reduced_decode=True) == (301, 426)


def test_another_picture_is_no_level():
    data = tiff_pages((COLOUR, {}), (255 - LEVELS[1], {}))
    assert gap(data, COLOUR, reduced_decode=True) == 0


def test_a_slides_label_is_no_level():
    data = tiff_pages((COLOUR, {"tile": (256, 256)}), (255 - LEVELS[1], {"subfiletype": 1}))
    assert gap(data, COLOUR, reduced_decode=True) == 0


def test_naming_a_frame_changes_nothing_in_a_file_that_has_one():
    assert decoded_shape(pyramid(), reduced_decode=True, frame="first") == (151, 213)


def test_padding_is_not_blended_into_the_picture():
    samples = scaled(GREY, 255, "i2") + 1000
    samples[:, :101] = -2000
    data = dicom(samples)
    padded = dicom(samples, PixelPaddingValue=-2000)
    assert gap(padded, padded, reduced_decode=True) == 0 < gap(padded, data)


def test_a_jpeg2000_whose_last_tile_would_shrink_to_nothing():
    data = encoded(IMAGE, "JPEG2000", tile_size=(425, 150))
    assert gap(data, data, reduced_decode=True) < 2


def test_a_level_is_turned_as_its_page_says():
    data = pyramid(extratags=[(274, "H", 1, 3)])
    assert gap(data, COLOUR[::-1, ::-1], reduced_decode=True) < 2


def test_a_progressive_jpeg_does_without_its_last_bits_only_where_it_is_shrunk():
    data = encoded(IMAGE, "JPEG", quality=90, progressive=True)
    assert 0 < gap(data, data, reduced_decode=True) < 1
    np.testing.assert_array_equal(seen(data, size=224, reduced_decode=True), seen(data, size=224))
