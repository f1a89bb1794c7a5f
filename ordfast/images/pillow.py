"""Pillow's codecs and images, without the settings that it keeps for the whole process."""

from __future__ import annotations

import importlib
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile

from . import exif, profiles
from .colour import through_pillow
from .damage import truncated
from .limits import ImageLimits
from .picture import Deep, Picture, Samples

_PLUGINS = {
    "AVIF": "Avif",
    "BMP": "Bmp",
    "DIB": "Bmp",
    "GIF": "Gif",
    "JPEG": "Jpeg",
    "JPEG2000": "Jpeg2K",
    "PNG": "Png",
    "PPM": "Ppm",
    "TIFF": "Tiff",
    "WEBP": "WebP",
}
_FILLED_IN_IF_CUT = ("BMP", "DIB", "GIF", "PPM", "TIFF")
# By an image's mode: one that Pillow stores in the same way, and can keep in our memory.
_SHARED_MODES = {"1": "L", "L": "L", "P": "P", "RGB": "RGBX", "RGBA": "RGBA"}
_SHARING_FORMATS = ("AVIF", "BMP", "DIB", "GIF", "PPM")


def read(kind: str, stream: BinaryIO, limits: ImageLimits) -> Picture:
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
    shares = image.format in _SHARING_FORMATS and image.mode in _SHARED_MODES
    shares = shares and "transparency" not in image.info  # A GIF then makes its own memory.
    return picture_of(image, _load_into_array(image) if shares else None)


def picture_of(image: Image.Image, samples: Samples | None = None) -> Picture:
    """`samples` are the image's own, if they can be had with no copy."""
    image.load()
    orientation, profile = exif.orientation(image), profiles.from_info(image.info)
    if image.mode == "CMYK":
        return Picture(through_pillow(np.asarray(image), "CMYK", profile), None, orientation)
    tone: Any = None
    if image.mode.startswith(("I", "F")):
        tone = Deep((65535,) if image.info.get("icc_profile") else ())
    elif image.mode == "P":
        ramp = image.crop((0, 0, 256, 1))  # With its palette, and what is transparent.
        ramp.frombytes(bytes(range(256)))
        colours = np.asarray(_in_plain_mode(ramp))[0]
        tone = lambda indices: colours[indices[..., 0]]  # noqa: E731
    elif samples is None or "transparency" in image.info:
        image, samples = _in_plain_mode(image), None
    samples = np.asarray(image) if samples is None else samples
    return Picture(samples, tone, orientation, profile=profile)


def _in_plain_mode(image: Image.Image) -> Image.Image:
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    mode += "A" * image.has_transparency_data
    return image if image.mode == mode else image.convert(mode)


def _load_into_array(image: ImageFile.ImageFile) -> Samples | None:
    """Copying an image out of Pillow would take nearly three times its memory."""
    mode = _SHARED_MODES[image.mode]
    samples = np.zeros((image.height, image.width, len(mode)), np.uint8)
    memory = image.im = Image.frombuffer(mode, image.size, samples, "raw", mode, 0, 1).im
    image.load()
    return samples[..., : len(image.getbands())] if image.im is memory else None


def _allocate_tiff(image: Any) -> None:
    """TIFF applies the process-wide pixel limit again, unless it finds its memory ready."""
    size = image.tag_v2[ExifTags.Base.ImageWidth], image.tag_v2[ExifTags.Base.ImageLength]
    image.im = Image.new(image.mode, size).im


def _refuse_truncation(image: Any, stream: BinaryIO) -> None:
    """The host told Pillow to fill in what a cut-off file lacks, but that must not be graded."""

    def read_or_fail(size: int) -> bytes:
        data = stream.read(size)
        if not data:
            raise truncated()
        return data

    image.load_read = read_or_fail
