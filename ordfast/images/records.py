"""An image as Hugging Face's datasets and Ray Data hold it: `{"bytes": ..., "path": ...}`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

_KEYS = {"bytes", "path"}


def is_record(value: Any) -> bool:
    """With both keys, since a mapping with one of them may be from an id to an image."""
    return isinstance(value, Mapping) and set(value) == _KEYS


def unwrapped(value: Any) -> Any:
    """A record's bytes, or its path if it has none. Anything else is given back as it is."""
    if isinstance(value, Mapping):
        if isinstance(value.get("bytes"), bytes | bytearray | memoryview):
            return value["bytes"]
        if set(value) <= _KEYS and value.get("path"):
            return value["path"]
    return value
