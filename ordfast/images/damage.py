"""The zeros that an unfinished copy leaves, in formats whose decoders would take them for data.

A copy or a download often reserves the file's whole length first. What hasn't arrived is then
zeros: the rest of the file, or whole blocks of the disk inside it.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from ..errors import InputError

HOLE, _TAIL = bytes(4096), bytes(128)
_NOISE = b"\x5b\xa6" * 32


def truncated() -> InputError:
    return InputError("damaged image: the file is truncated", "corrupt")


def zeroed() -> InputError:
    return InputError("damaged image: part of it is zeros, as in an unfinished copy", "corrupt")


def has_zeros(data: bytes, start: int, end: int) -> bool:
    return data.find(HOLE, start, end) >= 0 or data.endswith(_TAIL, start, end)


def refuse_zeros(data: bytes, start: int, end: int) -> None:
    """`data[start:end]` is from a compressor that writes no long run of them."""
    if has_zeros(data, start, end):
        raise zeroed()


def decoded_to_its_end(data: bytes, start: int, end: int, decode: Callable[[bytes], Any]) -> Any:
    """`decode(data)`, where zeros in `data[start:end]` may rightly stand for a plain background.

    They are the shortest code, so a hole makes too many pixels, and the last bytes go unread.
    """
    samples = decode(data)
    if has_zeros(data, start, end):
        is_unread = False
        with suppress(ValueError, RuntimeError, OSError):
            changed = b"".join([data[: end - len(_NOISE)], _NOISE, data[end:]])
            is_unread = np.array_equal(decode(changed), samples)
        if is_unread:
            raise zeroed()
    return samples
