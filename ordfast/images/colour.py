"""How samples of any depth, palette or profile become 8-bit grey or RGB.

Where that is a function of one sample of up to 16 bits, it becomes a table, which the resize looks
up as it reads. Anything else is converted beforehand, a band of rows at a time.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from .. import _native
from ..errors import InputError
from ..model.spec import Preprocessing
from . import profiles
from .levels import Levels, Scale, scale_of, stretch, white_for
from .outliers import missing_samples, spread_of
from .picture import Deep, Picture, Pixels, Pointwise, Samples, in_bands


class Developed(NamedTuple):
    """`samples`, `table` and `opacity` are as `_native.resize` takes them.

    `later` is a conversion that is left until the picture is small, to save time.
    """

    samples: Samples
    table: Pixels | None = None
    opacity: Pixels | None = None
    later: profiles.Conversion | None = None
    scale: Scale | None = None  # Of a deep image.

    def pixels(self) -> Pixels:
        """(H, W, 1|3), on white."""
        return _native.develop(self.samples, self.table, self.opacity)


def develop(picture: Picture, settings: Preprocessing) -> Developed:
    samples, tone = np.atleast_3d(picture.samples), picture.tone
    profile = picture.profile if settings.srgb or picture.always_convert else b""
    if tone is None:
        return _of_levels(samples, profile)
    if isinstance(tone, Deep):
        return _of_deep(samples, tone, profile, settings)
    if samples.shape[2] > 1 or samples.itemsize > 2:
        return _of_levels(in_bands(samples, tone), profile)
    entries = _of_levels(tone(_every_value(samples)), profile)
    return Developed(samples, entries.pixels(), later=entries.later)


def through_pillow(samples: Samples, mode: str, profile: bytes = b"") -> Pixels:
    """CMYK, YCbCr or LAB as RGB. The profile of inks is always used."""
    inks = profiles.conversion(profile, mode) if profile and mode == "CMYK" else None

    def convert(band: Samples) -> Pixels:
        image = Image.frombytes(mode, band.shape[1::-1], band.tobytes())
        return np.asarray(inks.apply(image) if inks else image.convert("RGB"))

    return in_bands(samples, convert)


def _every_value(samples: Samples) -> Samples:
    """(1, N, 1) of their type, in the order of its bits."""
    bits = np.arange(2 ** (8 * samples.itemsize), dtype=f"u{samples.itemsize}")
    return bits.view(samples.dtype)[None, :, None]


def _of_levels(samples: Samples, profile: bytes) -> Developed:
    colours = 1 if samples.shape[2] < 3 else 3
    conversion = profiles.conversion(profile, "L" if colours == 1 else "RGB") if profile else None
    if conversion is None:
        return Developed(samples)
    if colours == 1:
        return Developed(samples, conversion.of_array(_every_value(samples)))
    if conversion.keeps_greys and samples.shape[2] == 3:
        return Developed(samples, later=conversion)
    return Developed(
        in_bands(samples, lambda band: _on_white(conversion.of_array(band[..., :3]), band[..., 3:]))
    )


def _on_white(colours: Pixels, opacity: Pixels) -> Pixels:
    return _native.develop(np.dstack([colours, opacity])) if opacity.size else colours


def _of_deep(samples: Samples, deep: Deep, profile: bytes, settings: Preprocessing) -> Developed:
    if samples.ndim != 3 or samples.shape[2] > 4 or samples.dtype.kind not in "uif":
        raise InputError(f"{samples.dtype} samples of shape {samples.shape} are not a picture")
    bands = 1 if samples.shape[2] < 3 else 3
    colours, alpha = samples[..., :bands], samples[..., bands:]
    gap = None if deep.no_data is None else (deep.no_data, deep.no_data)
    hidden = alpha[..., 0] == 0 if alpha.any() else None
    scale = scale_of(deep.whites, spread_of(colours, gap, hidden), settings)
    black, white = scale.levels
    converts = bool(profile and profiles.conversion(profile, "L" if bands == 1 else "RGB"))
    opacity_of = _opacity(alpha, scale.guess or scale.levels)

    def shown(values: Samples, opacity: Pixels | None = None) -> Pixels:
        values = np.where(missing_samples(values, gap), white if deep.inverted else black, values)
        if opacity is not None:
            values = values * (np.float32(255) / np.maximum(opacity, 1))
        levels = stretch(values, black, white, np.uint16 if converts else np.uint8)
        levels = ~levels if deep.inverted else levels
        return profiles.deep_to_srgb(levels, profile) if converts else levels

    def whole_pixels(band: Samples) -> Pixels:
        opacity = opacity_of(band[..., bands:])
        return _on_white(shown(band[..., :bands], opacity if deep.premultiplied else None), opacity)

    if samples.itemsize > 2 or deep.premultiplied or (converts and samples.shape[2] > 1):
        return Developed(in_bands(samples, whole_pixels), scale=scale)
    every = _every_value(samples)
    return Developed(samples, shown(every), opacity_of(every) if alpha.size else None, scale=scale)


def _opacity(alpha: Samples, levels: Levels) -> Pointwise:
    """Its own depth may be the file's, where the colours use less of it."""
    most: Any = np.nan_to_num(np.fmax.reduce(alpha, axis=None, initial=0))
    if most <= 1 and alpha.dtype.kind == "f":
        opaque = 1.0
    else:
        opaque = levels.white if most == levels.white else white_for(most)
    return lambda values: stretch(np.nan_to_num(values), 0, opaque)
