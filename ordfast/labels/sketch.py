"""A coarse sketch of a set of images, by which a model knows its training set again.

Each bit is the sign of a sum to which every image adds +1 or -1, by a hash of its bytes (Charikar's
SimHash). There are about as many bits as images, at most. So one image moves the agreement less
than chance does, and the sketch can't tell whether it was among them. A large part of the set can't
be missed.
"""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

_FEWEST_BYTES, _MOST_BYTES = 6, 256
_DEVIATIONS = 4.5  # Unrelated sets agree this well once in 300,000 times.


def sketch_of(fingerprints: Collection[str]) -> str:
    size = min(max(len(fingerprints) // 8, _FEWEST_BYTES), _MOST_BYTES)
    return np.packbits(_sums(fingerprints, size) > 0).tobytes().hex()


def overlaps(sketch: str, fingerprints: Collection[str]) -> bool:
    """Whether many of these images were in the sketched set."""
    signs = _signs(bytes.fromhex(sketch))
    agreement = signs @ _sums(fingerprints, len(signs) // 8)
    return bool(agreement > _DEVIATIONS * np.sqrt(len(signs) * len(fingerprints)))


def _sums(fingerprints: Iterable[str], size: int) -> NDArray[np.int64]:
    sums = np.zeros(8 * size, np.int64)
    for text in fingerprints:
        sums += _signs(hashlib.shake_128(text.encode(errors="replace")).digest(size))
    return sums


def _signs(data: bytes) -> NDArray[np.int64]:
    return 2 * np.unpackbits(np.frombuffer(data, np.uint8)).astype(np.int64) - 1
