"""The short way for an ordinary JPEG: upright, 8 bits, grey or colour, and undamaged.

It gives the pixels that Pillow gives, with little Python, and with Python's lock released while
they are decoded. Anything else gives None, and is left to `decode`, which also names the errors.
"""

from __future__ import annotations

import math
import os
import stat

import simplejpeg

from .exif import exif_orientation
from .jpeg import HEADROOM
from .jpeg_header import HUFFMAN, Header, header_of, larger_image
from .limits import MAX_BYTES, Limits
from .picture import Samples
from .quiet import quiet

_MARK = b"\xff\xd8\xff"
_FIRST_READ = 2**18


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
    header = header_of(data) if data.startswith(_MARK) else None
    if header is None or not _is_ordinary(header, data):
        return None
    width, height, channels = header.width, header.height, header.channels
    most = min(width, height) // math.ceil(side * HEADROOM)
    shrink = 1 << min(3, max(0, most.bit_length() - 1))
    coefficients = 0 if header.one_scan else 2 * channels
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
    return Samples(pixels, (width / shrink, height / shrink), header.profile)


def _is_ordinary(header: Header, data: bytes) -> bool:
    if header.coding not in HUFFMAN or header.bits != 8 or header.channels not in (1, 3):
        return False
    if min(header.width, header.height) < 8 or header.xmp_orientation:
        return False
    if header.exif:
        with quiet():
            if exif_orientation(header.exif) != 1:
                return False
    return larger_image(data, header) is None
