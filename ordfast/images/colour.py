"""Any colour mode or bit depth to 8-bit grey or RGB."""

from __future__ import annotations

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..errors import InputError
from .picture import Pixels

BACKGROUND = "white"
_DEPTHS = (8, 10, 12, 14, 16)


def grey_or_rgb(image: Image.Image) -> Image.Image:
    """Mode L or RGB, with transparency composited on `BACKGROUND`."""
    if image.mode.startswith(("I", "F")):
        return from_samples(np.asarray(image))
    if image.has_transparency_data:
        layer = (image.convert("LA") if image.mode == "La" else image).convert("RGBA")
        flat = Image.new("RGB", image.size, BACKGROUND)
        flat.paste(layer, mask=layer)
        return flat
    if image.mode in ("L", "RGB"):
        return image
    profile = image.info.get("icc_profile") or b""
    if image.mode == "CMYK" and profile[16:20] == b"CMYK":
        return _print_colours(image, profile)
    return image.convert("L" if image.mode == "1" else "RGB")


def _print_colours(image: Image.Image, profile: bytes) -> Image.Image:
    from PIL import ImageCms

    converted = ImageCms.profileToProfile(
        image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
    )
    assert converted is not None  # None is for conversions in place.
    return converted


def from_samples(samples: NDArray[Any], *, inverted: bool = False) -> Image.Image:
    """An 8-bit image from (H, W) or (H, W, 1 to 4) samples of any numeric type."""
    samples = np.atleast_3d(samples)
    if samples.ndim != 3 or samples.shape[2] > 4 or samples.dtype.kind not in "uif":
        raise InputError(f"{samples.dtype} samples of shape {samples.shape} are not a picture")
    colours = 1 if samples.shape[2] < 3 else 3
    pixels = to_eight_bits(samples[..., :colours])
    if inverted:
        pixels = 255 - pixels
    if samples.shape[2] > colours:
        pixels = np.concatenate([pixels, to_eight_bits(samples[..., colours:])], axis=2)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def to_eight_bits(samples: NDArray[Any]) -> Pixels:
    """The one scaling rule for deep samples.

    White is the top of the smallest of 8, 10, 12, 14 or 16 bits that holds the largest sample,
    or 1.0 for floats that don't pass it. Negative or larger data is stretched over its own range.
    """
    low, high = float(samples.min()), float(samples.max())
    if not np.isfinite([low, high]).all():
        raise InputError("the image holds NaN or infinite samples")
    if samples.dtype.kind == "f" and low >= 0 and high <= 1:
        return stretch(samples, 0, 1)
    if low < 0 or high >= 2 ** _DEPTHS[-1]:
        return stretch(samples, low, high)
    return stretch(samples, 0, next(2**bits - 1 for bits in _DEPTHS if high < 2**bits))


def stretch(samples: NDArray[Any], black: float, white: float) -> Pixels:
    """Map `black` to 0 and `white` to 255, linearly, and clip the rest."""
    scaled = np.subtract(samples, black, dtype=np.result_type(samples.dtype, np.float32))
    scaled *= 255 / (white - black) if white > black else 0
    return np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8)
