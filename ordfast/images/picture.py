"""A decoded image on its way to the model."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..model.spec import Preprocessing

Pixels = NDArray[np.uint8]
Samples = NDArray[Any]
Box = tuple[float, float, float, float]
# From samples (H, W, C) to others, by each pixel's own values alone.
Pointwise = Callable[[Samples], Samples]

# A reduced decode keeps this many pixels for each one that the model sees, along each side, so
# that the final resize still antialiases as it would from the full picture.
_HEADROOM = 1.5
_PIXELS_IN_A_BAND = 2**17


class Deep(NamedTuple):
    """Samples of any numeric type, which are yet to be scaled to 8 bits.

    `whites` are the values that the file says are white, most exact first. `no_data` is the value
    that it says marks a missing sample.
    """

    whites: tuple[int, ...] = ()
    no_data: float | None = None
    inverted: bool = False
    premultiplied: bool = False


class Picture(NamedTuple):
    """Samples (H, W) or (H, W, 1 to 4) as stored: grey or RGB, and perhaps alpha.

    With no `tone` they are 8-bit levels. A function, such as a palette, makes those of them.
    A reduced decode rounds its size up; `extent` is then the picture's true size, in fractions of
    the reduced pixels.
    """

    samples: Samples
    tone: Deep | Pointwise | None = None
    orientation: int = 1  # EXIF's.
    extent: tuple[float, float] | None = None
    profile: bytes = b""
    always_convert: bool = False  # The profile is the codec's doing, and not the picture's own.
    aspect: float = 1.0  # A pixel's height over its width.


def whites_of(bits: int, profile: bytes) -> tuple[int, ...]:
    """Cameras put samples of any depth in 16 bits, so that is a depth only if a profile says so."""
    return (2**bits - 1,) if bits < 16 or profile else ()


def shrink_for(width: int, height: int, settings: Preprocessing) -> int:
    """The largest power of two that a decoder may divide each side by."""
    most = min(width, height) // math.ceil(settings.side_to_decode * _HEADROOM)
    return 1 << max(0, most.bit_length() - 1)


def frame_among(count: int, settings: Preprocessing) -> int:
    """Which of a volume's or a loop's frames is graded."""
    if count > 1 and settings.frame is None:
        raise InputError(
            f"it has {count:,} frames: name the one to grade, with --frame first or --frame middle"
        )
    return count // 2 if settings.frame == "middle" else 0


def in_bands(samples: Samples, convert: Pointwise) -> Samples:
    """`convert(samples)`, some rows at a time, so that its own arrays stay small."""
    rows = max(1, _PIXELS_IN_A_BAND // samples.shape[1])
    first = convert(samples[:rows])
    if len(first) == len(samples):
        return first
    out = np.empty((len(samples), *first.shape[1:]), first.dtype)
    out[:rows] = first
    for top in range(rows, len(samples), rows):
        out[top : top + rows] = convert(samples[top : top + rows])
    return out


def upright(samples: Samples, picture: Picture) -> tuple[Samples, Box]:
    """A view of a picture's developed `samples`, turned, and the box that the picture fills."""
    orientation = picture.orientation
    width, height = picture.extent or (samples.shape[1], samples.shape[0])
    left = top = 0.0
    if orientation in (5, 6, 7, 8):
        samples, width, height = samples.swapaxes(0, 1), height, width
    if orientation in (2, 3, 6, 7):
        samples, left = samples[:, ::-1], samples.shape[1] - width
    if orientation in (3, 4, 7, 8):
        samples, top = samples[::-1], samples.shape[0] - height
    return samples, (left, top, left + width, top + height)
