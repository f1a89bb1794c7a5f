"""JPEG XL. imagecodecs gives only the samples, so their size, depth and colours are read here.

The header's fields are those of ISO/IEC 18181-1, annex D.
"""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from ..errors import InputError
from ..model.spec import Preprocessing
from . import jpeg, profiles
from .damage import truncated
from .limits import DEEP_BYTES_A_PIXEL, ImageLimits
from .picture import Deep, Picture, whites_of

_HEADER_BYTES = 4096
_CODESTREAMS = (b"jxlc", b"jxlp")
_ASPECTS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
_ALPHA, _SPOT_COLOUR, _BLACK_INK, _COLOUR_FILTER = 0, 2, 4, 5
_GREY, _CUSTOM, _LINEAR = 1, 2, 8

Choice = tuple[int, int]  # A count of bits to read, and what is added to them.


class _Header(NamedTuple):
    width: int
    height: int
    bits: int = 8
    extras: tuple[int, ...] = ()  # The kinds of the channels after the colours.
    profile: bytes = b""
    comes_linear: bool = False  # Whatever the picture was: libjxl can't return to its profile.


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._rest = int.from_bytes(data, "little")

    def take(self, count: int = 1) -> int:
        value = self._rest & (2**count - 1)
        self._rest >>= count
        return value

    def number(self, *choices: Choice) -> int:
        count, offset = choices[self.take(2)]
        return self.take(count) + offset

    def code(self) -> int:
        return self.number((0, 0), (0, 1), (4, 2), (6, 18))


def header_of(data: bytes) -> _Header:
    boxes = _boxes(data)
    parts = [body[4:] if kind == b"jxlp" else body for kind, body in boxes if kind in _CODESTREAMS]
    return _header(b"".join(part[:_HEADER_BYTES] for part in parts)[2:_HEADER_BYTES])


def read(stream: BinaryIO, settings: Preprocessing, limits: ImageLimits) -> Picture:
    import imagecodecs

    data = stream.read()
    header = header_of(data)
    limits.admit(header.width, header.height, DEEP_BYTES_A_PIXEL * (1 + len(header.extras) // 3))
    if _BLACK_INK in header.extras:
        raise InputError("JPEG XL in CMYK is not supported")
    if any(kind == b"jbrd" for kind, _ in _boxes(data)):  # A packed JPEG, with its profile.
        return jpeg.read(io.BytesIO(imagecodecs.jpegxl_decode_jpeg(data)), settings, limits)
    samples = imagecodecs.jpegxl_decode(data, index=0, numthreads=1)  # Upright.
    if header.extras not in ((), (_ALPHA,)) and samples.shape[-1] > 4:
        raise InputError(f"a JPEG XL with {len(header.extras)} extra channels is not a picture")
    tone: Deep | None = None
    if samples.dtype != np.uint8 or header.bits != 8:
        tone = Deep(whites_of(header.bits, header.profile) if samples.dtype.kind == "u" else ())
    return Picture(samples, tone, profile=header.profile, always_convert=header.comes_linear)


def _boxes(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    view, at = memoryview(data), 0
    if data.startswith(b"\xff\x0a"):  # A codestream with no container.
        yield b"jxlc", view
        return
    while at + 8 <= len(data):
        size, start = int.from_bytes(data[at : at + 4]) or len(data) - at, at + 8
        if size == 1:
            size, start = int.from_bytes(data[start : start + 8]), start + 8
        if size < 8 or at + size > len(data):
            raise truncated()
        yield data[at + 4 : at + 8], view[start : at + size]
        at += size


def _header(data: bytes) -> _Header:
    if not data:
        raise truncated()
    bits = _Bits(data)
    width, height = _size(bits)
    if bits.take():  # All the rest is as by default.
        return _Header(width, height)
    if bits.take():
        _pass_display_fields(bits)
    depth = _depth(bits)
    bits.take()  # Whether 16-bit buffers would do.
    count = bits.number((0, 0), (0, 1), (4, 2), (12, 1))
    extras = tuple(_extra_channel(bits) for _ in range(count))
    is_lossy = bits.take()
    if bits.take():  # sRGB.
        return _Header(width, height, depth, extras)
    if not bits.take():
        return _Header(width, height, depth, extras, _described_colours(bits))
    # An ICC profile follows, in a compression of its own.
    if is_lossy:
        return _Header(width, height, depth, extras, profiles.from_codes(1, _LINEAR), True)
    return _Header(width, height, depth, extras)


def _size(bits: _Bits) -> tuple[int, int]:
    is_small = bits.take()

    def length() -> int:
        if is_small:
            return 8 * (bits.take(5) + 1)
        return bits.number((9, 1), (13, 1), (18, 1), (30, 1))

    height = length()
    if aspect := bits.take(3):
        across, down = _ASPECTS[aspect - 1]
        return height * across // down, height
    return length(), height


def _pass_display_fields(bits: _Bits) -> None:
    bits.take(3)  # Orientation.
    if bits.take():  # A size to show it at.
        _size(bits)
    if bits.take():  # A preview's size.
        eighths = ((0, 16), (0, 32), (5, 1), (9, 33))
        lengths = eighths if bits.take() else ((6, 1), (8, 65), (10, 321), (12, 1345))
        bits.number(*lengths)
        if not bits.take(3):
            bits.number(*lengths)
    if bits.take():  # An animation's rate, loops and time codes.
        bits.number((0, 100), (0, 1000), (10, 1), (30, 1))
        bits.number((0, 1), (0, 1001), (8, 1), (10, 1))
        bits.number((0, 0), (3, 0), (16, 0), (32, 0))
        bits.take()


def _depth(bits: _Bits) -> int:
    if not bits.take():
        return bits.number((0, 8), (0, 10), (0, 12), (6, 1))
    depth = bits.number((0, 32), (0, 16), (0, 24), (6, 1))
    bits.take(4)  # How many of a float's bits are its exponent.
    return depth


def _extra_channel(bits: _Bits) -> int:
    if bits.take():
        return _ALPHA
    kind = bits.code()
    _depth(bits)
    bits.number((0, 0), (0, 3), (0, 4), (3, 1))  # Subsampling.
    bits.take(8 * bits.number((0, 0), (4, 0), (5, 16), (10, 48)))  # A name.
    if kind == _ALPHA:
        bits.take()
    elif kind == _SPOT_COLOUR:
        bits.take(64)
    elif kind == _COLOUR_FILTER:
        bits.number((0, 1), (2, 0), (4, 3), (8, 19))
    return kind


def _described_colours(bits: _Bits) -> bytes:
    def coordinates(count: int) -> tuple[float, ...]:
        choices = ((19, 0), (19, 2**19), (20, 2**20), (21, 2**21))
        packed = [bits.number(*choices) for _ in range(count)]
        return tuple((-(n + 1) // 2 if n % 2 else n // 2) / 1e6 for n in packed)

    space, white_code = bits.code(), bits.code()
    white = coordinates(2) if white_code == _CUSTOM else profiles.primaries_of(white_code)[:2]
    code = 1 if space == _GREY else bits.code()
    primaries = coordinates(6) if code == _CUSTOM else profiles.primaries_of(code)[2:]
    gamma = 1e7 / max(bits.take(24), 1) if bits.take() else profiles.gamma_of(bits.code())
    return profiles.described(white + primaries, gamma)
