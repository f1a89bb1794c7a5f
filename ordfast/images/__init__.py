"""The one preprocessing: an input becomes upright RGB pixels, for training and grading alike."""

from __future__ import annotations

import io
import os
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from PIL import Image

from ..errors import InputError, one_line
from ..model.spec import Preprocessing
from . import arrays, decode, pillow, records, streams
from .files import open_image
from .levels import Levels, Scale
from .limits import DEEP_BYTES_A_PIXEL, MAX_BYTES, MAX_PIXELS, ImageLimits, check_bytes
from .picture import Deep, Picture, Pixels
from .quiet import quiet
from .resize import fit

__all__ = ["MAX_BYTES", "MAX_PIXELS", "Levels", "Pixels", "Prepared", "prepare", "preprocess"]


class Prepared(NamedTuple):
    pixels: Pixels
    scale: Scale | None = None  # Of a deep image.
    proportion: float = 1.0  # The picture's own width over its height.


def preprocess(image: Any, settings: Preprocessing, **options: Any) -> Pixels:
    """Turn a path, encoded bytes, a stream, a PIL image or an array into uint8 (H, W, 3)."""
    return prepare(image, settings, **options).pixels


def prepare(
    image: Any,
    settings: Preprocessing,
    channels: str = "rgb",
    max_pixels: int = MAX_PIXELS,
    name: str = "",
    out: Pixels | None = None,
) -> Prepared:
    """The pixels, and how a deep image was scaled. Any failure is an `InputError`.

    `name` is the file name that bytes came from, and `out` an array to fill.
    """
    if out is None:
        out = np.empty(settings.shape, np.uint8)
    return prepare_each(image, [(settings, out)], channels, max_pixels, name)[0]


def prepare_each(
    image: Any,
    wanted: Sequence[tuple[Preprocessing, Pixels]],
    channels: str,
    max_pixels: int,
    name: str,
) -> list[Prepared]:
    """For several settings. It is decoded again only for those that its decoder tells apart."""
    prepared: dict[int, Prepared] = {}
    try:
        image = records.unwrapped(image)
        if hasattr(image, "read"):
            image = streams.contents(image)
        for first in (place for place in range(len(wanted)) if place not in prepared):
            with ImageLimits(max_pixels) as limits, quiet():
                used = _Consulted(wanted[first][0])
                picture = _picture_of(image, cast(Preprocessing, used), channels, limits, name)
                for place, (settings, out) in enumerate(wanted):
                    if place not in prepared and used.agrees_with(settings):
                        prepared[place] = Prepared(out, *fit(picture, settings, out))
                del picture
        return [prepared[place] for place in range(len(wanted))]
    except InputError:
        raise
    except MemoryError as error:
        raise InputError("not enough memory to decode this image", "too_large") from error
    except Image.DecompressionBombError as error:  # Pillow checks a GIF's frame as it opens it.
        raise InputError(one_line(error), "too_large") from error
    except Exception as error:  # Codecs raise a dozen types for damaged data.
        raise InputError(f"damaged image: {one_line(error)}", "corrupt") from error


class _Consulted:
    """Settings that note which of them a decoder looks at."""

    def __init__(self, settings: Preprocessing) -> None:
        self._settings = settings
        self._values: dict[str, Any] = {}

    def __getattr__(self, name: str) -> Any:
        self._values[name] = getattr(self._settings, name)
        return self._values[name]

    def agrees_with(self, other: Preprocessing) -> bool:
        return all(getattr(other, name) == value for name, value in self._values.items())


def _picture_of(
    image: Any, settings: Preprocessing, channels: str, limits: ImageLimits, name: str
) -> Picture:
    if isinstance(image, str | os.PathLike):
        with open_image(image) as stream:
            return decode.read(stream, os.fspath(image), settings, limits)
    if isinstance(image, bytes | bytearray | memoryview):
        check_bytes(len(image))
        return decode.read(io.BytesIO(image), name, settings, limits)
    if isinstance(image, Image.Image):
        limits.admit(*image.size)
        return pillow.picture_of(image)
    samples = arrays.samples_of(image)
    limits.admit(samples.shape[1], samples.shape[0], DEEP_BYTES_A_PIXEL)
    tone = None if samples.dtype == np.uint8 else Deep()
    return Picture(arrays.in_rgb_order(samples, channels), tone)
