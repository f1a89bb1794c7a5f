"""Encoded bytes to a `Picture`: choose the reader by content."""

from __future__ import annotations

from typing import BinaryIO

from ..errors import InputError, require
from . import formats, heif, jpeg, jpeg2000, jpegxl, netpbm, pillow, png
from .limits import Limits
from .picture import Picture

_READERS = {
    "AVIF": heif.read_avif,
    "HEIC": heif.read_heic,
    "JPEG2000": jpeg2000.read,
    "PNG": png.read,
    "PPM": netpbm.read,
}


def read(stream: BinaryIO, name: str, side: int, limits: Limits) -> Picture:
    """Decode the file's main picture. `side` is the size that it is wanted at."""
    head = stream.read(formats.HEAD_BYTES)
    stream.seek(0)
    if not head:
        raise InputError("the file is empty", "corrupt")
    kind = formats.sniff(head)
    if kind is None:
        raise InputError("not an image in a format that ordfast reads")
    if kind == "RAW":
        raise InputError(formats.RAW_MESSAGE)
    if kind == "JPEG":
        return jpeg.read(stream, side, limits)
    if kind == "JPEGXL":
        return jpegxl.read(stream, side, limits)
    if kind == "TIFF":
        from . import tiff  # This and DICOM's libraries are slow to import.

        return tiff.read(stream, name, limits)
    if kind == "DICOM":
        require("pydicom.pixels", "dicom", "reading DICOM")
        from . import dicom

        return dicom.read(stream, limits)
    if kind in _READERS:
        return _READERS[kind](stream, limits)
    return pillow.read(kind, stream, limits)
