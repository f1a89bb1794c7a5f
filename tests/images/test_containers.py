"""Valid files of the rarer kinds are read, and a preview is never taken for the picture."""

import io

import imagecodecs
import numpy as np
import pytest
from PIL import Image
from support.files import GREY_SCENE, SCENE, code_of, discs, gap, scaled, tiff, tiff_pages
from support.pictures import encoded

IMAGE = Image.fromarray(SCENE)
PREVIEW, OTHER = np.asarray(IMAGE.reduce(4)), discs(1, 192)
BANDS = np.dstack([SCENE, SCENE[::-1, :, 1]])
BIG = {"bigtiff": True, "byteorder": ">"}


def jpeg_xl(samples, **options):
    return imagecodecs.jpegxl_encode(samples, **{"lossless": True, "effort": 1} | options)


def paletted():
    image = IMAGE.quantize()
    colours = np.zeros((256, 3), np.uint16)
    colours.flat[: len(image.getpalette())] = image.getpalette()
    return tiff(np.asarray(image), photometric="palette", colormap=colours.T * 257, **BIG)


RARE = {
    "tiff-jpeg2000": lambda: tiff(SCENE, tile=(32, 32), compression="jpeg2000"),
    "tiff-webp": lambda: tiff(SCENE, tile=(32, 32), compression="webp"),
    "tiff-png": lambda: tiff(SCENE, compression="png"),
    "tiff-jpeg-xl": lambda: tiff(SCENE, compression="jpegxl"),
    "tiff-planar-with-infrared": lambda: tiff(
        BANDS.transpose(2, 0, 1), photometric="rgb", planarconfig="separate", extrasamples=[0]
    ),
    "tiff-three-bands": lambda: tiff(
        SCENE, photometric="minisblack", planarconfig="contig", extrasamples=[0, 0]
    ),
    "bigtiff": lambda: tiff(SCENE, **BIG),
    "bigtiff-turned": lambda: tiff(np.rot90(SCENE), extratags=[(274, "H", 1, 6)], **BIG),
    "bigtiff-palette": paletted,
    "bigtiff-cmyk": lambda: tiff(np.asarray(IMAGE.convert("CMYK")), photometric=5, **BIG),
    "bigtiff-jpeg": lambda: tiff(
        SCENE, compression="jpeg", compressionargs={"level": 100}, subsampling=(1, 1), **BIG
    ),
    "dib": lambda: encoded(IMAGE, "DIB"),
    "pfm": lambda: b"PF\n96 96\n-1.0\n" + scaled(SCENE[::-1], 1, "<f4").tobytes(),
    "jpeg-ls": lambda: imagecodecs.jpegls_encode(SCENE),
    "lossless-jpeg": lambda: imagecodecs.jpeg8_encode(SCENE, lossless=True),
    "jpeg-xl": lambda: jpeg_xl(SCENE),
    "jpeg-xl-lossy": lambda: jpeg_xl(SCENE, lossless=False, distance=0.1, effort=3),
    "jpeg-xl-in-boxes": lambda: jpeg_xl(SCENE, usecontainer=True),
    "jpeg-xl-with-alpha": lambda: jpeg_xl(np.asarray(IMAGE.convert("RGBA"))),
    "jpeg-xl-deep": lambda: jpeg_xl(scaled(SCENE, 65535)),
    "jpeg-xl-frames": lambda: jpeg_xl(np.stack([SCENE, SCENE[::-1]])),
}


@pytest.mark.parametrize("form", RARE)
def test_a_rare_form_is_read_quietly_and_within_the_limits(form, capfd):
    data = bytes(RARE[form]())
    assert gap(data, SCENE, size=48, max_pixels=96 * 96) < 1.5
    assert code_of(data, max_pixels=96 * 96 - 1) == "too_large"
    assert code_of(data[: len(data) // 3]) == "corrupt"
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("shape", [(8, 16), (90, 120), (37, 700), (600, 11)])
def test_a_jpeg_xl_has_the_size_that_its_header_gives(shape):
    grey = np.asarray(IMAGE.convert("L").resize(shape[::-1]))
    assert gap(jpeg_xl(grey), grey, max_pixels=grey.size) == 0
    assert code_of(jpeg_xl(grey), max_pixels=grey.size - 1) == "too_large"


def test_one_bit_where_white_is_zero():
    ink = GREY_SCENE < 110
    assert gap(tiff(ink, photometric="miniswhite", **BIG), ~ink * np.uint8(255)) == 0


def test_a_codec_that_nothing_has_isnt_called_damage():
    plain, unknown = b"\x03\x01\x03\0\x01\0\0\0\x01\0", b"\x03\x01\x03\0\x01\0\0\0\x65\x87"
    assert code_of(tiff(SCENE).replace(plain, unknown)) == "unsupported"


@pytest.mark.parametrize("clean", [GREY_SCENE, SCENE], ids=["grey", "colour"])
def test_a_lossless_jpeg_isnt_asked_for_a_reduced_decode(clean):
    assert gap(imagecodecs.jpeg8_encode(clean, lossless=True), clean, size=8) == 0


def test_an_avif_is_turned_by_exif_if_it_has_no_box_for_that():
    exif = Image.Exif()
    exif[0x0113] = 6  # Pillow would move the real tag into a box.
    stored = IMAGE.transpose(Image.Transpose.ROTATE_90)
    data = encoded(stored, "AVIF", exif=exif.tobytes(), quality=100, subsampling="4:4:4")
    assert gap(data.replace(b"\x01\x13\0\x03", b"\x01\x12\0\x03"), SCENE) < 1.5


MARKED = {"subfiletype": 1}
MASK = (np.ones((96, 96), bool), {"subfiletype": 4, "photometric": 4})
PAGES = {
    "marked-preview": [(OTHER[:24, :24], MARKED), (SCENE, {})],
    "unmarked-preview": [(PREVIEW, {}), (SCENE, {})],
    "picture-below-its-preview": [(PREVIEW, MARKED | {"subifds": 1}), (SCENE, {})],
    "deep-picture": [(PREVIEW, MARKED), (scaled(SCENE, 4095), {})],
    "pyramid-from-the-top": [(PREVIEW[::2, ::2], MARKED), (PREVIEW, MARKED), (SCENE, {})],
    "pyramid": [(SCENE, {"subifds": 1}), (PREVIEW, MARKED)],
    "mask-first": [MASK, (SCENE, {})],
    "one-level-alone": [(SCENE, MARKED)],
    "another-larger-page": [(SCENE, {}), (OTHER, {})],
}


@pytest.mark.parametrize("form", PAGES)
def test_the_page_of_a_tiff_that_is_the_picture(form):
    assert gap(tiff_pages(*PAGES[form]), SCENE) == 0


@pytest.mark.parametrize("form", ["marked-preview", "picture-below-its-preview"])
def test_a_tiff_that_is_cut_after_its_preview_is_corrupt(form):
    data = tiff_pages(*PAGES[form])
    preview = PAGES[form][0][0].tobytes()
    assert code_of(data[: data.index(preview) + len(preview)]) == "corrupt"


def test_a_preview_above_sensor_data_is_raw_under_any_name():
    sensor = (scaled(GREY_SCENE, 4095), {"photometric": "cfa"})
    assert code_of(tiff_pages((PREVIEW, MARKED | {"subifds": 1}), sensor)) == "unsupported"


@pytest.mark.parametrize("order", [1, -1])
def test_the_largest_image_of_a_multi_picture_jpeg(order):
    first, second = [Image.fromarray(PREVIEW), IMAGE.copy()][::order]
    stream = io.BytesIO()
    first.save(stream, "MPO", save_all=True, append_images=[second], quality=100, subsampling=0)
    assert gap(stream.getvalue(), SCENE) < 1
