"""A caller's open file or buffer, as the bytes of one image."""

from __future__ import annotations

import io
from typing import Any

from ..errors import InputError
from . import formats
from .files import unreachable
from .limits import MAX_BYTES, check_bytes


def contents(stream: Any) -> bytes:
    """From where it stands if an image starts there. If not, something has read it: start again."""
    if getattr(stream, "closed", False):
        raise InputError("the stream is closed")
    try:
        if not isinstance(stream.read(0), bytes):
            raise InputError("a file must be opened in binary mode")
        size = _wind(stream)
        check_bytes(size or 0)
        data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise unreachable(error) from error
    if size is None and not formats.sniff(data[: formats.HEAD_BYTES]):
        raise InputError(
            "no image starts where the stream stands, and it can't be rewound: "
            "if it has been read already, pass its bytes"
        )
    return data


def _wind(stream: Any) -> int | None:
    """Go to the image's start, and give the count of bytes from there. None if it can't seek."""
    try:
        if hasattr(stream, "seekable") and not stream.seekable():
            return None
        start = stream.tell()
        stream.seek(0, io.SEEK_END)
    except (AttributeError, io.UnsupportedOperation):
        return None
    end = stream.tell()
    stream.seek(start)
    if start and not formats.sniff(stream.read(formats.HEAD_BYTES)):
        start = 0
    stream.seek(start)
    return end - start
