"""PBM, PGM, PPM and PFM. Pillow would round deep colour to 8 bits, and lacks colour floats."""

from __future__ import annotations

import re
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ..model.spec import Preprocessing
from . import pillow
from .damage import truncated
from .limits import DEEP_BYTES_A_PIXEL, ImageLimits
from .picture import Deep, Picture

_COLOUR_FLOATS = re.compile(rb"PF\s+(\d+)\s+(\d+)\s+(\S+)\s")


def read(stream: BinaryIO, settings: Preprocessing, limits: ImageLimits) -> Picture:
    if header := _COLOUR_FLOATS.match(stream.read(100)):
        width, height = int(header[1]), int(header[2])
        limits.admit(width, height, DEEP_BYTES_A_PIXEL)
        dtype = "<f4" if float(header[3]) < 0 else ">f4"
        return Picture(_samples(stream, header.end(), dtype, (height, width, 3))[::-1], Deep())
    image: Any = pillow.open_as("PPM", stream)
    codec, _, offset, arguments = image.tile[0]
    white = arguments[-1] if codec.startswith("ppm") and image.mode != "1" else 255
    is_stated = white != 65535  # Which is the most that the file can hold, and so says nothing.
    if white <= 255:
        limits.admit(*image.size)
        return pillow.load(image, stream)
    limits.admit(image.width, image.height, DEEP_BYTES_A_PIXEL)
    if codec == "ppm":
        shape = (image.height, image.width, len(image.getbands()))
        return Picture(_samples(stream, offset, ">u2", shape), Deep((white,) if is_stated else ()))
    picture = pillow.load(image, stream)  # As text, which Pillow scales to 16 bits if it is grey.
    if image.mode == "I" and is_stated:
        return picture._replace(tone=Deep((65535,)))
    return picture


def _samples(stream: BinaryIO, offset: int, dtype: str, shape: tuple[int, ...]) -> NDArray[Any]:
    samples = np.empty(shape, dtype)
    stream.seek(offset)
    if stream.readinto(samples) < samples.nbytes:  # type: ignore[attr-defined]
        raise truncated()
    return samples
