"""Whether a caller's source is read on a thread of its own."""

from __future__ import annotations

import gc
import sys
from collections import deque
from collections.abc import Iterable, Sized
from types import FunctionType, GeneratorType, ModuleType
from typing import Any

_MOST_TO_VISIT = 2000


def needs_its_own_thread(images: Any) -> bool:
    """True for an iterable with no length, whose next item may wait for our last row.

    One that reads from SQLite stays on the caller's thread, the only one that SQLite will serve.
    """
    is_lazy = isinstance(images, Iterable) and not isinstance(images, Sized)
    return is_lazy and not _uses_sqlite(images)


def _uses_sqlite(source: object) -> bool:
    sqlite = sys.modules.get("sqlite3")
    if sqlite is None:
        return False
    seen: set[int] = set()
    waiting = deque([source])
    while waiting and len(seen) < _MOST_TO_VISIT:
        value = waiting.popleft()
        if issubclass(type(value), sqlite.Cursor | sqlite.Connection):
            return True
        if id(value) not in seen:
            seen.add(id(value))
            waiting.extend(_held_by(value)[:_MOST_TO_VISIT])
    return False


def _held_by(value: Any) -> list[Any]:
    """Of a module's globals, code holds only those that it names."""
    if issubclass(type(value), type | ModuleType):
        return []
    if type(value) is FunctionType:
        own, code, names = list(value.__closure__ or ()), value.__code__, value.__globals__
    elif type(value) is GeneratorType and (frame := value.gi_frame):
        own, code, names = list(frame.f_locals.values()), frame.f_code, frame.f_globals
    else:
        return gc.get_referents(value)
    return own + [names[name] for name in code.co_names if name in names]
