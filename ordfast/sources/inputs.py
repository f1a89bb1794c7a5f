"""Whatever a program passes as `images`, as items."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from PIL import Image

from ..errors import InputError, one_line
from ..images import MAX_PIXELS, arrays, formats, records, streams
from ..images.limits import check_bytes, check_pixels
from . import names
from .item import DeviceImage, Item, Readable
from .listing import Sources

_ONE_INPUT = (str, os.PathLike, bytes, bytearray, memoryview, Image.Image, Mapping)


def items_of(images: Any, max_pixels: int = MAX_PIXELS) -> Iterator[Item]:
    """Lazily, and with a copy of whatever the caller could change before it is graded."""
    expand = expander(max_pixels)
    for value in inputs_of(images):
        yield from expand(value)


def expander(max_pixels: int) -> Callable[[Any], Iterator[Item]]:
    """Gives each input's items, numbered on from those of the input before."""
    sources = Sources(repeat_named=True)
    number = position = 0

    def expand(value: Any) -> Iterator[Item]:
        nonlocal number, position
        key = None
        if isinstance(value, tuple) and len(value) == 2:
            key, value = _id_of(value[0]), value[1]
        for item in _items(value, key, position, sources, max_pixels):
            item.position = number
            yield item
        number += 1
        position += value.shape[0] if _is_batch(value) else 1

    return expand


def is_series(value: Any) -> bool:
    return _is_a(value, "pandas", "Series")


def calls_of(images: Any) -> tuple[Callable[[], Any], object] | None:
    """The two arguments of an `iter(function, sentinel)` that hasn't ended."""
    if type(images).__name__ != "callable_iterator":
        return None
    arguments = images.__reduce__()[1]
    return arguments if len(arguments) == 2 else None


def until(function: Callable[[], Any], end: object) -> Iterator[Any]:
    """As `iter(function, end)`, which would compare each of an array's values with `end`."""
    while not is_end(value := function(), end):
        yield value


def is_end(value: Any, end: object) -> bool:
    return value is end or not (arrays.is_array(value) or value != end)


def _id_of(key: Any) -> str:
    """Two images in a tuple would otherwise be one row, with the first as its name."""
    is_picture = isinstance(key, Image.Image | bytearray | memoryview) or hasattr(key, "read")
    is_file = isinstance(key, bytes) and formats.sniff(key[: formats.HEAD_BYTES])
    if is_picture or is_file or (arrays.is_array(key) and len(key.shape) > 1):
        raise InputError("a tuple of two among the images is (id, image), and its id is an image")
    return names.printable(str(key))


def _is_a(value: Any, library: str, *kinds: str) -> bool:
    """Without importing the library."""
    return any(isinstance(value, getattr(sys.modules.get(library), kind, ())) for kind in kinds)


def inputs_of(images: Any) -> Iterable[Any]:
    if isinstance(images, Mapping) and not records.is_record(images):
        return images.items()
    if calls := calls_of(images):
        return until(*calls)
    if is_series(images) or _is_a(images, "pyarrow", "Array", "ChunkedArray"):
        return iter(images)
    if hasattr(images, "columns") and hasattr(images, "shape"):  # Its names would pass for paths.
        raise InputError(
            f"a {type(images).__name__} is a table: pass its column of images, such as "
            'table["path"]'
        )
    return images if _is_collection(images) else [images]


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
    value = records.unwrapped(value.as_py() if _is_a(value, "pyarrow", "Scalar") else value)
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
