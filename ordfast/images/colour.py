"""Any colour mode, profile or bit depth to 8-bit grey or RGB."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..errors import InputError
from ..model.spec import Preprocessing
from . import profiles
from .levels import Levels, guessed_levels, model_levels, stated_levels, stretch, white_for
from .outliers import missing_samples, spread_of
from .picture import Deep, Picture, Pixels

BACKGROUND = "white"


class Developed(NamedTuple):
    """`image` is L or RGB. `later` is a conversion that is left until it is small, to save time.

    `guess` is the levels that a deep image which states none seems to have.
    """

    image: Image.Image
    later: profiles.Conversion | None = None
    guess: Levels | None = None


def develop(picture: Picture, settings: Preprocessing) -> Developed:
    image = picture.image
    profile = picture.profile if settings.srgb or picture.always_convert else b""
    if isinstance(image, Image.Image) and image.mode.startswith(("I", "F")):
        image = Deep(np.asarray(image), (65535,) if image.info.get("icc_profile") else ())
    if isinstance(image, Deep):
        return _develop_deep(image, profile, settings)
    if image.mode == "CMYK":
        inks = profiles.conversion(picture.profile, "CMYK") if picture.profile else None
        return Developed(inks.apply(image) if inks else image.convert("RGB"))
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    conversion = profiles.conversion(profile, mode) if profile else None
    if image.has_transparency_data:
        layer = (image.convert("LA") if image.mode == "La" else image).convert("RGBA")
        colours = conversion.apply(layer.convert(mode)) if conversion else layer
        return Developed(_on_background(colours, layer))
    if image.mode != mode:
        image = image.convert(mode)
    if conversion and not conversion.keeps_greys:
        return Developed(conversion.apply(image))
    return Developed(image, conversion)


def _on_background(colours: Image.Image, alpha: Image.Image) -> Image.Image:
    flat = Image.new("RGB", colours.size, BACKGROUND)
    flat.paste(colours, mask=alpha)
    return flat


def _develop_deep(deep: Deep, profile: bytes, settings: Preprocessing) -> Developed:
    samples = np.atleast_3d(deep.samples)
    if samples.ndim != 3 or samples.shape[2] > 4 or samples.dtype.kind not in "uif":
        raise InputError(f"{samples.dtype} samples of shape {samples.shape} are not a picture")
    if samples.dtype == np.float16:
        samples = samples.astype(np.float32)
    bands = 1 if samples.shape[2] < 3 else 3
    colours, alpha = samples[..., :bands], samples[..., bands:]
    missing = missing_samples(colours, deep.no_data)
    hidden = missing | (alpha == 0) if alpha.any() else missing
    spread = spread_of(colours, hidden)
    levels, guess = stated_levels(deep.whites, colours, spread), None
    if levels is None:
        guess = guessed_levels(spread, floats=samples.dtype.kind == "f")
        levels = model_levels(settings, spread, guess) or guess

    if missing.any():
        colours = np.where(missing, np.float32(levels[1] if deep.inverted else levels[0]), colours)
    opacity = _opacity(alpha[..., 0], levels) if alpha.size else None
    if opacity is not None and deep.premultiplied:
        colours = colours * (np.float32(255) / np.maximum(opacity, 1))[..., None]
    image = _eight_bits(colours, levels, deep.inverted, profile)
    if opacity is not None:
        image = _on_background(image, Image.fromarray(opacity))
    return Developed(image, guess=guess)


def _opacity(alpha: NDArray[Any], levels: Levels) -> Pixels:
    """Its own depth may be the file's, where the colours use less of it."""
    alpha = np.nan_to_num(alpha)
    most = float(alpha.max())
    if most <= 1 and alpha.dtype.kind == "f":
        return stretch(alpha, 0, 1)
    return stretch(alpha, 0, levels.white if most == levels.white else white_for(most))


def _eight_bits(
    colours: NDArray[Any], levels: Levels, inverted: bool, profile: bytes
) -> Image.Image:
    is_grey = colours.shape[2] == 1
    converts = bool(profile and profiles.conversion(profile, "L" if is_grey else "RGB"))
    pixels = stretch(colours, *levels, np.uint16 if converts else np.uint8)
    if inverted:
        pixels = ~pixels
    if converts:
        pixels = profiles.deep_to_srgb(pixels, profile)
    return Image.fromarray(pixels[..., 0] if is_grey else pixels)
