"""Silence codecs' warnings in the decoding thread alone.

`warnings.catch_warnings` swaps state for the whole process, so threads would undo each other's
filters and the host's. This filter matches only in a thread that is decoding, and is in the list
only while one is.
"""

from __future__ import annotations

import functools
import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

_thread = threading.local()


def _decoding() -> bool:
    return getattr(_thread, "decoding", False)


class _MatchWhileDecoding(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return _decoding()


class _AnyWarning(Warning, metaclass=_MatchWhileDecoding):
    pass


_IGNORE = ("ignore", None, _AnyWarning, None, 0)


@contextmanager
def quiet() -> Iterator[None]:
    filters: Any = warnings.filters
    filters.insert(0, _IGNORE)
    before, _thread.decoding = _decoding(), True
    try:
        yield
    finally:
        _thread.decoding = before
        with suppress(ValueError):  # The host reset its filters meanwhile.
            filters.remove(_IGNORE)


@functools.cache
def mute_logger(name: str) -> None:
    """Drop what a codec logs during our decoding, and nothing that it logs for the host."""
    logging.getLogger(name).addFilter(lambda record: not _decoding())
