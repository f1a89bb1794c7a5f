"""One writer at a time, among processes and threads."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from . import atomic
from .errors import InputError

_HOLDER = "-holder"


@contextmanager
def folder_held(folder: Path, refusal: str) -> Iterator[None]:
    """As `held`, for a folder that may not exist yet.

    Its lock's place moves inwards as folders are made, so an earlier writer's may be further out.
    """
    taken = set()
    with ExitStack() as stack:
        while (file := atomic.lock_for(folder)) not in taken:
            stack.enter_context(held(file, refusal))
            taken.add(file)
        for file in atomic.locks_above(folder):
            if file not in taken and any(os.path.lexists(f"{file}{end}") for end in ("", _HOLDER)):
                with suppress(OSError):  # A killed writer's, where we may not write.
                    stack.enter_context(held(file, refusal))
        yield


@contextmanager
def held(file: Path, refusal: str) -> Iterator[None]:
    """Raises an `InputError` that says `refusal` if another holds it. A kill frees it."""
    lock: filelock.BaseFileLock = filelock.FileLock(file)
    try:
        try:
            lock.acquire(blocking=False)
        except OSError as error:
            if error.errno != errno.ENOLCK:
                raise
            # NFS without its lock service. A file that names its holder serves instead.
            lock = filelock.SoftFileLock(f"{file}{_HOLDER}")
            refusal += f". If none is, remove {lock.lock_file}"
            lock.acquire(blocking=False)
    except filelock.Timeout as error:
        raise InputError(refusal) from error
    try:
        yield
    finally:
        with suppress(OSError):
            file.unlink()
        lock.release()
