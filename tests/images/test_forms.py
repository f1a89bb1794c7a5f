"""Every way to save a picture gives the pixels of the clean one."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms
from support.pictures import difference, encoded, picture

from ordfast import InputError
from ordfast.images import preprocess
from ordfast.model.spec import Preprocessing

pillow_heif.register_heif_opener()

CLEAN = picture(5, (96, 64))
GREY = CLEAN.convert("L")
LOSSY = 2.5  # Mean difference, of 255.
# What a camera stores for each EXIF orientation, from the standard's rows and columns.
STORED = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a),
    7: lambda a: a[::-1, ::-1].swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def seen(image, **options):
    return preprocess(image, Preprocessing(size=48), **options)


def code_of(data, **options):
    with pytest.raises(InputError) as caught:
        seen(data, **options)
    return caught.value.code


def save(image, kind, **options):
    if kind != "HEIF-without-boxes":
        return encoded(image, kind, **options)
    stream = io.BytesIO()
    pillow_heif.from_pillow(image).save(stream, **options)
    return stream.getvalue()


def tiff(samples, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, samples, **options)
    return stream.getvalue()


def turned(image, orientation, kind):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = Image.fromarray(STORED[orientation](np.asarray(image)))
    quality = {} if kind in ("PNG", "TIFF") else {"quality": 95}
    return save(stored, kind, exif=exif.tobytes(), **quality)


@pytest.mark.parametrize(
    "kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF", "HEIF-without-boxes"]
)
def test_a_picture_is_turned_upright_exactly_once(kind):
    for orientation in STORED:
        assert difference(seen(turned(CLEAN, orientation, kind)), seen(CLEAN)) < LOSSY, orientation


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_a_callers_own_image_is_turned_once_too(kind):
    assert difference(seen(Image.open(io.BytesIO(turned(CLEAN, 6, kind)))), seen(CLEAN)) < LOSSY


@pytest.mark.parametrize("fit", ["squash", "crop", "pad"])
def test_a_reduced_decode_is_upright_and_matches_a_full_one(fit):
    large, settings = picture(5, (1203, 857)), Preprocessing(48, fit)
    for orientation in STORED:
        got = preprocess(turned(large, orientation, "JPEG"), settings)
        assert difference(got, preprocess(large, settings)) < 1


def test_each_fit_keeps_what_it_says():
    thirds = np.repeat(np.uint8([[60, 120, 180]]), 16, 1).repeat(16, 0)
    squashed, cropped, padded = (
        preprocess(thirds, Preprocessing(12, fit))[..., 0] for fit in ("squash", "crop", "pad")
    )
    assert squashed[0, [0, 6, 11]].tolist() == [60, 120, 180]
    assert (cropped[:, 1:-1] == 120).all()
    assert padded[:, 6].tolist() == [0] * 4 + [120] * 4 + [0] * 4


def lab(image):
    profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    return ImageCms.profileToProfile(image, *profiles, outputMode="LAB")


def ycck(image):
    inks = 255 - np.asarray(image.convert("CMYK"))  # Adobe's files hold them inverted.
    return imagecodecs.jpeg8_encode(inks, 95, colorspace="CMYK", outcolorspace="YCCK")


OTHER = picture(9, CLEAN.size)
MORE = {"save_all": True, "append_images": [OTHER]}
COLOUR_FORMS = {
    "palette": lambda: encoded(CLEAN.quantize()),
    "cmyk-jpeg": lambda: encoded(CLEAN.convert("CMYK"), "JPEG", quality=95),
    "cmyk-tiff": lambda: encoded(CLEAN.convert("CMYK"), "TIFF"),
    "ycck": lambda: ycck(CLEAN),
    "lab": lambda: encoded(lab(CLEAN), "TIFF"),
    "progressive": lambda: encoded(CLEAN, "JPEG", quality=95, progressive=True),
    "bytes-after-the-end": lambda: encoded(CLEAN, "JPEG", quality=95) + b"a video" * 99,
    "broken-exif": lambda: encoded(CLEAN, "JPEG", quality=95, exif=b"Exif\0\0II*\0\xff\xff\xff"),
    "mpo": lambda: encoded(CLEAN, "MPO", quality=95, **MORE),
    "gif": lambda: encoded(CLEAN, "GIF", **MORE),
    "apng": lambda: encoded(CLEAN, "PNG", **MORE),
    "animated-webp": lambda: encoded(CLEAN, "WEBP", lossless=True, **MORE),
    "planar-tiff": lambda: tiff(np.transpose(CLEAN, (2, 0, 1)), photometric="rgb", planarconfig=2),
    "bmp": lambda: encoded(CLEAN, "BMP"),
    "ppm": lambda: encoded(CLEAN, "PPM"),
    "jpeg2000": lambda: encoded(CLEAN, "JPEG2000"),
}


@pytest.mark.parametrize("form", COLOUR_FORMS)
def test_colour_modes_and_first_frames_under_any_name(form, tmp_path):
    assert difference(seen(OTHER), seen(CLEAN)) > 10 * LOSSY
    (tmp_path / "a.jpg").write_bytes(COLOUR_FORMS[form]())
    assert difference(seen(tmp_path / "a.jpg"), seen(CLEAN)) < LOSSY


def test_one_bit_is_black_and_white():
    bits = GREY.convert("1")
    for data in (encoded(bits), encoded(bits, "TIFF", compression="group4")):
        assert difference(seen(data), seen(np.asarray(bits) * np.uint8(255))) == 0


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP", "16-bit"])
def test_transparency_is_composited_on_white(kind):
    alpha = np.broadcast_to(np.linspace(0, 255, 96).astype(np.uint8)[:, None], (64, 96, 1))
    layer = np.concatenate([CLEAN, alpha], 2)
    want = np.rint(layer[..., :3] * (alpha / 255) + 255 - alpha).astype(np.uint8)
    if kind == "16-bit":
        data = imagecodecs.png_encode(layer.astype(np.uint16) * 257)
    else:
        data = encoded(Image.fromarray(layer), kind, lossless=True)
    assert difference(seen(data), seen(want)) < 0.5


def netpbm(samples):
    mark = b"P5" if samples.ndim == 2 else b"P6"
    return mark + b" 96 64 65535\n" + samples.astype(">u2").tobytes()


@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize("clean", [GREY, CLEAN], ids=["grey", "colour"])
@pytest.mark.parametrize(
    "write",
    [imagecodecs.png_encode, tiff, netpbm, imagecodecs.jpeg2k_encode],
    ids=["png", "tiff", "netpbm", "jpeg2000"],
)
def test_deep_samples_are_neither_white_nor_black(write, clean, bits):
    white = 2**bits - 1
    deep = np.rint(np.asarray(clean) / 255 * white).astype(np.uint16)
    assert (
        difference(preprocess(write(deep), Preprocessing(48, white_level=white)), seen(clean)) < 0.5
    )


@pytest.mark.parametrize(("white", "dtype"), [(1, "f4"), (255, "f4"), (255, "u2"), (255, "i4")])
def test_eight_bits_in_another_type_keep_their_levels(white, dtype):
    samples = (np.asarray(GREY, float) * white / 255).astype(dtype)
    assert difference(seen(tiff(samples)), seen(GREY)) < 0.5


def test_a_raw_files_thumbnail_is_never_graded():
    thumbnail = np.asarray(CLEAN)
    assert code_of(tiff(thumbnail), name="DSC_1.NEF") == "unsupported"
    dng_version = (50706, "B", 4, (1, 4, 0, 0), True)
    assert code_of(tiff(thumbnail, extratags=[dng_version]), name="a.tif") == "unsupported"
    assert code_of(b"II*\0\x10\0\0\0CR\x02\0" + bytes(99)) == "unsupported"


KINDS = ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "PPM", "JPEG2000", "QOI"]
FILES = {kind: save(CLEAN.copy(), kind) for kind in KINDS}


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_that_is_cut_off_is_corrupt(kind):
    data = FILES[kind]
    assert {code_of(data[: int(len(data) * share)]) for share in (0, 0.4, 0.7, 0.9)} == {"corrupt"}


@given(st.sampled_from(KINDS), st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255))))
def test_damage_gives_pixels_or_our_own_error(kind, changes):
    data = bytearray(FILES[kind])
    for position, value in changes:
        data[position % len(data)] = value
    try:
        assert seen(data, max_pixels=10**6).shape == (48, 48, 3)
    except InputError as error:
        assert error.code in ("corrupt", "unsupported", "too_large")


def claiming(kind, side):
    """A small file whose header says that it is `side` pixels square."""
    data = bytearray(FILES[kind])
    if kind == "PNG":
        struct.pack_into(">II", data, 16, side, side)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    elif kind == "JPEG":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, side, side)
    else:
        struct.pack_into(*{"BMP": ("<ii", data, 18), "GIF": ("<HH", data, 6)}[kind], side, side)
    return data


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "BMP", "GIF"])
def test_too_many_pixels_are_refused_by_the_header(kind):
    assert code_of(claiming(kind, 60_000)) == "too_large"


@pytest.mark.parametrize("kind", KINDS)
def test_the_limit_is_exact(kind):
    assert seen(FILES[kind], max_pixels=96 * 64).shape == (48, 48, 3)
    assert code_of(FILES[kind], max_pixels=96 * 64 - 1) == "too_large"


def test_two_hundred_megapixels_are_within_the_limit():
    data = encoded(Image.new("L", (16320, 12288), 90), "JPEG")
    assert (seen(data) == 90).all()


def test_a_gif_with_a_transparent_colour_keeps_its_others():
    image = Image.new("P", (64, 64), 1)
    image.putpalette([0, 0, 0, 200, 30, 90, 5, 5, 5])
    image.paste(2, (32, 0, 64, 64))
    pixels = preprocess(encoded(image, "GIF", transparency=2), Preprocessing(size=64))
    assert (pixels[:, :32] == (200, 30, 90)).all()
    assert (pixels[:, 32:] == 255).all()


def test_a_tiff_is_turned_as_its_xmp_says():
    stream, xmp = io.BytesIO(), b'<rdf:Description tiff:Orientation="3"/>'
    tags = [(700, "B", len(xmp), xmp)]
    tifffile.imwrite(stream, np.asarray(CLEAN)[::-1, ::-1], extratags=tags)
    got, want = (preprocess(image, Preprocessing()) for image in (stream.getvalue(), CLEAN))
    np.testing.assert_array_equal(got, want)


def test_a_volume_that_tifffile_labels_as_channels_has_frames():
    stream = io.BytesIO()
    tifffile.imwrite(stream, np.arange(5, dtype="u1").repeat(64).reshape(5, 8, 8), imagej=True)
    with pytest.raises(InputError, match="5 frames"):
        preprocess(stream.getvalue(), Preprocessing())
    assert (preprocess(stream.getvalue(), Preprocessing(frame="middle")) == 2).all()
