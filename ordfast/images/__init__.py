"""The one preprocessing: an input becomes upright RGB pixels, for training and grading alike."""

from __future__ import annotations

import io
import os
from typing import Any

from PIL import Image

from ..errors import InputError, one_line
from ..model.spec import Preprocessing
from . import arrays, decode
from .files import open_file
from .limits import MAX_BYTES, MAX_PIXELS, check_bytes, check_pixels
from .picture import Picture, Pixels
from .quiet import quiet
from .resize import fit

__all__ = ["MAX_BYTES", "MAX_PIXELS", "Pixels", "preprocess"]


def preprocess(
    image: Any,
    settings: Preprocessing,
    *,
    channels: str = "rgb",
    max_pixels: int = MAX_PIXELS,
    name: str = "",
) -> Pixels:
    """Turn a path, encoded bytes, a PIL image or a uint8 array into uint8 (size, size, 3).

    `name` is the file name that bytes came from. Any failure is an `InputError`.
    """
    try:
        with quiet():
            return fit(_picture(image, settings, channels, max_pixels, name), settings)
    except InputError:
        raise
    except MemoryError as error:
        raise InputError("not enough memory to decode this image", "too_large") from error
    except Exception as error:  # Codecs raise a dozen types for damaged data.
        raise InputError(f"damaged image: {one_line(error)}", "corrupt") from error


def _picture(
    image: Any, settings: Preprocessing, channels: str, max_pixels: int, name: str
) -> Picture:
    side = settings.size + 2 * settings.margin
    if isinstance(image, str | os.PathLike):
        with open_file(image) as stream:
            return decode.read(stream, os.fspath(image), side, max_pixels)
    if isinstance(image, bytes | bytearray | memoryview):
        check_bytes(len(image))
        return decode.read(io.BytesIO(image), name, side, max_pixels)
    if isinstance(image, Image.Image):
        check_pixels(*image.size, max_pixels)
        return decode.load(image)
    array = arrays.as_image_array(image, channels)
    check_pixels(array.shape[1], array.shape[0], max_pixels)
    return Picture(Image.fromarray(array))
