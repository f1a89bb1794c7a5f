"""JPEG 2000, as a JP2 file or a bare codestream. It holds the picture at several resolutions."""

from __future__ import annotations

import io
import math
import re
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from ..model.spec import Preprocessing
from . import pillow
from .damage import refuse_zeros, truncated
from .limits import DEEP_BYTES_A_PIXEL, ImageLimits
from .picture import Deep, Picture, Samples, shrink_for, whites_of

_CODESTREAM, _END = b"\xff\x4f\xff\x51", b"\xff\xd9"
_PROFILE_BOX = re.compile(rb"(.{4})colr[\x02\x03]..", re.DOTALL)
_STYLE, _STYLE_OF_A_BAND, _TILE = 0xFF52, 0xFF53, 0xFF90
# With small precincts and no markers, a plain background is thousands of empty packets: zeros.
_PRECINCTS, _MARKED_PACKETS = 1, 6


class Header(NamedTuple):
    start: int
    width: int
    height: int
    bits: int
    signed: bool
    bands: int
    is_plain: bool  # It starts at the origin, and every band has every pixel.


def header_of(data: bytes) -> Header:
    start = data.index(_CODESTREAM)
    right, bottom, left, top, bands, precision = struct.unpack_from(">8x4I16xHB", data, start)
    is_plain = (
        not left and not top and data.startswith(bytes([precision, 1, 1]) * bands, start + 42)
    )
    size = right - left, bottom - top
    return Header(start, *size, precision % 128 + 1, precision >= 128, bands, is_plain)


def whole_header(data: bytes) -> Header:
    """Of a codestream that has its end, and no hole. OpenJPEG would decode what there is."""
    header, end = header_of(data), data.rfind(_END)
    if end < header.start:
        raise truncated()
    styles = [style[0] for marker, style in _segments(data, header) if marker == _STYLE]
    if not any(style & (_PRECINCTS | _MARKED_PACKETS) == _PRECINCTS for style in styles):
        refuse_zeros(data, header.start, end + len(_END))
    return header


def read(stream: BinaryIO, settings: Preprocessing, limits: ImageLimits) -> Picture:
    data = stream.read()
    header = whole_header(data)
    box = _PROFILE_BOX.search(data, 0, header.start)
    profile = data[box.end() : box.start() + int.from_bytes(box[1])] if box else b""
    is_deep = header.bits > 8 or header.signed
    limits.admit(header.width, header.height, DEEP_BYTES_A_PIXEL)
    shrink = 1 if b"pclr" in data[: header.start] else shrink_of(data, header, settings)
    if not is_deep:
        picture = pillow.load(_opened(data, header, shrink), stream)
    else:
        import imagecodecs

        whites = () if header.signed else whites_of(header.bits, profile)
        samples = reduced(data, header, shrink) if shrink > 1 else None
        if samples is None:
            samples = imagecodecs.jpeg2k_decode(data, planar=False)
        picture = Picture(samples, Deep(whites))
    return picture._replace(extent=(header.width / shrink, header.height / shrink), profile=profile)


def shrink_of(data: bytes, header: Header, settings: Preprocessing) -> int:
    """Of the lowest resolution that will do. Pillow can ask for one, except in deep colour."""
    fits_pillow = header.bits <= 8 and not header.signed if header.bands > 1 else header.bits <= 16
    if not (settings.reduced_decode and header.is_plain and fits_pillow):
        return 1
    halvings = [
        style[5 if marker == _STYLE else 2]
        for marker, style in _segments(data, header)
        if marker in (_STYLE, _STYLE_OF_A_BAND)
    ]
    shrink = min(shrink_for(header.width, header.height, settings), 2 ** min(halvings, default=0))
    tiles = struct.unpack_from(">2I", data, header.start + 24)
    for side, tile in zip((header.width, header.height), tiles, strict=True):
        while shrink > tile or math.ceil((side - 1) // tile * tile / shrink) * shrink >= side:
            shrink //= 2  # Pillow fails on a tile that shrinks to nothing.
    return shrink


def _segments(data: bytes, header: Header) -> Iterator[tuple[int, bytes]]:
    """The marker and the content of each in the main header."""
    at = header.start + 2
    while (marker := int.from_bytes(data[at : at + 2])) not in (_TILE, 0):
        end = at + 2 + int.from_bytes(data[at + 2 : at + 4])
        yield marker, data[at + 4 : end]
        at = end


def reduced(data: bytes, header: Header, shrink: int) -> Samples:
    """The stored values. Pillow gives them unsigned, and scaled up to 8 or 16 bits."""
    scaled = np.asarray(_opened(data[header.start :], header, shrink))
    samples = scaled >> (8 * scaled.itemsize - header.bits)
    if header.signed:
        return (samples.astype(np.int32) - 2 ** (header.bits - 1)).astype(np.int16)
    return samples


def _opened(data: bytes, header: Header, shrink: int) -> Any:
    """Pillow's own `reduce` rounds the size to the nearest, where JPEG 2000 rounds it up."""
    image: Any = pillow.open_as("JPEG2000", io.BytesIO(data))
    [tile] = image.tile
    image._size = math.ceil(header.width / shrink), math.ceil(header.height / shrink)
    arguments = tile.args[0], shrink.bit_length() - 1, *tile.args[2:]
    image.tile = [tile._replace(extents=(0, 0, *image.size), args=arguments)]
    return image
