"""Any JPEG: turned, in CMYK, deep, lossless, or one of several in a file."""

from __future__ import annotations

import io
import math
from dataclasses import replace
from typing import BinaryIO

from PIL import Image

from ..errors import InputError
from . import exif, pillow
from .files import truncated
from .jpeg_header import ARITHMETIC, HUFFMAN, JPEG_LS, LOSSLESS, Header, header_of, larger_image
from .limits import DEEP_BYTES_A_PIXEL, Limits
from .picture import Deep, Picture, whites_of

# A reduced decode keeps this many pixels for each one that the model sees, along each side, so
# that the final resize still antialiases as it would from the full picture.
HEADROOM = 1.5


def read(stream: BinaryIO, side: int, limits: Limits) -> Picture:
    data = stream.read()
    header = header_of(data)
    if header is None:
        raise InputError("damaged image: the JPEG has no picture after its headers", "corrupt")
    start = larger_image(data, header)
    if start is None:
        return _read_one(data, header, side, limits)
    full = whole_header(data[start:])
    picture = _read_one(data[start:], full, side, limits)
    # What the full picture doesn't say of itself, the file's first image says for it.
    orientation = picture.orientation if full.exif else exif.exif_orientation(header.exif)
    return replace(picture, orientation=orientation, profile=full.profile or header.profile)


def whole_header(data: bytes) -> Header:
    """Of a JPEG that has its end. imagecodecs would fill in what a cut-off one lacks."""
    header = header_of(data)
    if header is None or data.rfind(b"\xff\xd9", header.scan) < 0:
        raise truncated()
    return header


def _read_one(data: bytes, header: Header, side: int, limits: Limits) -> Picture:
    # libjpeg can reduce only while it inverts a cosine transform. Asked for less, a lossless JPEG
    # is still written at full size, past the end of Pillow's buffer.
    if header.bits == 8 and header.coding in HUFFMAN + ARITHMETIC:
        return _read_reduced(data, side, limits)
    if header.coding not in (*HUFFMAN, *ARITHMETIC, LOSSLESS, JPEG_LS):
        raise InputError("hierarchical and arithmetic lossless JPEG are not supported")
    import imagecodecs

    limits.admit(header.width, header.height, DEEP_BYTES_A_PIXEL)
    whole_header(data)
    decode = imagecodecs.jpegls_decode if header.coding == JPEG_LS else imagecodecs.jpeg8_decode
    samples = decode(data)
    if header.channels > 1 and samples.shape == (header.channels, header.height, header.width):
        samples = samples.transpose(1, 2, 0)  # JPEG-LS may keep its channels apart.
    image: Image.Image | Deep = Deep(samples, whites_of(header.bits, header.profile))
    if header.bits == 8 and header.channels == 4 and header.coding == LOSSLESS:
        image = Image.frombytes("CMYK", (header.width, header.height), (~samples).tobytes())
    return Picture(image, exif.exif_orientation(header.exif), profile=header.profile)


def _read_reduced(data: bytes, side: int, limits: Limits) -> Picture:
    stream = io.BytesIO(data)
    image = pillow.open_as("JPEG", stream)
    limits.admit(*image.size)
    wanted = math.ceil(side * HEADROOM)
    reduced = image.draft(None, (wanted, wanted))
    image.decodermaxblock = len(data)  # Arithmetic coding can't pause.
    return replace(pillow.load(image, stream), extent=reduced[1][2:] if reduced else None)
