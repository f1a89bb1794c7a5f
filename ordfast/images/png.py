"""PNG. Of 16-bit colour, Pillow would read just the high byte."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from . import exif, pillow, profiles
from .limits import DEEP_BYTES_A_PIXEL, Limits
from .picture import Deep, Picture
from .quiet import mute_logger

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_FRAMING = 12  # A chunk's length, kind and CRC.
_PACKED_TEXT = (b"zTXt", b"iTXt")
_ORIENTATION_MARKS = (b"eXIf", b"profile type exif", b"tiff:Orientation")


def read(stream: BinaryIO, limits: Limits) -> Picture:
    width, height, bits = struct.unpack(">16xIIB", stream.read(25))
    chunks = _leading_chunks(stream)
    if bits <= 8:
        picture = pillow.read("PNG", stream, limits)
    else:
        limits.admit(width, height, DEEP_BYTES_A_PIXEL)
        picture = _read_deep(stream, chunks)
    if codes := chunks.get(b"cICP"):  # It overrides every other statement of the colours.
        return replace(picture, profile=profiles.from_codes(codes[0], codes[1]))
    return picture


def _chunks(stream: BinaryIO) -> Iterator[tuple[bytes, int, int]]:
    """The kind, start and whole length of each, with `stream` at its content."""
    position = len(_SIGNATURE)
    while True:
        stream.seek(position)
        head = stream.read(8)
        if len(head) < 8 or not head[4:].isalpha():
            return
        length = int.from_bytes(head[:4]) + _FRAMING
        yield head[4:], position, length
        position += length


def _leading_chunks(stream: BinaryIO) -> dict[bytes, bytes]:
    """The first bytes of each chunk before the pixels. Pillow keeps neither sBIT nor cICP."""
    leading = takewhile(lambda chunk: chunk[0] != b"IDAT", _chunks(stream))
    return {kind: stream.read(min(length - _FRAMING, 4)) for kind, _, length in leading}


def _without_text(data: bytes) -> bytes:
    """libpng would inflate and keep up to a thousand chunks of 8 MB."""
    view, chunks = memoryview(data), _chunks(io.BytesIO(data))
    kept = (view[start : start + size] for kind, start, size in chunks if kind not in _PACKED_TEXT)
    return b"".join([_SIGNATURE, *kept])


def _read_deep(stream: BinaryIO, chunks: dict[bytes, bytes]) -> Picture:
    import imagecodecs

    mute_logger("imagecodecs")
    stream.seek(0)
    data = stream.read()
    samples = imagecodecs.png_decode(_without_text(data))
    try:
        header = pillow.open_as("PNG", stream)
    except (SyntaxError, ValueError):  # Damage to a chunk that libpng does without.
        return Picture(Deep(samples, _whites(samples, chunks)))
    is_tagged = any(mark in data for mark in _ORIENTATION_MARKS)  # Or Pillow decodes it to see.
    return Picture(
        Deep(samples, _whites(samples, chunks)),
        exif.orientation(header) if is_tagged else 1,
        profile=profiles.from_info(header.info),
    )


def _whites(samples: NDArray[Any], chunks: dict[bytes, bytes]) -> tuple[int, ...]:
    """With sBIT, samples are to be scaled up to 16 bits. Some cameras leave them as they are."""
    if not chunks.get(b"sBIT"):
        return (65535,) if b"iCCP" in chunks or b"cICP" in chunks else ()
    bits = min(chunks[b"sBIT"][0], 16)
    dark = samples[(samples > 0) & (samples < 2**bits)] if 0 < bits < 16 else samples[:0]
    # Scaling leaves the added bits of a dark sample at 0, or at 1 by rounding.
    if dark.size and np.mean(dark % 2 ** (16 - bits) > 1) > 0.25:
        return 2**bits - 1, 65535
    return (65535,)
