"""Arrays and tensors as images."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .picture import Pixels

ACCEPTED = (
    "ordfast takes a path, encoded bytes, a binary stream, a dict of bytes and path, a PIL image, "
    "or a uint16 or uint8 array or tensor of shape (H, W), (H, W, C) or (C, H, W), where C is 1, "
    "3 or 4, or a batch of those with channels"
)
_CHANNELS = (1, 3, 4)


def is_array(value: Any) -> bool:
    """True for NumPy arrays and for tensors, without importing their libraries."""
    is_tensor = hasattr(value, "__dlpack__") and hasattr(value, "shape")
    return is_tensor or on_gpu(value)


def on_gpu(value: Any) -> bool:
    return bool(getattr(value, "is_cuda", False)) or hasattr(value, "__cuda_array_interface__")


def check_image_array(array: Any) -> None:
    """Refuse what isn't one image as the encoder takes it."""
    shape = tuple(array.shape)
    if not str(array.dtype).endswith("uint8") or len(shape) != 3 or shape[2] not in _CHANNELS:
        raise InputError(
            f"preprocessed pixels must be uint8 (H, W, 3), not {array.dtype} of shape {shape}"
        )


def as_image_array(array: Any, channels: str) -> Pixels:
    """Preprocessed pixels, as a view in RGB order."""
    samples = in_rgb_order(samples_of(array), channels)
    check_image_array(samples)
    return samples


def samples_of(array: Any) -> NDArray[Any]:
    """A view of shape (H, W, 1|3|4). Floats are refused: they may have been normalised."""
    if not is_array(array):
        raise InputError(f"{type(array).__name__} is not an image: {ACCEPTED}")
    if on_gpu(array):
        raise InputError("a CUDA tensor needs preprocessed=True and a grader on its GPU")
    shape = tuple(array.shape)
    has_channels = len(shape) == 3 and (shape[2] in _CHANNELS or shape[0] in _CHANNELS)
    has_type = str(array.dtype).endswith(("uint8", "uint16", ">u2"))
    if not has_type or not (len(shape) == 2 or has_channels) or 0 in shape:
        raise InputError(f"{array.dtype} of shape {shape} is not an image: {ACCEPTED}")
    samples = np.atleast_3d(np.asarray(array))
    return samples if samples.shape[2] in _CHANNELS else samples.transpose(1, 2, 0)


def in_rgb_order(samples: NDArray[Any], channels: str) -> NDArray[Any]:
    if channels != "bgr":
        return samples
    return samples[..., [2, 1, 0, 3]] if samples.shape[2] == 4 else samples[..., ::-1]
