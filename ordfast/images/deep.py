"""Files with more than 8 bits a sample, of which Pillow reads just the high byte or nothing."""

from __future__ import annotations

import functools
import io
import os
import struct
from types import ModuleType
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image

from ..errors import InputError
from .colour import from_samples
from .formats import RAW_EXTENSIONS
from .limits import Limits
from .picture import Picture
from .quiet import mute_logger

RAW_MESSAGE = "camera RAW is not supported: develop it to JPEG or TIFF first"
_SENSOR_DATA = (32803, 34892)  # TIFF's photometric codes for a colour filter array, linear RAW.


def read(kind: str, stream: BinaryIO, name: str, limits: Limits) -> Picture | None:
    """The picture, or None if the file is an ordinary 8-bit one."""
    if kind == "PNG":
        return _read_png(stream, limits)
    if kind == "JPEG2000":
        return _read_jpeg2000(stream, limits)
    if kind == "TIFF":
        return _read_tiff(stream, name, limits)
    return None


def read_jpeg(stream: BinaryIO, limits: Limits) -> Picture:
    """A 12- or 16-bit JPEG."""
    import imagecodecs

    stream.seek(0)
    data = stream.read()
    exif, position = b"", 2
    while True:
        marker, length = struct.unpack_from(">xBH", data, position)
        body = data[position + 4 : position + 2 + length]
        if marker == 0xE1 and body.startswith(b"Exif"):
            exif = body
        if 0xC0 <= marker <= 0xCF and marker not in (0xC4, 0xC8, 0xCC):  # A start of frame.
            break
        position += 2 + length
    height, width = struct.unpack_from(">xHH", body)
    limits.admit(width, height)
    if b"\xff\xd9" not in data[position:]:  # libjpeg would fill in the rest.
        raise InputError("damaged image: the file is truncated", "corrupt")
    return Picture(from_samples(imagecodecs.jpeg8_decode(data)), exif_orientation(exif))


def read_ppm(image: Any, stream: BinaryIO) -> Picture | None:
    """A PPM that Pillow has opened, if it has 16-bit colour."""
    codec, _, offset, arguments = image.tile[0]
    if image.mode != "RGB" or codec != "ppm" or arguments[-1] != 65535:
        return None
    stream.seek(offset)
    samples = np.frombuffer(stream.read(6 * image.width * image.height), ">u2")
    return Picture(from_samples(samples.reshape(image.height, image.width, 3)))


def exif_orientation(data: bytes) -> int:
    exif = Image.Exif()
    try:
        exif.load(data)
        return int(exif.get(ExifTags.Base.Orientation, 1))
    except Exception:  # Broken EXIF doesn't stop a grade.
        return 1


def _read_png(stream: BinaryIO, limits: Limits) -> Picture | None:
    width, height, bits = struct.unpack(">16xIIB", stream.read(25))
    if bits <= 8:
        return None
    import imagecodecs
    from PIL import PngImagePlugin

    from .decode import orientation

    limits.admit(width, height)
    stream.seek(0)
    data = stream.read()
    _mute_codecs()
    image = from_samples(imagecodecs.png_decode(data))
    tagged = any(mark in data for mark in (b"eXIf", b"profile type exif", b"tiff:Orientation"))
    return Picture(
        image, orientation(PngImagePlugin.PngImageFile(io.BytesIO(data))) if tagged else 1
    )


def _read_jpeg2000(stream: BinaryIO, limits: Limits) -> Picture | None:
    data = stream.read()
    start = data.index(b"\xff\x4f\xff\x51")
    right, bottom, left, top, precision = struct.unpack_from(">8x4I18xB", data, start)
    if precision < 8:  # Bits less one, with the sign on top.
        return None
    import imagecodecs

    limits.admit(right - left, bottom - top)
    return Picture(from_samples(imagecodecs.jpeg2k_decode(data, planar=False)))


def _read_tiff(stream: BinaryIO, name: str, limits: Limits) -> Picture | None:
    tifffile = _tifffile()
    with tifffile.TiffFile(stream, name="image") as file:
        page = file.pages.first
        if _is_raw(page, name):
            raise InputError(RAW_MESSAGE)
        limits.admit(page.imagewidth, page.imagelength * page.imagedepth)
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
        if max(ends, default=0) > file.filehandle.size:
            raise InputError("damaged image: the file is truncated", "corrupt")
        plain = page.photometric in (0, 1, 2)  # White is zero, black is zero, RGB.
        if not plain or (np.max(page.bitspersample) <= 8 and page.sampleformat == 1):
            return None
        colours = 3 if page.photometric == 2 else 1
        has_alpha = tuple(page.extrasamples) in ((1,), (2,))
        if page.samplesperpixel not in (3, colours + has_alpha) and page.photometric != 2:
            raise InputError(f"a TIFF of {page.samplesperpixel} bands is not a picture")
        limits.admit(page.imagewidth, page.imagelength * (page.samplesperpixel // 5 + 1))
        samples = page.asarray(maxworkers=1)
        if page.axes.startswith("S"):
            samples = np.moveaxis(samples, 0, -1)
        if page.photometric == 2 and not has_alpha:
            samples = samples[..., :3]
        image = from_samples(samples, inverted=page.photometric == 0)
        if tuple(page.extrasamples) == (1,) and image.mode == "RGBA":  # Premultiplied.
            image = Image.frombytes("RGBa", image.size, image.tobytes())
        return Picture(image, int(page.tags.valueof("Orientation", 1)))


def _is_raw(page: Any, name: str) -> bool:
    """Most RAW files are TIFFs whose first page is a thumbnail, with the sensor's data below."""
    return (
        os.path.splitext(name)[1].lower() in RAW_EXTENSIONS
        or "DNGVersion" in page.tags
        or page.photometric in _SENSOR_DATA
        or bool(page.is_reduced and page.subifds)
    )


@functools.cache
def _mute_codecs() -> None:
    mute_logger("tifffile")
    mute_logger("imagecodecs")


def _tifffile() -> ModuleType:
    import tifffile

    _mute_codecs()
    return tifffile
