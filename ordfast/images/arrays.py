"""Arrays and tensors as images."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..errors import InputError
from .picture import Pixels

ACCEPTED = (
    "ordfast takes a path, encoded bytes, a PIL image, or a uint8 array or tensor of shape "
    "(H, W), (H, W, 1|3|4) or (N, H, W, C)"
)


def is_array(value: Any) -> bool:
    """True for NumPy arrays and for tensors, without importing their libraries."""
    is_tensor = hasattr(value, "__dlpack__") and hasattr(value, "shape")
    return is_tensor or on_gpu(value)


def on_gpu(value: Any) -> bool:
    return bool(getattr(value, "is_cuda", False)) or hasattr(value, "__cuda_array_interface__")


def check_image_array(array: Any) -> None:
    """Refuse what isn't the uint8 pixels of one image."""
    if not is_array(array):
        raise InputError(f"{type(array).__name__} is not an image: {ACCEPTED}")
    shape = tuple(array.shape)
    is_image = len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4))
    if not str(array.dtype).endswith("uint8") or not is_image or 0 in shape:
        raise InputError(f"{array.dtype} of shape {shape} is not an image: {ACCEPTED}")


def as_image_array(array: Any, channels: str) -> Pixels:
    """A view of shape (H, W), (H, W, 3) or (H, W, 4), in RGB order."""
    check_image_array(array)
    if on_gpu(array):
        raise InputError("a CUDA tensor needs preprocessed=True and a grader on its GPU")
    pixels = np.asarray(array)
    if pixels.ndim == 2 or pixels.shape[2] == 1:
        return pixels.reshape(pixels.shape[:2])
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]] if channels == "bgr" else pixels
