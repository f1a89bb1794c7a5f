"""Encoded bytes to a `Picture`. Each format has one reader, whose word is final."""

from __future__ import annotations

import importlib
import os
from typing import BinaryIO

from ..errors import InputError, require
from ..model.spec import Preprocessing
from . import formats, pillow
from .damage import truncated
from .limits import ImageLimits
from .picture import Picture

# Each is imported when it is first needed, since some of their libraries are slow to import.
_READERS = {
    "AVIF": ("heif", "read_avif"),
    "DICOM": ("dicom", "read"),
    "HEIC": ("heif", "read_heic"),
    "JPEG": ("jpeg", "read"),
    "JPEG2000": ("jpeg2000", "read"),
    "JPEGXL": ("jpegxl", "read"),
    "PNG": ("png", "read"),
    "PPM": ("netpbm", "read"),
    "TIFF": ("tiff", "read"),
    "WEBP": ("webp", "read"),
}
_QOI_END, _MOST_AFTER_QOI = bytes(7) + b"\1", 512


def read(stream: BinaryIO, name: str, settings: Preprocessing, limits: ImageLimits) -> Picture:
    """Decode the file's main picture, with at least the detail that `settings` need."""
    head = stream.read(formats.HEAD_BYTES)
    stream.seek(0)
    if not head:
        raise InputError("the file is empty", "corrupt")
    kind = formats.sniff(head)
    if kind is None:
        raise InputError("not an image in a format that ordfast reads")
    if kind == "TIFF" and os.path.splitext(name)[1].lower() in formats.RAW_EXTENSIONS:
        kind = "RAW"
    if kind == "RAW":
        raise InputError(formats.RAW_MESSAGE)
    if kind == "DICOM":
        require("pydicom.pixels", "dicom", "reading DICOM")
    if kind == "QOI":
        return _read_qoi(stream.read(), limits)
    if kind not in _READERS:
        return pillow.read(kind, stream, limits)
    module, function = _READERS[kind]
    return getattr(importlib.import_module(f"{__package__}.{module}"), function)(
        stream, settings, limits
    )


def _read_qoi(data: bytes, limits: ImageLimits) -> Picture:
    import imagecodecs

    limits.admit(int.from_bytes(data[4:8]), int.from_bytes(data[8:12]))
    end = data.rfind(_QOI_END, -_MOST_AFTER_QOI)
    if end < 0 or data.find(bytes(len(_QOI_END)), 14, end) >= 0:  # No encoder repeats an index.
        raise truncated()
    return Picture(imagecodecs.qoi_decode(data[: end + len(_QOI_END)]))
