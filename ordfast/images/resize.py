"""Fit a picture to the model's square, bilinearly and with antialiasing."""

from __future__ import annotations

import numpy as np
from PIL import Image

from .. import _native
from ..model.spec import Preprocessing
from . import profiles
from .borders import inside_border
from .colour import develop
from .levels import Levels
from .picture import Box, Picture, Pixels, Samples, upright

Size = tuple[int, int]


def fit(picture: Picture, settings: Preprocessing, out: Pixels) -> Levels | None:
    """Fill `out`, which is (size, size, 3), with the picture upright. Returns `Developed.guess`."""
    image, conversion, guess = develop(picture, settings)
    image, box = upright(image, picture)
    if settings.trim:
        box = inside_border(np.atleast_3d(np.asarray(image)), box)
    box, target = _placement(box, image.size, settings)
    # Grey is resized as one channel, a third of the work.
    resized = image.resize(target, Image.Resampling.BILINEAR, box).convert("RGB")
    _place(np.asarray(conversion.apply(resized) if conversion else resized), settings, out)
    return guess


def fit_samples(samples: Samples, settings: Preprocessing, out: Pixels) -> None:
    """As `fit`, byte for byte, but vectorised and with Python's lock released."""
    pixels, extent, profile = samples
    is_grey, conversion = pixels.shape[2] == 1, None
    if profile and settings.srgb:
        conversion = profiles.conversion(profile, "L" if is_grey else "RGB")
    if conversion and not conversion.keeps_greys:
        image = conversion.apply(Image.fromarray(pixels[..., 0] if is_grey else pixels))
        pixels, conversion = np.atleast_3d(np.asarray(image)), None
    box: Box = (0, 0, *extent)
    if settings.trim:
        box = inside_border(pixels, box)
    box, target = _placement(box, (pixels.shape[1], pixels.shape[0]), settings)
    if target == (settings.side, settings.side) and not conversion:
        _native.resize(pixels, box, target, settings.margin, out)
        return
    resized = np.empty((target[1], target[0], 3), np.uint8)
    _native.resize(pixels, box, target, 0, resized)
    if conversion:
        resized = np.asarray(conversion.apply(Image.fromarray(resized)))
    _place(resized, settings, out)


def _placement(box: Box, size: Size, settings: Preprocessing) -> tuple[Box, Size]:
    """The part of `box` that is kept, and the size that it is given."""
    left, top, right, bottom = box
    width, height, side = right - left, bottom - top, settings.side
    if settings.fit == "crop":
        kept = min(width, height)
        left, top = left + (width - kept) / 2, top + (height - kept) / 2
        width = height = kept
    target = (side, side)
    if settings.fit == "pad":
        scale = side / max(width, height)
        target = (max(1, round(width * scale)), max(1, round(height * scale)))
    if not settings.enlarge:
        target = (min(target[0], round(width)), min(target[1], round(height)))
    return (left, top, min(left + width, size[0]), min(top + height, size[1])), target


def _place(resized: Pixels, settings: Preprocessing, out: Pixels) -> None:
    """Fill the square around a picture that is smaller, and take the margin off."""
    side = settings.side
    if resized.shape != (side, side, 3):
        gaps = [((side - n) // 2, (side - n + 1) // 2) for n in resized.shape[:2]] + [(0, 0)]
        resized = np.pad(resized, gaps, "constant" if settings.fit == "pad" else "symmetric")
    centre = slice(settings.margin, settings.margin + settings.size)
    out[:] = resized[centre, centre]
