"""Which values of deep samples are black and white: the file's, the model's, or its own range."""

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


class Scale(NamedTuple):
    """`guess` is the depth that an image which states none seems to have, for training to go by."""

    levels: Levels
    guess: Levels | None = None
    is_own_range: bool = False


def scale_of(whites: tuple[int, ...], spread: Spread, settings: Preprocessing) -> Scale:
    """`whites` are what the file says."""
    if stated := _stated_levels(whites, spread):
        return Scale(stated)
    guess = _guessed_levels(spread)
    if stored := _model_levels(settings, spread, guess):
        return Scale(stored, guess)
    is_fractions = spread.of_floats and (spread.high <= 1 or (spread.picked % 1).any())
    narrowest = 1 if is_fractions else WHITES[0]
    own = _own_range(spread, narrowest)
    return Scale(own, guess, is_own_range=own != (0, narrowest))


def _own_range(spread: Spread, narrowest: int) -> Levels:
    """Widened towards 0, so that 8-bit levels in another type, or fractions, stay as they are."""
    low, high = spread.ends
    black = min(low, max(0, high - narrowest))
    return Levels(black, max(high, black + narrowest))


def _stated_levels(whites: tuple[int, ...], spread: Spread) -> Levels | None:
    """The first of a file's own statements that its samples bear out."""
    for white in whites:
        if spread.low >= 0 and spread.high <= white * (1 + _ROUNDING):
            return Levels(0, white)
    may_be_widened = spread.picked.dtype == np.uint16 and spread.low < spread.high
    if may_be_widened and not spread.high % _WIDENING and not (spread.picked % _WIDENING).any():
        return Levels(0, 65535)
    return None


def _model_levels(settings: Preprocessing, spread: Spread, guess: Levels) -> Levels | None:
    """Those of the model's training images, unless this image is plainly on another scale."""
    black, white = settings.black_level, settings.white_level
    if white is None:
        return None
    reach = (white - black) / 2
    is_deeper = spread.low < black - reach or spread.high > white + reach
    is_fractions = guess == (0, 1) and white >= WHITES[0]
    return None if (is_deeper or is_fractions) and guess != (black, white) else Levels(black, white)


def _guessed_levels(spread: Spread) -> Levels:
    """White is the top of the smallest usual depth that holds the picture, or 1.0 for floats.

    Negative or larger samples are stretched over their own range.
    """
    low, high = spread.low, spread.high
    if spread.of_floats:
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
