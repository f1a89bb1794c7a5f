"""Opening a local file so that a failing disk is never mistaken for a damaged image."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from ..errors import InputError, one_line
from .limits import check_bytes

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


def truncated() -> InputError:
    return InputError("damaged image: the file is truncated", "corrupt")


def is_disk_failure(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in _DISK_FAILURES


@contextmanager
def open_file(path: str | os.PathLike[str], *, limited: bool = True) -> Iterator[BinaryIO]:
    """Open a regular file. A named pipe is refused rather than waited for."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise InputError("not a regular file")
        if limited:
            check_bytes(status.st_size)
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
