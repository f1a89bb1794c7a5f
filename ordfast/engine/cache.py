"""A cache of things that are slow to build. With nowhere to write, they are just built again."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from .. import atomic
from ..errors import InputError


def cache_folder() -> Path:
    import platformdirs  # Here, since a machine that only runs `make gpu-check` may lack it.

    return Path(os.environ.get("ORDFAST_CACHE_DIR") or platformdirs.user_cache_dir("ordfast"))


class CacheEntry:
    """One file, named by all that its contents depend on, and led by their checksum."""

    def __init__(self, kind: str, *key: object) -> None:
        self.path = cache_folder() / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.{kind}"

    def read(self) -> bytes | None:
        """None if it is missing or damaged."""
        try:
            stored = self.path.read_bytes()
        except OSError:
            return None
        return stored[32:] if hashlib.sha256(stored[32:]).digest() == stored[:32] else None

    def write(self, data: bytes) -> None:
        with suppress(OSError, InputError):
            atomic.write_bytes(self.path, hashlib.sha256(data).digest() + data)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Makes a second process wait for this one's result, rather than build it too."""
        with ExitStack() as stack:
            with suppress(OSError):
                self.path.parent.mkdir(parents=True, exist_ok=True)
                stack.enter_context(filelock.FileLock(self.path.with_suffix(".lock")))
            yield
