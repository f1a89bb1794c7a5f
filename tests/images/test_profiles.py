"""A model with `srgb` sees a picture's colours, and one without it sees its numbers."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms
from support.files import GREY_SCENE, SCENE, data_set, gap, png_with, saved, scaled, seen, tiff
from support.pictures import encoded

D65, SRGB_PRIMARIES = (0.3127, 0.329), (0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
SPACES = {
    "prophoto": (1.8, (0.3457, 0.3585), (0.7347, 0.2653, 0.1596, 0.8404, 0.0366, 0.0001)),
    "adobe": (2.2, D65, (0.64, 0.33, 0.21, 0.71, 0.15, 0.06)),
    "linear": (1.0, D65, SRGB_PRIMARIES),
}
PROFILES = {
    name: imagecodecs.cms_profile("rgb", whitepoint=white, primaries=primaries, gamma=gamma)
    for name, (gamma, white, primaries) in SPACES.items()
}


def light(pixels):
    coded = pixels / 255
    return np.where(coded <= 0.04045, coded / 12.92, ((coded + 0.055) / 1.055) ** 2.4)


def stored_in(profile):
    srgb = ImageCms.createProfile("sRGB")
    return ImageCms.profileToProfile(Image.fromarray(SCENE), srgb, io.BytesIO(profile))


def heic(image, **options):
    stream = io.BytesIO()
    pillow_heif.from_pillow(image).save(stream, quality=-1, chroma=444, **options)
    return stream.getvalue()


def jp2(image, profile):
    data = encoded(image, "JPEG2000")
    header, colour = data.index(b"jp2h") - 4, data.index(b"colr") - 4
    size = int.from_bytes(data[header : header + 4]) + len(profile) - 4
    box = struct.pack(">I4s3B", 11 + len(profile), b"colr", 2, 0, 0) + profile
    return data[:header] + size.to_bytes(4) + data[header + 4 : colour] + box + data[colour + 15 :]


def jpeg(image, profile):
    return encoded(image, "JPEG", quality=100, subsampling=0, icc_profile=profile)


FORMS = {
    "jpeg": jpeg,
    "jpeg-in-jpeg-xl": lambda i, p: imagecodecs.jpegxl_encode_jpeg(jpeg(i, p)),
    "png": lambda i, p: encoded(i, icc_profile=p),
    "png-with-alpha": lambda i, p: encoded(i.convert("RGBA"), icc_profile=p),
    "palette": lambda i, p: encoded(i.quantize(), icc_profile=p),
    "deep-png": lambda i, p: png_with(scaled(np.array(i), 65535), iCCP=b"a\0\0" + zlib.compress(p)),
    "tiff": lambda i, p: encoded(i, "TIFF", icc_profile=p),
    "float-tiff": lambda i, p: tiff(scaled(np.array(i), 1, "f4"), iccprofile=p),
    "webp": lambda i, p: encoded(i, "WEBP", lossless=True, icc_profile=p),
    "avif": lambda i, p: encoded(i, "AVIF", quality=100, subsampling="4:4:4", icc_profile=p),
    "heic": lambda i, p: heic(i, icc_profile=p),
    "jp2": jp2,
    "dicom": lambda i, p: saved(data_set(np.array(i), "RGB", ICCProfile=p)),
    "pil": lambda i, p: Image.open(io.BytesIO(encoded(i, icc_profile=p))),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("space", SPACES)
def test_a_profile_is_applied_by_new_models_only(space, form):
    numbers = stored_in(PROFILES[space])
    file = FORMS[form](numbers, PROFILES[space])
    assert gap(np.array(numbers), SCENE) > 6
    assert gap(file, SCENE, srgb=True, size=48) < 2
    assert gap(file, np.array(numbers)) < 1


def test_an_srgb_profile_changes_nothing():
    file = jpeg(Image.fromarray(SCENE), imagecodecs.cms_profile("srgb"))
    np.testing.assert_array_equal(seen(file, srgb=True), seen(file))


@pytest.mark.parametrize("profile", [b"nonsense", PROFILES["adobe"][:200]])
def test_a_damaged_profile_is_ignored(profile):
    assert gap(encoded(Image.fromarray(SCENE), icc_profile=profile), SCENE, srgb=True) == 0


def test_deep_linear_samples_keep_their_shadows():
    want = GREY_SCENE // 10
    samples = np.rint(light(want) * 65535).astype(np.uint16)
    file = tiff(samples, iccprofile=imagecodecs.cms_profile("gray", gamma=1.0))
    assert np.abs(seen(file, srgb=True)[..., 0].astype(int) - want).max() <= 1


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_a_grey_profile(kind):
    numbers = Image.fromarray(np.rint(light(GREY_SCENE) ** (1 / 1.8) * 255).astype(np.uint8))
    profile = imagecodecs.cms_profile("gray", gamma=1.8)
    assert gap(encoded(numbers, kind, icc_profile=profile, quality=100), GREY_SCENE, srgb=True) < 1


def test_colours_that_are_described_with_no_profile():
    linear = np.rint(light(SCENE) * 255).astype(np.uint8)
    files = [
        png_with(linear, gAMA=(100_000).to_bytes(4)),
        png_with(linear, cICP=bytes([1, 8, 0, 1])),
        png_with(SCENE, gAMA=(45_455).to_bytes(4)),
        heic(Image.fromarray(linear), color_primaries=1, transfer_characteristics=8),
        encoded(Image.fromarray(linear), "AVIF", quality=100, subsampling="4:4:4").replace(
            b"nclx\0\x01\0\x0d", b"nclx\0\x01\0\x08"
        ),
    ]
    assert [gap(file, SCENE, srgb=True) < 1.5 for file in files] == [True] * len(files)
