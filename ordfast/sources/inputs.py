"""Whatever a program passes as `images`, as items."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from PIL import Image

from ..errors import InputError, one_line
from ..images import MAX_PIXELS, arrays, records, streams
from ..images.limits import check_bytes, check_pixels
from . import names
from .item import DeviceImage, Item, Readable
from .listing import Sources

_ONE_INPUT = (str, os.PathLike, bytes, bytearray, memoryview, Image.Image, Mapping)


def items_of(images: Any, max_pixels: int = MAX_PIXELS) -> Iterator[Item]:
    """Lazily, and with a copy of whatever the caller could change before it is graded."""
    sources = Sources(repeat_named=True)
    if isinstance(images, Mapping) and not records.is_record(images):
        for key, value in images.items():
            yield from _items(value, names.printable(str(key)), 0, sources, max_pixels)
        return
    position = 0
    for value in images if _is_collection(images) else [images]:
        yield from _items(value, None, position, sources, max_pixels)
        position += value.shape[0] if _is_batch(value) else 1


def _is_collection(value: Any) -> bool:
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "OU":
        return True  # A column of paths or images.
    one = isinstance(value, _ONE_INPUT) or arrays.is_array(value) or hasattr(value, "read")
    return isinstance(value, Iterable) and not one


def _is_batch(value: Any) -> bool:
    return arrays.is_array(value) and len(value.shape) == 4


def _items(
    value: Any, key: str | None, position: int, sources: Sources, max_pixels: int
) -> Iterator[Item]:
    value = records.unwrapped(value)
    if isinstance(value, str | os.PathLike):
        # Under a key, the caller means this input for itself, whatever it overlaps.
        yield from (sources if key is None else Sources()).expand(os.fsdecode(value), key)
        return
    batch = _is_batch(value)
    for index in range(value.shape[0] if batch else 1):
        name = str(position + index) if key is None else f"{key}/{index}" if batch else key
        image = value[index] if batch else value
        try:
            if arrays.on_gpu(value):
                arrays.check_image_array(image)
                yield Item(name, DeviceImage(value, index), direct=True)
            else:
                content, size = _snapshot(image, max_pixels)
                yield Item(name, content, size=size, direct=True)
        except InputError as error:
            yield Item(name, error, direct=True)


def _snapshot(value: Any, max_pixels: int) -> tuple[Readable, int]:
    """A camera loop refills one buffer, and a `with` block closes its image.

    Sizes are checked first: copying an image that was opened lazily, or mapped, reads all of it.
    """
    if hasattr(value, "read"):
        value = streams.contents(value)
    if isinstance(value, bytes | bytearray | memoryview):
        check_bytes(memoryview(value).nbytes)
        data = bytes(value)
        return data, len(data)
    if isinstance(value, Image.Image):
        check_pixels(value.width, value.height, max_pixels)
        try:
            copy = value.copy()
        except MemoryError as error:
            raise InputError("not enough memory to decode this image", "too_large") from error
        except Exception as error:  # It was opened lazily, and its codec has just run.
            raise InputError(f"damaged image: {one_line(error)}", "corrupt") from error
        return copy, 4 * copy.width * copy.height
    samples = arrays.samples_of(value)
    check_pixels(samples.shape[1], samples.shape[0], max_pixels)
    return samples.copy(), samples.nbytes
