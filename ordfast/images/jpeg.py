"""Any JPEG: turned, in CMYK, deep, lossless, or one of several in a file."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO

import numpy as np
import simplejpeg

from ..errors import InputError
from ..model.spec import Preprocessing
from . import pillow
from .colour import through_pillow
from .damage import HOLE, decoded_to_its_end, has_zeros, truncated, zeroed
from .exif import exif_orientation
from .jpeg_header import (
    ARITHMETIC,
    END,
    HUFFMAN,
    JPEG_LS,
    LOSSLESS,
    PROGRESSIVE,
    Header,
    has_hole_in_detail,
    header_of,
    larger_image,
    may_hold_zeros,
    tidied,
    without_refinements,
)
from .limits import DEEP_BYTES_A_PIXEL, ImageLimits
from .picture import Deep, Picture, Pixels, in_bands, shrink_for, whites_of

_SPACES = {1: "GRAY", 3: "RGB", 4: "CMYK"}
MOST_SHRINK = 8
_SHRINK_THAT_HIDES_REFINEMENTS = 4
_SKIPPED = re.compile(r"(\d+) extraneous bytes before marker 0x(..)")
_FEW_STRAY_BYTES, _MOST_STRAY_BYTES = 16, 128
_ZEROS = bytes(64)


def read(stream: BinaryIO, settings: Preprocessing, limits: ImageLimits) -> Picture:
    data = stream.read()
    header = header_of(data)
    if header is None:
        raise InputError("damaged image: the JPEG has no picture after its headers", "corrupt")
    start = larger_image(data, header)
    if start is None:
        return _read_one(data, header, settings, limits)
    full = whole_header(data[start:])
    picture = _read_one(data[start:], full, settings, limits)
    # What the full picture doesn't say of itself, the file's first image says for it.
    orientation = picture.orientation if full.exif else exif_orientation(header.exif)
    return picture._replace(orientation=orientation, profile=full.profile or header.profile)


def whole_header(data: bytes) -> Header:
    """Of a JPEG that has its end. imagecodecs would fill in what a cut-off one lacks."""
    header = header_of(data)
    if header is None or data.rfind(END, header.scan) < 0:
        raise truncated()
    return header


def is_ordinary(header: Header) -> bool:
    """Of 8 bits, and with a cosine transform, which can be inverted at a smaller size."""
    return header.bits == 8 and header.coding in HUFFMAN + ARITHMETIC and header.channels in _SPACES


def decoded(data: bytes, header: Header, shrink: int) -> Pixels:
    """An ordinary JPEG. libjpeg would make up what is damaged, so its first warning is an error."""
    if header.coding == PROGRESSIVE and has_hole_in_detail(data, header):
        raise zeroed()
    if header.coding != PROGRESSIVE and _has_hole(data, header):
        raise zeroed()
    if not header.has_usual_sampling():
        return by_lenient(partial(_by_pillow, shrink=shrink), data, header)
    # A tiny picture would have the size that is asked for at several scales.
    sides = [math.ceil(side / shrink) * (shrink > 1) for side in (header.height, header.width)]

    def decode(data: bytes, strict: bool = True) -> Pixels:
        space = _SPACES[header.channels]
        return simplejpeg.decode_jpeg(data, space, False, False, *sides, strict=strict)

    try:
        return decode(data)
    except ValueError:
        data = tidied(data, header)
    try:
        return decode(data)
    except ValueError as warning:
        if not _is_only_padding(data, str(warning)):
            raise
    return decode(data, strict=False)


def by_lenient(decode: Callable[[bytes], Any], data: bytes, header: Header) -> Any:
    """For a decoder that hides libjpeg's warnings."""
    end = data.rfind(END, header.scan)
    if end < 0:
        raise truncated()
    if has_zeros(data, header.scan, end) and not may_hold_zeros(data, header):
        raise zeroed()
    return decoded_to_its_end(data, header.scan, end, decode)


def _by_pillow(data: bytes, shrink: int) -> Pixels:
    image = pillow.open_as("JPEG", io.BytesIO(data))
    image.draft(None, (image.width // shrink, image.height // shrink))
    samples = np.atleast_3d(np.asarray(image))
    return ~samples if image.mode == "CMYK" else samples  # As stored, which Pillow has undone.


def _has_hole(data: bytes, header: Header) -> bool:
    """libjpeg misses one that happens to decode to the right number of blocks."""
    if data.find(HOLE, header.scan) < 0 or header.coding in ARITHMETIC:
        return False
    coded = data[header.scan : data.find(END, header.scan)].rstrip(b"\0")
    return HOLE in coded and not may_hold_zeros(data, header)


def _is_only_padding(data: bytes, warning: str) -> bool:
    """Cameras pad before a marker. But bytes are also left over when zeros stand for pixels."""
    skipped, header = _SKIPPED.search(warning), whole_header(data)
    if not skipped:
        return False
    count, end = int(skipped[1]), data.find(END, header.scan)
    if skipped[2] == "d9":
        end -= count
    if count <= _FEW_STRAY_BYTES and (header.coding == PROGRESSIVE or may_hold_zeros(data, header)):
        return True  # Its zeros are a plain background. A hole would leave far more over.
    is_padding = count <= _MOST_STRAY_BYTES or (
        skipped[2] == "d9" and _is_plain(data[end:][:count])
    )
    return is_padding and data.find(_ZEROS, header.scan, end) < 0


def _is_plain(padding: bytes) -> bool:
    return len(set(padding)) == 1


def _read_one(data: bytes, header: Header, settings: Preprocessing, limits: ImageLimits) -> Picture:
    width, height, channels = header.width, header.height, header.channels
    orientation = exif_orientation(header.exif, header.xmp)
    if is_ordinary(header):
        shrink = min(shrink_for(width, height, settings), MOST_SHRINK)
        coefficients = 0 if header.one_scan else 2 * channels
        limits.admit(width, height, channels / shrink**2 + coefficients)
        is_coarse = settings.reduced_decode and shrink >= _SHRINK_THAT_HIDES_REFINEMENTS
        if is_coarse and header.coding == PROGRESSIVE:
            data = without_refinements(data, header)
        extent = width / shrink, height / shrink
        picture = Picture(decoded(data, header, shrink), None, orientation, extent, header.profile)
    else:
        picture = _read_deep(data, header, limits)._replace(orientation=orientation)
    if channels < 4 or header.bits > 8 or header.coding == JPEG_LS:
        return picture
    # Adobe's files hold their inks inverted.
    colours = in_bands(picture.samples, lambda band: through_pillow(~band, "CMYK", header.profile))
    return picture._replace(samples=colours, tone=None, profile=b"")


def _read_deep(data: bytes, header: Header, limits: ImageLimits) -> Picture:
    if header.coding not in (*HUFFMAN, *ARITHMETIC, LOSSLESS, JPEG_LS):
        raise InputError("hierarchical and arithmetic lossless JPEG are not supported")
    import imagecodecs

    limits.admit(header.width, header.height, DEEP_BYTES_A_PIXEL)
    if header.coding == JPEG_LS:
        whole_header(data)
        samples = imagecodecs.jpegls_decode(data)
    else:
        samples = by_lenient(imagecodecs.jpeg8_decode, data, header)
    if header.channels > 1 and samples.shape == (header.channels, header.height, header.width):
        samples = samples.transpose(1, 2, 0)  # JPEG-LS may keep its channels apart.
    return Picture(samples, Deep(whites_of(header.bits, header.profile)), profile=header.profile)
