"""Pillow's codecs, without the settings that it keeps for the whole process."""

from __future__ import annotations

import importlib
from typing import Any, BinaryIO

from PIL import ExifTags, Image, ImageFile

from . import exif, profiles
from .files import truncated
from .limits import Limits
from .picture import Picture

_PLUGINS = {
    "AVIF": "Avif",
    "BMP": "Bmp",
    "DIB": "Bmp",
    "GIF": "Gif",
    "JPEG": "Jpeg",
    "JPEG2000": "Jpeg2K",
    "PNG": "Png",
    "PPM": "Ppm",
    "QOI": "Qoi",
    "TIFF": "Tiff",
    "WEBP": "WebP",
}
_FILLED_IN_IF_CUT = ("JPEG", "MPO", "PNG", "BMP", "DIB", "GIF", "PPM", "TIFF")


def read(kind: str, stream: BinaryIO, limits: Limits) -> Picture:
    image = open_as(kind, stream)
    limits.admit(*image.size)
    return load(image, stream)


def open_as(kind: str, stream: BinaryIO) -> ImageFile.ImageFile:
    # `Image.open` would apply the process-wide pixel limit, which is the host's to set.
    importlib.import_module(f"PIL.{_PLUGINS[kind]}ImagePlugin")
    stream.seek(0)
    return Image.OPEN[kind][0](stream, "")


def load(image: ImageFile.ImageFile, stream: BinaryIO) -> Picture:
    """Decode what `open_as` gave."""
    if image.format == "TIFF":
        _allocate_tiff(image)
    if ImageFile.LOAD_TRUNCATED_IMAGES and image.format in _FILLED_IN_IF_CUT:
        _refuse_truncation(image, stream)
    return picture_of(image)


def picture_of(image: Image.Image) -> Picture:
    image.load()
    return Picture(image, exif.orientation(image), profile=profiles.from_info(image.info))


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
            raise truncated()
        return data

    image.load_read = read_or_fail
