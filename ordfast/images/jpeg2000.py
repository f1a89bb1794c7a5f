"""JPEG 2000, as a JP2 file or a bare codestream."""

from __future__ import annotations

import re
import struct
from dataclasses import replace
from typing import BinaryIO, NamedTuple

from . import pillow
from .limits import DEEP_BYTES_A_PIXEL, Limits
from .picture import Deep, Picture, whites_of

_CODESTREAM = b"\xff\x4f\xff\x51"
_PROFILE_BOX = re.compile(rb"(.{4})colr[\x02\x03]..", re.DOTALL)


class Header(NamedTuple):
    start: int
    width: int
    height: int
    bits: int
    signed: bool


def header_of(data: bytes) -> Header:
    start = data.index(_CODESTREAM)
    right, bottom, left, top, precision = struct.unpack_from(">8x4I18xB", data, start)
    return Header(start, right - left, bottom - top, precision % 128 + 1, precision >= 128)


def read(stream: BinaryIO, limits: Limits) -> Picture:
    data = stream.read()
    header = header_of(data)
    box = _PROFILE_BOX.search(data, 0, header.start)
    profile = data[box.end() : box.start() + int.from_bytes(box[1])] if box else b""
    if header.bits <= 8 and not header.signed:
        return replace(pillow.read("JPEG2000", stream, limits), profile=profile)
    import imagecodecs

    limits.admit(header.width, header.height, DEEP_BYTES_A_PIXEL)
    whites = () if header.signed else whites_of(header.bits, profile)
    return Picture(Deep(imagecodecs.jpeg2k_decode(data, planar=False), whites), profile=profile)
