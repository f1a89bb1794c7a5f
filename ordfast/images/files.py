"""Opening a local file so that a failing disk is never mistaken for a damaged image."""

from __future__ import annotations

import errno
import io
import os
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import BinaryIO

from ..errors import InputError, one_line
from .limits import check_bytes

_SMALL_FILE = 2**20
# What a disk or a mount can report. Damaged data can cause other numbers, by a wild seek.
_DISK_FAILURES = {
    errno.EIO,
    errno.ESTALE,
    errno.ENOTCONN,
    errno.ETIMEDOUT,
    errno.ENODEV,
    errno.ENXIO,
    errno.EHOSTDOWN,
    errno.ECONNABORTED,
    errno.EACCES,
}


def unreachable(error: BaseException) -> InputError:
    return InputError(f"can't be read: {one_line(error)}", "unreachable")


def is_disk_failure(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in _DISK_FAILURES


@contextmanager
def open_file(path: str | os.PathLike[str], *, limited: bool = True) -> Iterator[BinaryIO]:
    """Open a regular file. A named pipe is refused rather than waited for."""
    try:
        _size_of(path, limited)
        stream = open(path, "rb")  # noqa: SIM115 (closed below)
    except (OSError, ValueError) as error:
        raise unreachable(error) from error
    with stream:
        try:
            yield stream
        except OSError as error:
            if is_disk_failure(error):
                raise unreachable(error) from error
            raise


def open_image(path: str | os.PathLike[str]) -> AbstractContextManager[BinaryIO]:
    """As `open_file`. A small file is read at once, since `open` gives up Python's lock often."""
    try:
        size = _size_of(path, True)
        if size > _SMALL_FILE:
            return open_file(path)
        descriptor = os.open(path, os.O_RDONLY)
        try:
            data = os.read(descriptor, size)
        finally:
            os.close(descriptor)
    except (OSError, ValueError) as error:
        raise unreachable(error) from error
    return io.BytesIO(data) if len(data) == size else open_file(path)


def _size_of(path: str | os.PathLike[str], limited: bool) -> int:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise InputError("not a regular file")
    if limited:
        check_bytes(status.st_size)
    return status.st_size
