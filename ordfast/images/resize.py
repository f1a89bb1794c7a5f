"""Fit a picture to the model's square."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from PIL import Image

from ..model.spec import Preprocessing
from .colour import grey_or_rgb
from .picture import Picture, Pixels, upright


def fit(picture: Picture, settings: Preprocessing) -> Pixels:
    """Upright uint8 (size, size, 3), resized bilinearly with antialiasing."""
    image, (left, top, right, bottom) = upright(replace(picture, image=grey_or_rgb(picture.image)))
    side = settings.size + 2 * settings.margin
    width, height = right - left, bottom - top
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
    box = (left, top, min(left + width, image.width), min(top + height, image.height))
    # Grey is resized as one channel, a third of the work.
    pixels = np.asarray(image.resize(target, Image.Resampling.BILINEAR, box).convert("RGB"))
    if target != (side, side):
        gaps = [((side - n) // 2, (side - n + 1) // 2) for n in reversed(target)] + [(0, 0)]
        pixels = np.pad(pixels, gaps, "constant" if settings.fit == "pad" else "symmetric")
    centre = slice(settings.margin, settings.margin + settings.size)
    return pixels[centre, centre].copy()
