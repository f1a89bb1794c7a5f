"""WebP. libwebp can shrink a picture as it decodes, which Pillow and imagecodecs never ask for."""

from __future__ import annotations

import io
import math
import re
import struct
from functools import partial
from typing import BinaryIO

import numpy as np
import webp

from ..model.spec import Preprocessing
from . import pillow
from .damage import decoded_to_its_end, truncated
from .exif import exif_orientation
from .limits import ImageLimits
from .picture import Picture, Samples, shrink_for

_HEADER_BYTES, _FRAME_HEADER_BYTES = 12, 16
# `use_scaling`, and the width and height, in libwebp's options. The binding doesn't name them.
_SCALING = slice(7, 10)


def read(stream: BinaryIO, settings: Preprocessing, limits: ImageLimits) -> Picture:
    data = stream.read()
    chunks = _chunks(data, _HEADER_BYTES, int.from_bytes(data[4:8], "little") + 8)
    frame = chunks.get(b"ANMF")
    pixels = _chunks(data, frame.start + _FRAME_HEADER_BYTES, frame.stop) if frame else chunks
    coded = pixels.get(b"VP8 ") or pixels.get(b"VP8L")
    if coded is None:
        raise truncated()
    decode = partial(_first_frame, limits) if frame else partial(_still, settings, limits)
    samples = decoded_to_its_end(data, coded.start, coded.stop, decode)
    exif, xmp, profile = (data[chunks.get(kind, slice(0))] for kind in (b"EXIF", b"XMP ", b"ICCP"))
    return Picture(samples, orientation=exif_orientation(exif, xmp), profile=profile)


def _first_frame(limits: ImageLimits, data: bytes) -> Samples:
    return pillow.read("WEBP", io.BytesIO(data), limits).samples


def _still(settings: Preprocessing, limits: ImageLimits, data: bytes) -> Samples:
    config, given = webp.WebPDecoderConfig.new(), webp.WebPData.from_buffer(data)
    config.read_features(given)
    width, height, bands = config.input.width, config.input.height, 3 + config.input.has_alpha
    limits.admit(width, height)
    shrink = shrink_for(width, height, settings) if settings.reduced_decode else 1
    samples = np.empty((math.ceil(height / shrink), math.ceil(width / shrink), bands), np.uint8)
    options = webp.ffi.cast("int*", webp.ffi.addressof(config.options))
    options[_SCALING] = [shrink > 1, samples.shape[1], samples.shape[0]]
    config.output.colorspace = webp.lib.MODE_RGBA if bands == 4 else webp.lib.MODE_RGB
    config.output.is_external_memory = True
    out = config.output.u.RGBA
    out.rgba = webp.ffi.cast("uint8_t*", samples.ctypes.data)
    out.size, out.stride = samples.size, samples.strides[0]
    if webp.lib.WebPDecode(given.ptr.bytes, given.size, config.ptr) != webp.lib.VP8_STATUS_OK:
        raise ValueError("libwebp can't decode it")
    return samples


def _chunks(data: bytes, at: int, end: int) -> dict[bytes, slice]:
    """Where the first of each kind has its content."""
    if end > len(data):
        raise truncated()
    found: dict[bytes, slice] = {}
    while at + 8 <= end:
        kind, length = struct.unpack_from("<4sI", data, at)
        if not re.fullmatch(rb"[ -~]{4}", kind):
            break
        found.setdefault(kind, slice(at + 8, at + 8 + length))
        at += 8 + length + length % 2
    return found
