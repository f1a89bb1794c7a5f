"""The short way for an ordinary JPEG: upright, 8 bits, grey or colour, and undamaged.

It gives the pixels that Pillow gives, with little Python, and with Python's lock released while
they are decoded. Anything else gives None, and is left to `decode`, which also names the errors.
"""

from __future__ import annotations

import math
import os
import stat
import struct
from typing import NamedTuple

import simplejpeg

from .deep import exif_orientation
from .limits import MAX_BYTES, Limits
from .picture import Samples
from .quiet import quiet

# A reduced decode keeps this many pixels for each one that the model sees, along each side, so
# that the final resize still antialiases as it would from the full picture.
HEADROOM = 1.5

_MARK = b"\xff\xd8\xff"
_FIRST_READ = 2**18
_BASELINE, _EXTENDED, _PROGRESSIVE, _SCAN, _APP1 = 0xC0, 0xC1, 0xC2, 0xDA, 0xE1
_SEGMENT, _FRAME = struct.Struct(">BBH"), struct.Struct(">BHHB")


class _Header(NamedTuple):
    width: int
    height: int
    channels: int
    one_scan: bool  # With several, the codec holds every coefficient of the full-size picture.


def file_bytes(path: str | os.PathLike[str], limits: Limits) -> bytes | None:
    """All of a regular file, if it is a JPEG."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_BYTES:
            return None
        descriptor = os.open(path, os.O_RDONLY)  # `open` would give up Python's lock more often.
        try:
            data = os.read(descriptor, min(status.st_size, _FIRST_READ))
            if not data.startswith(_MARK):
                return None
            if len(data) < status.st_size:
                limits.reserve(status.st_size)
                data = os.pread(descriptor, status.st_size, 0)
            return data
        finally:
            os.close(descriptor)
    except (OSError, ValueError):
        return None


def read(data: bytes, side: int, limits: Limits) -> Samples | None:
    """Decode at the smallest of 1/8, 1/4, 1/2 and the full size that is enough for `side`."""
    header = _header(data)
    if header is None:
        return None
    width, height, channels, one_scan = header
    most = min(width, height) // math.ceil(side * HEADROOM)
    shrink = 1 << min(3, max(0, most.bit_length() - 1))
    coefficients = 0 if one_scan else 2 * channels
    limits.admit(width, height, channels / shrink**2 + coefficients)
    rows, columns = math.ceil(height / shrink), math.ceil(width / shrink)
    try:
        pixels = simplejpeg.decode_jpeg(
            data, "RGB" if channels == 3 else "GRAY", min_height=rows, min_width=columns
        )
    except ValueError:
        return None
    if pixels.shape != (rows, columns, channels):  # A tiny picture has that size at several scales.
        return None
    return Samples(pixels, (width / shrink, height / shrink))


def _header(data: bytes) -> _Header | None:
    if not data.startswith(_MARK):
        return None
    at, frame, progressive = 2, None, False
    while at + 10 <= len(data):
        mark, kind, length = _SEGMENT.unpack_from(data, at)
        if mark != 0xFF or kind == 0xFF:
            return None
        if kind in (_BASELINE, _EXTENDED, _PROGRESSIVE):
            if frame is not None:
                return None
            frame, progressive = _FRAME.unpack_from(data, at + 4), kind == _PROGRESSIVE
        elif kind == _APP1 and _may_turn(data[at + 4 : at + 2 + length]):
            return None
        elif kind == _SCAN and frame is not None:
            bits, height, width, channels = frame
            if bits != 8 or channels not in (1, 3) or min(width, height) < 8:
                return None
            return _Header(width, height, channels, not progressive and data[at + 4] == channels)
        at += 2 + length
    return None


def _may_turn(segment: bytes) -> bool:
    if segment.startswith(b"Exif\0\0"):
        with quiet():
            return exif_orientation(segment) != 1
    return b"tiff:Orientation" in segment  # In XMP.
