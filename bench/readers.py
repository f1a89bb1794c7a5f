"""Short scripts that read one of the clinic's files to a square of RGB, on one thread.

They are told its format and its depth, and check nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pydicom
import pyvips

Reader = Callable[[Path, int], np.ndarray]

cv2.setNumThreads(1)
pyvips.concurrency_set(1)
pyvips.cache_set_max(0)


def _shrunk(samples: np.ndarray, size: int) -> np.ndarray:
    """It shrinks first, so that scaling 12 bits to 8 costs nothing."""
    small = cv2.resize(samples, (size, size), interpolation=cv2.INTER_AREA)
    return _of_12_bits(small) if small.dtype == np.uint16 else small


def _of_12_bits(samples: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.convertScaleAbs(samples, alpha=255 / 4095), cv2.COLOR_GRAY2RGB)


def opencv(path: Path, size: int, flags: int = cv2.IMREAD_COLOR) -> np.ndarray:
    if path.name.startswith("x-ray"):
        return _shrunk(cv2.imread(path, cv2.IMREAD_UNCHANGED), size)
    return cv2.cvtColor(_shrunk(cv2.imread(path, flags), size), cv2.COLOR_BGR2RGB)


def opencv_reduced(path: Path, size: int) -> np.ndarray:
    return opencv(path, size, cv2.IMREAD_REDUCED_COLOR_4)


def by_pydicom(path: Path, size: int) -> np.ndarray:
    return _shrunk(pydicom.dcmread(path).pixel_array, size)


def by_imagecodecs(path: Path, size: int) -> np.ndarray:
    return _shrunk(imagecodecs.png_decode(path.read_bytes()), size)


def libvips(path: Path, size: int) -> np.ndarray:
    if not path.name.startswith("x-ray"):
        return pyvips.Image.thumbnail(str(path), size, height=size, size="force").numpy()
    image = pyvips.Image.new_from_file(str(path), access="sequential")
    small = image.resize(size / image.width, vscale=size / image.height, kernel="linear")
    return _of_12_bits(small.numpy())


def readers_of(name: str) -> dict[str, Reader]:
    """The first is the script that a user would write."""
    if name.endswith(".dcm"):
        return {"pydicom": by_pydicom}
    found: dict[str, Reader] = {"OpenCV": opencv, "libvips": libvips}
    if name.startswith("fundus") and name.endswith(".jpg"):
        found["OpenCV, reduced"] = opencv_reduced
    if name.endswith(".png"):
        found["imagecodecs"] = by_imagecodecs
    return found
