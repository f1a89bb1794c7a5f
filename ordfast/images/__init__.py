"""The one preprocessing: an input becomes upright RGB pixels, for training and grading alike."""

from __future__ import annotations

import io
import os
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ..errors import InputError, one_line
from ..model.spec import Preprocessing
from . import arrays, decode, ordinary_jpeg, pillow, records, streams
from .files import open_file
from .levels import Levels
from .limits import DEEP_BYTES_A_PIXEL, MAX_BYTES, MAX_PIXELS, Limits, check_bytes
from .picture import Deep, Picture, Pixels, Samples
from .quiet import quiet
from .resize import fit, fit_samples

__all__ = ["MAX_BYTES", "MAX_PIXELS", "Levels", "Pixels", "Prepared", "prepare", "preprocess"]


class Prepared(NamedTuple):
    """`guess` is the levels that a deep image which states none seems to have."""

    pixels: Pixels
    guess: Levels | None = None


def preprocess(
    image: Any,
    settings: Preprocessing,
    *,
    channels: str = "rgb",
    max_pixels: int = MAX_PIXELS,
    name: str = "",
    out: Pixels | None = None,
) -> Pixels:
    """Turn a path, encoded bytes, a stream, a PIL image or an array into uint8 (size, size, 3).

    `name` is the file name that bytes came from, and `out` an array to fill. Any failure is an
    `InputError`.
    """
    return prepare(image, settings, channels, max_pixels, name, out).pixels


def prepare(
    image: Any,
    settings: Preprocessing,
    channels: str = "rgb",
    max_pixels: int = MAX_PIXELS,
    name: str = "",
    out: Pixels | None = None,
) -> Prepared:
    """As `preprocess`, with what training needs to choose a model's levels."""
    if out is None:
        out = np.empty((settings.size, settings.size, 3), np.uint8)
    try:
        image = records.unwrapped(image)
        if hasattr(image, "read"):
            image = streams.contents(image)
        with Limits(max_pixels) as limits:
            if _fit_ordinary_jpeg(image, settings, limits, out):
                return Prepared(out)
        with Limits(max_pixels) as limits, quiet():
            return Prepared(out, _fit_any(image, settings, channels, limits, name, out))
    except InputError:
        raise
    except MemoryError as error:
        raise InputError("not enough memory to decode this image", "too_large") from error
    except Image.DecompressionBombError as error:  # Pillow checks a GIF's frame as it opens it.
        raise InputError(one_line(error), "too_large") from error
    except Exception as error:  # Codecs raise a dozen types for damaged data.
        raise InputError(f"damaged image: {one_line(error)}", "corrupt") from error


def _fit_ordinary_jpeg(image: Any, settings: Preprocessing, limits: Limits, out: Pixels) -> bool:
    is_path = isinstance(image, (str, os.PathLike))
    data = ordinary_jpeg.file_bytes(image, limits) if is_path else image
    if not isinstance(data, bytes):
        return False
    check_bytes(len(data))
    samples = ordinary_jpeg.read(data, settings.side_to_decode, limits)
    if samples is None:
        return False
    fit_samples(samples, settings, out)
    return True


def _fit_any(
    image: Any, settings: Preprocessing, channels: str, limits: Limits, name: str, out: Pixels
) -> Levels | None:
    if isinstance(image, str | os.PathLike):
        with open_file(image) as stream:
            picture = decode.read(stream, os.fspath(image), settings.side_to_decode, limits)
    elif isinstance(image, bytes | bytearray | memoryview):
        check_bytes(len(image))
        picture = decode.read(io.BytesIO(image), name, settings.side_to_decode, limits)
    elif isinstance(image, Image.Image):
        limits.admit(*image.size)
        picture = pillow.picture_of(image)
    else:
        samples = arrays.samples_of(image)
        height, width, bands = samples.shape
        if samples.dtype != np.uint8:
            limits.admit(width, height, DEEP_BYTES_A_PIXEL)
            return fit(Picture(Deep(arrays.in_rgb_order(samples, channels))), settings, out)
        limits.admit(width, height)
        pixels = np.ascontiguousarray(arrays.in_rgb_order(samples, channels))
        if bands < 4:
            fit_samples(Samples(pixels, (width, height)), settings, out)
            return None
        picture = Picture(Image.fromarray(pixels))
    return fit(picture, settings, out)
