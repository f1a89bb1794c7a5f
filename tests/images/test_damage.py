"""What an unfinished copy leaves is refused, and what cameras really write is not."""

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image
from pydicom import uid
from support.files import code_of, data_set, dicom_around, discs, gap, saved, seen, tiff
from support.pictures import encoded

pillow_heif.register_heif_opener()

GRAIN = np.random.default_rng(0).integers(-20, 20, (384, 384, 3))
PHOTO = np.clip(discs(0, 384) + GRAIN, 0, 255).astype(np.uint8)
DEEP = PHOTO[..., 0].astype(np.uint16) * 16


def by_pillow(kind, **options):
    return lambda pixels=PHOTO: encoded(Image.fromarray(pixels), kind, **options)


def compressed_dicom(syntax):
    data = data_set(DEEP)
    data.compress(syntax)
    return saved(data)


PHOTOGRAPHS = {
    "jpeg": by_pillow("JPEG", quality=90),
    "optimised-jpeg": by_pillow("JPEG", quality=90, optimize=True),
    "progressive-jpeg": by_pillow("JPEG", quality=90, progressive=True),
    "jpeg-with-restarts": by_pillow("JPEG", quality=90, restart_marker_rows=1),
    "jpeg-oddly-sampled": lambda pixels=PHOTO: encoded(
        Image.fromarray(pixels).convert("CMYK"), "JPEG", quality=95, subsampling=2, optimize=True
    ),
    "lossless-jpeg": lambda pixels=PHOTO: imagecodecs.jpeg8_encode(pixels, lossless=True),
    "tiff-jpeg": lambda pixels=PHOTO: tiff(pixels, compression="jpeg"),
    "png": by_pillow("PNG"),
    "webp": by_pillow("WEBP", quality=90),
    "lossless-webp": by_pillow("WEBP", lossless=True, method=0),
    "avif": by_pillow("AVIF", quality=90, speed=10),
    "heic": by_pillow("HEIF", quality=60, enc_params={"preset": "ultrafast"}),
    "jpeg2000": by_pillow("JPEG2000"),
    "qoi": lambda pixels=PHOTO: imagecodecs.qoi_encode(pixels),
}
FILES = PHOTOGRAPHS | {
    "gif": by_pillow("GIF"),
    "jpeg-xl": lambda: imagecodecs.jpegxl_encode(PHOTO, lossless=True, effort=2),
    "jpeg-ls": lambda: imagecodecs.jpegls_encode(PHOTO),
    "deep-png": lambda: imagecodecs.png_encode(DEEP),
    "deep-jpeg2000": lambda: imagecodecs.jpeg2k_encode(DEEP),
    "12-bit-jpeg": lambda: imagecodecs.jpeg8_encode(DEEP, 95, bitspersample=12),
    "deep-lossless-jpeg": lambda: imagecodecs.jpeg8_encode(DEEP, lossless=True, bitspersample=12),
    **{
        f"tiff-{codec}": lambda codec=codec: tiff(PHOTO, compression=codec)
        for codec in ("lzw", "zlib", "packbits", "zstd", "jpeg2000", "webp")
    },
    "dicom-jpeg": lambda: dicom_around(PHOTOGRAPHS["jpeg"](), PHOTO, "YBR_FULL_422"),
    "dicom-jpeg2000": lambda: compressed_dicom(uid.JPEG2000Lossless),
    "dicom-jpeg-ls": lambda: compressed_dicom(uid.JPEGLSLossless),
    "dicom-rle": lambda: compressed_dicom(uid.RLELossless),
}


def zeroed(data, start, count):
    return data[:start] + bytes(count) + data[start + count :]


@pytest.mark.parametrize("form", FILES)
def test_zeros_at_the_end_or_inside_are_corrupt(form):
    data = bytes(FILES[form]())
    seen(data)
    starts = [int(share * len(data)) for share in (0.2, 0.4, 0.7)]
    damaged = {f"from {at}": zeroed(data, at, len(data) - at) for at in starts}
    damaged |= {f"a block at {at}": zeroed(data, at, 4096) for at in starts}
    for reduced in (False, True):
        codes = {
            name: code_of(one, size=24, reduced_decode=reduced) for name, one in damaged.items()
        }
        assert codes == dict.fromkeys(damaged, "corrupt")


@pytest.mark.parametrize("form", PHOTOGRAPHS)
@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_wide_plain_border_is_no_hole(form, level):
    framed = np.pad(PHOTO[:96], [(700, 700), (300, 300), (0, 0)], constant_values=level)
    assert gap(PHOTOGRAPHS[form](framed), framed) < 2


JPEG, RESTARTING = PHOTOGRAPHS["jpeg"](), PHOTOGRAPHS["jpeg-with-restarts"]()
SCAN = JPEG.index(b"\xff\xda")
ODDITIES = {
    "bytes-between-segments": JPEG.replace(b"\xff\xc0", b"abc\0\xff\xc0", 1),
    "fill-bytes": JPEG.replace(b"\xff\xc0", b"\xff\xff\xff\xc0", 1),
    "unknown-version": JPEG.replace(b"JFIF\0\1", b"JFIF\0\2", 1),
    "zeros-in-a-scans-header": JPEG[: SCAN + 11] + bytes(3) + JPEG[SCAN + 14 :],
    "a-broken-profile": JPEG[:2] + b"\xff\xe2\0\x12ICC_PROFILE\0\0\0ab" + JPEG[2:],
    "stray-bytes-before-the-end": JPEG[:-2] + b"0123456789ab" + JPEG[-2:],
    "padding-before-the-end": JPEG[:-2] + bytes(5000) + JPEG[-2:],
    "padding-after-the-end": JPEG + bytes(9000),
    "bytes-before-a-restart": RESTARTING.replace(b"\xff\xd3", b"0123456789\xff\xd3"),
}


@pytest.mark.parametrize("form", ODDITIES)
def test_a_cameras_oddity_is_harmless_and_hides_no_damage(form):
    data = ODDITIES[form]
    assert gap(data, JPEG) == 0
    assert code_of(zeroed(data, len(JPEG) // 2, 4096)) == "corrupt"
    assert code_of(data[: len(JPEG) // 2]) == "corrupt"


@pytest.mark.parametrize("kind", ["WEBP", "AVIF", "HEIF"])
def test_zeros_in_a_makers_note_are_no_hole(kind):
    exif = Image.Exif()
    exif[0x927C] = bytes(9000)
    assert gap(by_pillow(kind, exif=exif.tobytes(), quality=80)(PHOTO[:96]), PHOTO[:96]) < 5


def test_a_hole_anywhere_in_a_jpeg_is_found():
    data = PHOTOGRAPHS["jpeg"]()
    starts = range(1000, len(data) - 4200, 53)
    holed = (data[:at] + bytes(4096) + data[at + 4096 :] for at in starts)
    assert set(map(code_of, holed)) == {"corrupt"}


def test_a_hole_in_a_fax_is_found():
    data = encoded(Image.fromarray(PHOTO).convert("1"), "TIFF", compression="group4")
    assert code_of(data[:5000] + bytes(4096) + data[9096:]) == "corrupt"


@pytest.mark.parametrize("coding", ["optimize", "progressive"])
def test_padding_after_a_black_background_is_harmless(coding):
    data = by_pillow("JPEG", **{coding: True})(np.pad(PHOTO, [(400, 400), (0, 0), (0, 0)]))
    assert bytes(64) in data
    assert gap(data[:-2] + bytes(9) + data[-2:], data) == 0


def test_an_odd_end_after_all_the_pixels_is_harmless():
    assert gap(PHOTOGRAPHS["png"]()[:-12], PHOTO) == 0
    assert gap(PHOTOGRAPHS["qoi"]() + b"\r\n", PHOTO) == 0
