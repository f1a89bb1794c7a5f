"""Fit a picture to the model's shape, bilinearly and with antialiasing."""

from __future__ import annotations

import numpy as np

from .. import _native
from ..model.spec import Preprocessing
from .borders import inside_border
from .colour import develop
from .levels import Scale
from .picture import Box, Picture, Pixels, upright

Size = tuple[int, int]


def fit(picture: Picture, settings: Preprocessing, out: Pixels) -> tuple[Scale | None, float]:
    """Fill `out` with the picture upright. Also gives its own width over its height."""
    developed = develop(picture, settings)
    samples, box = upright(developed.samples, picture)
    if settings.trim:
        box = inside_border(developed._replace(samples=samples), box)
    proportion = (box[2] - box[0]) / (box[3] - box[1]) / picture.aspect
    box, target = _placement(box, samples.shape[1::-1], picture.aspect, settings)
    tables = developed.table, developed.opacity
    if target == settings.canvas[::-1] and not developed.later:
        _native.resize(samples, box, target, settings.margin, out, *tables)
    else:
        resized = np.empty((target[1], target[0], 3), np.uint8)
        _native.resize(samples, box, target, 0, resized, *tables)
        _place(developed.later.of_array(resized) if developed.later else resized, settings, out)
    return developed.scale, proportion


def _placement(
    box: Box, size: tuple[int, ...], aspect: float, settings: Preprocessing
) -> tuple[Box, Size]:
    """The part of `box` that is kept, and the size that it is given."""
    left, top, right, bottom = box
    across, down = max(1, 1 / aspect), max(1, aspect)  # A viewer stretches the coarser axis.
    width, height, (tall, wide) = (right - left) * across, (bottom - top) * down, settings.canvas
    if settings.fit == "crop":
        kept = min(width, height * (wide / tall)), min(height, width * (tall / wide))
        left, top = left + (width - kept[0]) / 2 / across, top + (height - kept[1]) / 2 / down
        width, height = kept
    target = (wide, tall)
    if settings.fit == "pad":
        scale = min(wide / width, tall / height)
        target = (max(1, round(width * scale)), max(1, round(height * scale)))
    if not settings.enlarge:
        target = (min(target[0], round(width)) or 1, min(target[1], round(height)) or 1)
    right, bottom = min(left + width / across, size[0]), min(top + height / down, size[1])
    return (left, top, right, bottom), target


def _place(resized: Pixels, settings: Preprocessing, out: Pixels) -> None:
    """Fill the canvas around a picture that is smaller, and take the margin off."""
    if resized.shape[:2] != settings.canvas:
        gaps = [
            (gap // 2, (gap + 1) // 2) for gap in np.subtract(settings.canvas, resized.shape[:2])
        ]
        resized = np.pad(
            resized, [*gaps, (0, 0)], "constant" if settings.fit == "pad" else "symmetric"
        )
    out[:] = centre_of(resized, settings)


def centre_of(canvases: Pixels, settings: Preprocessing) -> Pixels:
    (height, width), margin = settings.sides, settings.margin
    return canvases[..., margin : margin + height, margin : margin + width, :]


def shrunk(pixels: Pixels, sides: Size) -> Pixels:
    """A batch of larger images, at that height and width."""
    if pixels.shape[1:3] == sides:
        return pixels
    small = np.empty((len(pixels), *sides, 3), np.uint8)
    for image, slot in zip(pixels, small, strict=True):
        _native.resize(image, (0, 0, image.shape[1], image.shape[0]), sides[::-1], 0, slot)
    return small
