"""Finding a picture inside a plain border, such as the black around a fundus photograph."""

from __future__ import annotations

import numpy as np

from .colour import Developed
from .picture import Box

_LINES_LOOKED_AT = 256  # A larger picture is sampled, at no fewer lines than this.
_TOLERANCE = 12  # Of 255: sensor noise, and a JPEG's ringing.
_STRAY_SHARE = 0.02  # Of a line's pixels, which may differ: dust, or a dead pixel.
_LEAST_KEPT = 1 / 8  # Of a side. Less is a speck on a blank picture.


def inside_border(picture: Developed, box: Box) -> Box:
    """The part of `box` that is left when each side loses its lines of one colour.

    A blank picture is kept whole.
    """
    down, across = (max(1, side // _LINES_LOOKED_AT) for side in picture.samples.shape[:2])
    sampled = picture._replace(samples=picture.samples[::down, ::across]).pixels().astype(np.int16)
    top, bottom = _kept(sampled, down)
    left, right = _kept(sampled.swapaxes(0, 1), across)
    inner = max(box[0], left), max(box[1], top), min(box[2], right), min(box[3], bottom)
    if inner[2] - inner[0] < _LEAST_KEPT * (box[2] - box[0]):
        return box
    if inner[3] - inner[1] < _LEAST_KEPT * (box[3] - box[1]):
        return box
    return inner


def _kept(lines: np.ndarray, step: int) -> tuple[int, int]:
    """The first line that is kept, and the end. Those between two samples might be picture."""
    first, after = _plain_lines(lines), len(lines) - _plain_lines(lines[::-1])
    return max(0, (first - 1) * step + 1), after * step


def _plain_lines(lines: np.ndarray) -> int:
    """How many, from the first on, are all of the first one's colour."""
    colour = np.median(lines[0], axis=0).astype(np.int16)
    differs = np.zeros(lines.shape[:2], bool)
    for channel, level in enumerate(colour):
        differs |= np.abs(lines[..., channel] - level) > _TOLERANCE
    busy = differs.mean(1) > _STRAY_SHARE
    return int(busy.argmax()) if busy.any() else len(lines)
