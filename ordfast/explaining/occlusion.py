"""Heat maps by occlusion: cover one part of the picture at a time, and see what changes.

It needs nothing but the model's answers, so it works alike for every head and back end.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..engine.prediction import Floats
from ..images import Pixels

Heat = NDArray[np.float32]  # (H, W)

_FAINTEST = 1e-20
_ACROSS = 11  # Covers along a side, the first and the last centred on the edges.


def covered(pixels: Pixels) -> Iterator[Pixels]:
    """The picture with each patch, a fifth of it across, in its mean colour. Row by row."""
    colour = pixels.mean((0, 1)).round().astype(np.uint8)
    down, across = (list(map(np.flatnonzero, _weights(side))) for side in pixels.shape[:2])
    for rows in down:
        for columns in across:
            copy = pixels.copy()
            copy[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1] = colour
            yield copy


def spread(changes: Floats, sides: tuple[int, ...]) -> Heat:
    """Each pixel's share of what the covers over it changed, the nearest cover counting most."""
    (down, across), largest = map(_weights, sides), changes.max()
    if 0 < largest < _FAINTEST:  # A very sure model's map must keep its shape in float32.
        changes = changes / largest * _FAINTEST
    return (down.T @ changes.reshape(_ACROSS, _ACROSS) @ across).astype(np.float32)


def _weights(side: int) -> Floats:
    """(covers along a side, side): 1 at a cover's centre, and 0 from its edge on."""
    pitch = side / (_ACROSS - 1)
    offsets = (np.arange(side) + 0.5) / pitch - np.arange(_ACROSS)[:, None]
    return np.maximum(1 - np.abs(offsets), 0)
