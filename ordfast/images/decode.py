"""Encoded bytes to a `Picture`: choose the codec by content, and check the size first."""

from __future__ import annotations

import importlib
import math
import re
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile

from ..errors import InputError, require
from . import deep, formats
from .colour import from_samples
from .jpeg import HEADROOM
from .limits import MAX_BYTES, Limits
from .picture import Picture

_PILLOW_PLUGINS = {
    "AVIF": "Avif",
    "BMP": "Bmp",
    "GIF": "Gif",
    "JPEG": "Jpeg",
    "JPEG2000": "Jpeg2K",
    "PNG": "Png",
    "PPM": "Ppm",
    "QOI": "Qoi",
    "TIFF": "Tiff",
    "WEBP": "WebP",
}


def read(stream: BinaryIO, name: str, side: int, limits: Limits) -> Picture:
    """Decode the first frame. `side` is the size that it is wanted at."""
    head = stream.read(formats.HEAD_BYTES)
    stream.seek(0)
    if not head:
        raise InputError("the file is empty", "corrupt")
    kind = formats.sniff(head)
    if kind is None:
        raise InputError("not an image in a format that ordfast reads")
    if kind == "RAW":
        raise InputError(deep.RAW_MESSAGE)
    if kind == "DICOM":
        require("pydicom.pixels", "dicom", "reading DICOM")
        from . import dicom

        return dicom.read(stream, limits)
    if kind == "HEIC":
        return _read_heic(stream, limits)
    if picture := deep.read(kind, stream, name, limits):
        return picture
    try:
        image = _open(kind, stream)
    except SyntaxError as error:
        if kind != "JPEG" or "-bit layers" not in str(error):
            raise
        return deep.read_jpeg(stream, limits)
    limits.admit(*image.size)
    if kind == "PPM" and (picture := deep.read_ppm(image, stream)):
        return picture
    extent = None
    if kind == "JPEG":
        wanted = math.ceil(side * HEADROOM)
        if reduced := image.draft(None, (wanted, wanted)):
            extent = reduced[1][2:]
        image.decodermaxblock = min(stream.seek(0, 2), MAX_BYTES)  # Arithmetic coding can't pause.
    if kind == "TIFF":
        _allocate_tiff(image)
    if ImageFile.LOAD_TRUNCATED_IMAGES and kind in ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF"):
        _refuse_truncation(image, stream)
    image.load()
    return Picture(image, orientation(image), extent)


def load(image: Image.Image) -> Picture:
    """A caller's own PIL image, which is left as it is."""
    image.load()
    return Picture(image, orientation(image))


def orientation(image: Image.Image) -> int:
    """What is left to turn after `load`, which turns TIFF itself. Broken EXIF means nothing."""
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:
        return 1


def _open(kind: str, stream: BinaryIO) -> ImageFile.ImageFile:
    # `Image.open` would apply the process-wide pixel limit, which is the host's to set.
    importlib.import_module(f"PIL.{_PILLOW_PLUGINS[kind]}ImagePlugin")
    stream.seek(0)
    return Image.OPEN[kind][0](stream, "")


def _allocate_tiff(image: Any) -> None:
    """TIFF applies the process-wide pixel limit again, unless it finds its memory ready."""
    size = image.tag_v2[ExifTags.Base.ImageWidth], image.tag_v2[ExifTags.Base.ImageLength]
    image.im = Image.new(image.mode, size).im


def _refuse_truncation(image: Any, stream: BinaryIO) -> None:
    """The host told Pillow to fill in what a cut-off file lacks, but that must not be graded."""
    read_more = image.load_read if image.format == "PNG" else stream.read

    def read_or_fail(size: int) -> bytes:
        try:
            data = read_more(size)
        except Exception:
            data = b""
        if not data:
            raise InputError("damaged image: the file is truncated", "corrupt")
        return data

    image.load_read = read_or_fail


def _read_heic(stream: BinaryIO, limits: Limits) -> Picture:
    heif = require("pillow_heif", "heic", "reading HEIC").open_heif(stream)
    limits.admit(heif.size[0], heif.size[1])
    # libheif has turned the picture by its boxes, if it has any, and EXIF only repeats those.
    stream.seek(0)
    turned = re.search(rb"\0\0\0\x09(?:irot|imir)", stream.read(2**20))
    left = 1 if turned else deep.exif_orientation(heif.info.get("exif") or b"")
    if ";" in heif.mode:
        return Picture(from_samples(np.asarray(heif)), left)
    image = Image.frombytes(heif.mode, heif.size, heif.data, "raw", heif.mode, heif.stride)
    return Picture(image, left)
