"""Colour profiles: what a file says that its colours are, and their conversion to sRGB."""

from __future__ import annotations

import functools
import io
import itertools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .picture import Pixels

# x and y of white, red, green and blue, by their codes in ITU-T H.273.
_SRGB_PRIMARIES = (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
_PRIMARIES = {
    9: (0.3127, 0.329, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),  # BT.2020
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),  # DCI-P3
    12: (0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),  # Display P3
}
_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}  # By the same standard's codes for transfer curves.
_SPACES = {"L": b"GRAY", "RGB": b"RGB ", "CMYK": b"CMYK"}

_SAME_COLOUR = 2  # Of 255. Makers' own sRGB profiles differ from each other by this much.
_SAME_CURVE = 8


class Conversion(NamedTuple):
    """If it `keeps_greys`, converting a resized picture is as good as resizing a converted one."""

    apply: Callable[[Image.Image], Image.Image]
    keeps_greys: bool

    def of_array(self, pixels: Pixels) -> Pixels:
        """Of (H, W, 1|3)."""
        image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        return np.atleast_3d(np.asarray(self.apply(image)))


def from_info(info: Mapping[Any, Any]) -> bytes:
    """The profile of an image that Pillow opened. A PNG may give a gamma and primaries instead."""
    if profile := info.get("icc_profile"):
        return bytes(profile)
    gamma, primaries = info.get("gamma"), info.get("chromaticity")
    if "srgb" in info or not gamma:
        return b""
    is_usual = abs(1 / gamma - 2.2) < 0.05  # Programs write this when they mean sRGB's curve.
    return described(tuple(primaries or _SRGB_PRIMARIES), None if is_usual else 1 / gamma)


def from_codes(primaries: int, transfer: int) -> bytes:
    return described(primaries_of(primaries), gamma_of(transfer))


def primaries_of(code: int) -> tuple[float, ...]:
    return _PRIMARIES.get(code, _SRGB_PRIMARIES)


def gamma_of(code: int) -> float | None:
    return _GAMMAS.get(code)


@functools.lru_cache(maxsize=32)
def described(primaries: tuple[float, ...], gamma: float | None) -> bytes:
    """An RGB profile, with sRGB's curve if `gamma` is None. Empty for sRGB, or for nonsense."""
    if primaries == _SRGB_PRIMARIES and gamma is None:
        return b""
    import imagecodecs

    curve: dict[str, Any] = {"gamma": gamma}
    if gamma is None:
        coded = np.linspace(0, 1, 1024, dtype=np.float32)
        light = np.where(coded <= 0.04045, coded / 12.92, ((coded + 0.055) / 1.055) ** 2.4)
        curve = {"transferfunction": light}
    try:
        return imagecodecs.cms_profile(
            "rgb", whitepoint=primaries[:2], primaries=primaries[2:], **curve
        )
    except (imagecodecs.CmsError, ValueError):
        return b""


@functools.lru_cache(maxsize=32)
def conversion(profile: bytes, mode: str) -> Conversion | None:
    """From L, RGB or CMYK. None if it would change nothing.

    A profile that is damaged, or is for other channels, is ignored as viewers ignore it.
    """
    from PIL import ImageCms

    if mode == "L" and profile[16:20] == _SPACES["RGB"]:
        coloured = conversion(profile, "RGB")
        return coloured and _grey_conversion(lambda ramp: coloured.apply(ramp.convert("RGB")))
    if profile[16:20] != _SPACES[mode]:
        return None
    flags = ImageCms.Flags.NOOPTIMIZE if mode == "L" else ImageCms.Flags.NONE  # It loses shadows.
    try:
        source, srgb = io.BytesIO(profile), ImageCms.createProfile("sRGB")
        apply = ImageCms.buildTransform(source, srgb, mode, "RGB", flags=flags).apply
    except ImageCms.PyCMSError:
        return None
    if mode == "L":
        return _grey_conversion(apply)
    if mode == "CMYK":
        return Conversion(apply, keeps_greys=False)
    colours = np.array([list(itertools.product(range(32, 256, 44), repeat=3))], np.uint8)
    change = np.abs(np.asarray(apply(Image.fromarray(colours)), int) - colours)[0].max(axis=1)
    if change.max() <= _SAME_COLOUR:
        return None
    is_grey = np.ptp(colours[0], axis=1) == 0
    return Conversion(apply, bool(change[is_grey].max() <= _SAME_CURVE))


def _grey_conversion(apply: Callable[[Image.Image], Image.Image]) -> Conversion | None:
    ramp = np.arange(256, dtype=np.uint8)[None]
    table = np.asarray(apply(Image.fromarray(ramp)).convert("L"), int)[0]
    if np.abs(table - ramp).max() <= _SAME_COLOUR:
        return None
    return Conversion(lambda image: image.point(table.tolist()), keeps_greys=False)


def deep_to_srgb(samples: NDArray[np.uint16], profile: bytes) -> Pixels:
    """(H, W, 1|3), converted before rounding: in 8 bits a linear picture has lost its shadows."""
    import imagecodecs

    space = "gray" if profile[16:20] == _SPACES["L"] else "rgb"
    if space == "gray":
        samples = samples[..., 0]
    elif samples.shape[2] == 1:
        samples = samples.repeat(3, axis=2)
    return imagecodecs.cms_transform(
        np.ascontiguousarray(samples),
        profile,
        imagecodecs.cms_profile("srgb"),
        colorspace=space,
        outcolorspace="rgb",
        outdtype=np.uint8,
        flags=imagecodecs.CMS.FLAGS.NOOPTIMIZE,
    )
