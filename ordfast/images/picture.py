"""A decoded image on its way to the model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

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
class Picture:
    """Pixels as stored, in any of Pillow's modes, with their EXIF orientation.

    A reduced JPEG decode rounds its size up; `extent` is then the picture's true size, in
    fractions of the reduced pixels.
    """

    image: Image.Image
    orientation: int = 1
    extent: tuple[float, float] | None = None


class Samples(NamedTuple):
    """Upright pixels (H, W, 1|3) with no gaps between them, and their `Picture.extent`."""

    pixels: Pixels
    extent: tuple[float, float]


def upright(picture: Picture) -> tuple[Image.Image, Box]:
    """The turned image, and the box that the picture fills in it."""
    image, orientation = picture.image, picture.orientation
    width, height = picture.extent or image.size
    if orientation not in _TURNS:
        return image, (0, 0, width, height)
    image = image.transpose(_TURNS[orientation])
    if orientation >= 5:
        width, height = height, width
    left = image.width - width if orientation in (2, 3, 6, 7) else 0
    top = image.height - height if orientation in (3, 4, 7, 8) else 0
    return image, (left, top, left + width, top + height)
