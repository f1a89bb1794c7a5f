"""The one preprocessing: an input becomes upright RGB pixels, for training and grading alike."""

from __future__ import annotations

import io
import os
from typing import Any

import numpy as np
from PIL import Image

from ..errors import InputError, one_line
from ..model.spec import Preprocessing
from . import arrays, decode, jpeg
from .files import open_file
from .limits import MAX_BYTES, MAX_PIXELS, Limits, check_bytes
from .picture import Picture, Pixels, Samples
from .quiet import quiet
from .resize import fit, fit_samples

__all__ = ["MAX_BYTES", "MAX_PIXELS", "Pixels", "preprocess"]


def preprocess(
    image: Any,
    settings: Preprocessing,
    *,
    channels: str = "rgb",
    max_pixels: int = MAX_PIXELS,
    name: str = "",
    out: Pixels | None = None,
) -> Pixels:
    """Turn a path, encoded bytes, a PIL image or a uint8 array into uint8 (size, size, 3).

    `name` is the file name that bytes came from, and `out` an array to fill. Any failure is an
    `InputError`.
    """
    if out is None:
        out = np.empty((settings.size, settings.size, 3), np.uint8)
    try:
        with Limits(max_pixels) as limits:
            if _fit_ordinary_jpeg(image, settings, limits, out):
                return out
        with Limits(max_pixels) as limits, quiet():
            _fit_any(image, settings, channels, limits, name, out)
        return out
    except InputError:
        raise
    except MemoryError as error:
        raise InputError("not enough memory to decode this image", "too_large") from error
    except Exception as error:  # Codecs raise a dozen types for damaged data.
        raise InputError(f"damaged image: {one_line(error)}", "corrupt") from error


def _fit_ordinary_jpeg(image: Any, settings: Preprocessing, limits: Limits, out: Pixels) -> bool:
    data = jpeg.file_bytes(image, limits) if isinstance(image, (str, os.PathLike)) else image
    if not isinstance(data, bytes):
        return False
    check_bytes(len(data))
    samples = jpeg.read(data, settings.side, limits)
    if samples is None:
        return False
    fit_samples(samples, settings, out)
    return True


def _fit_any(
    image: Any, settings: Preprocessing, channels: str, limits: Limits, name: str, out: Pixels
) -> None:
    if isinstance(image, str | os.PathLike):
        with open_file(image) as stream:
            picture = decode.read(stream, os.fspath(image), settings.side, limits)
    elif isinstance(image, bytes | bytearray | memoryview):
        check_bytes(len(image))
        picture = decode.read(io.BytesIO(image), name, settings.side, limits)
    elif isinstance(image, Image.Image):
        limits.admit(*image.size)
        picture = decode.load(image)
    else:
        array = np.atleast_3d(arrays.as_image_array(image, channels))
        height, width, bands = array.shape
        limits.admit(width, height)
        if bands < 4:
            fit_samples(Samples(np.ascontiguousarray(array), (width, height)), settings, out)
            return
        picture = Picture(Image.fromarray(array))
    fit(picture, settings, out)
