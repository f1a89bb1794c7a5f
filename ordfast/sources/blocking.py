"""A stream's source, whose next image may be long in coming."""

from __future__ import annotations

import gc
import queue
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sized
from concurrent.futures import Future
from contextlib import suppress
from types import FunctionType, GeneratorType, ModuleType
from typing import Any

from ..errors import InputError
from ..mutex import Mutex
from .inputs import calls_of, expander, inputs_of, is_end
from .item import DeviceImage, Item

_MOST_TO_VISIT = 2000
_SECONDS_A_TURN = 0.02


class Source:
    """Once it is closed, it takes nothing more from a queue.

    Any other source can't be stopped while it waits, so one more image may come from it.
    """

    def __init__(self, images: Any, max_pixels: int) -> None:
        self._images, self._expand = images, expander(max_pixels)
        self._closed, self._turn = False, Mutex()
        self._rest: Iterator[Item] = iter(())  # Of the latest input, such as a batch or a folder.
        self._expanding = Mutex()
        self._taken: deque[tuple[str, Any]] = deque()

    def items(self) -> Iterator[Item]:
        get, end = calls_of(self._images) or (None, None)
        owner = getattr(get, "__self__", None)
        if getattr(get, "__name__", "") == "get" and hasattr(owner, "get_nowait"):
            while self._get(owner, end):
                yield from iter(self._take, None)
            return
        for value in inputs_of(self._images):
            self._rest = self._expand(value)
            yield from iter(self._take, None)
            if self._closed:
                return

    def answered(self) -> None:
        """The oldest image has its row."""
        self._taken.popleft()

    def unanswered(self) -> list[tuple[str, Any]]:
        """Once closed, with the rest of the input that an iterator gave last."""
        if self._closed and _is_lazy(self._images):
            with suppress(InputError):  # An input that no stream would take.
                while self._take(downloading=False):
                    pass
        return list(self._taken.copy())

    def close(self) -> None:
        self._closed = True
        with self._turn:
            pass

    def _get(self, requests: Any, end: object) -> bool:
        """What it takes is in `_rest` before `close` returns."""
        while True:
            with self._turn, suppress(queue.Empty):
                if self._closed or is_end(value := requests.get(timeout=_SECONDS_A_TURN), end):
                    return False
                self._rest = self._expand(value)
                return True

    def _take(self, *, downloading: bool = True) -> Item | None:
        with self._expanding:  # A member of an archive must be read before the listing moves on.
            if (item := next(self._rest, None)) is not None:
                url = getattr(item.fetch, "url", None)
                if downloading or not url:
                    item.taken()
                self._taken.append((item.id, url or _input_of(item)))
            return item


def _input_of(item: Item) -> Any:
    content = item.content
    if isinstance(content, DeviceImage):
        return content.array[content.index] if len(content.array.shape) == 4 else content.array
    return item.id if isinstance(content, Future | InputError | None) else content


def _is_lazy(images: Any) -> bool:
    return isinstance(images, Iterable) and not isinstance(images, Sized)


def needs_its_own_thread(images: Any) -> bool:
    """True for an iterable with no length, whose next item may wait for our last row.

    One that reads from SQLite stays on the caller's thread, the only one that SQLite will serve.
    """
    return _is_lazy(images) and not _uses_sqlite(images)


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
