"""Which values of deep samples are black and white: the file's, the model's, or a guess."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..model.spec import Preprocessing
from .outliers import Spread

WHITES = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16))

_ROUNDING = 0.03  # How far past a level samples may lie, as a share of it.
_SHARPENING = 0.25  # The same for floats, which no editor had to clip.
_BRIGHTEST_HIGHLIGHT = 16  # Of floats whose white is 1.
_SIGN_OFFSET = 32768  # Added to signed samples, so that a file for unsigned ones can hold them.
_WIDENING = 257  # From 8 bits to 16.


class Levels(NamedTuple):
    black: float
    white: float


def stated_levels(whites: tuple[int, ...], samples: NDArray[Any], spread: Spread) -> Levels | None:
    """The first of a file's own statements that its samples bear out."""
    for white in whites:
        if spread.low >= 0 and spread.high <= white * (1 + _ROUNDING):
            return Levels(0, white)
    ends = (spread.low, spread.median, spread.high)
    may_be_widened = spread.low < spread.high and not any(end % _WIDENING for end in ends)
    if samples.dtype.str[1:] == "u2" and may_be_widened and not (samples % _WIDENING).any():
        return Levels(0, 65535)
    return None


def model_levels(settings: Preprocessing, spread: Spread, guess: Levels) -> Levels | None:
    """Those of the model's training images, unless this image is plainly on another scale."""
    black, white = settings.black_level, settings.white_level
    if white is None:
        return None
    reach = (white - black) / 2
    is_deeper = spread.low < black - reach or spread.high > white + reach
    is_fractions = guess == (0, 1) and white >= WHITES[0]
    return None if is_deeper or is_fractions else Levels(black, white)


def guessed_levels(spread: Spread, *, floats: bool) -> Levels:
    """White is the top of the smallest usual depth that holds the picture, or 1.0 for floats.

    Negative or larger samples are stretched over their own range.
    """
    low, high = spread.low, spread.high
    if floats:
        for white in (1, WHITES[0]):
            if abs(high - white) <= _SHARPENING * white and low >= -_SHARPENING * white:
                return Levels(0, white)
        if low >= -_ROUNDING * high:
            low = 0
        if low >= 0 and spread.median <= 1 and high < _BRIGHTEST_HIGHLIGHT:
            return Levels(0, 1)
    elif 0 <= low - _SIGN_OFFSET < (high - low) / 2 and high - _SIGN_OFFSET <= 4095:
        return Levels(_SIGN_OFFSET, _SIGN_OFFSET + white_for(high - _SIGN_OFFSET))
    if low < 0 or high > WHITES[-1] * (1 + _ROUNDING):
        return Levels(spread.least, spread.most)
    return Levels(0, white_for(max(high, spread.highlights)))


def white_for(high: float) -> int:
    return next((white for white in WHITES if high <= white * (1 + _ROUNDING)), WHITES[-1])


def stretch(samples: NDArray[Any], black: float, white: float, to: Any = np.uint8) -> NDArray[Any]:
    """Map `black` to 0 and `white` to the top of the type `to`, linearly, and clip the rest."""
    top = np.iinfo(to).max
    scaled = np.subtract(samples, black, dtype=np.result_type(samples.dtype, np.float32))
    scaled *= top / (white - black) if white > black else 0
    return np.rint(scaled, out=scaled).clip(0, top, out=scaled).astype(to)
