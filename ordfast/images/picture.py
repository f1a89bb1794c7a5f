"""A decoded image on its way to the model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.uint8]
Box = tuple[float, float, float, float]

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True)
class Deep:
    """Samples (H, W) or (H, W, 1 to 4) of any numeric type, which are yet to be scaled to 8 bits.

    `whites` are the values that the file says are white, most exact first. `no_data` is the value
    that it says marks a missing sample.
    """

    samples: NDArray[Any]
    whites: tuple[int, ...] = ()
    no_data: float | None = None
    inverted: bool = False
    premultiplied: bool = False


def whites_of(bits: int, profile: bytes) -> tuple[int, ...]:
    """Cameras put samples of any depth in 16 bits, so that is a depth only if a profile says so."""
    return (2**bits - 1,) if bits < 16 or profile else ()


@dataclass(frozen=True)
class Picture:
    """Pixels as stored, in any of Pillow's modes, with their EXIF orientation and ICC profile.

    A reduced JPEG decode rounds its size up; `extent` is then the picture's true size, in
    fractions of the reduced pixels.
    """

    image: Image.Image | Deep
    orientation: int = 1
    extent: tuple[float, float] | None = None
    profile: bytes = b""
    always_convert: bool = False  # The profile is the codec's doing, and not the picture's own.


class Samples(NamedTuple):
    """Upright pixels (H, W, 1|3) with no gaps between them, and their `Picture.extent`."""

    pixels: Pixels
    extent: tuple[float, float]
    profile: bytes = b""


def upright(image: Image.Image, picture: Picture) -> tuple[Image.Image, Box]:
    """A picture's developed `image` turned, and the box that the picture fills in it."""
    orientation = picture.orientation
    width, height = picture.extent or image.size
    if orientation not in _TURNS:
        return image, (0, 0, width, height)
    image = image.transpose(_TURNS[orientation])
    if orientation >= 5:
        width, height = height, width
    left = image.width - width if orientation in (2, 3, 6, 7) else 0
    top = image.height - height if orientation in (3, 4, 7, 8) else 0
    return image, (left, top, left + width, top + height)
