"""One input on its way to a row."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..errors import InputError


@dataclass(frozen=True)
class DeviceImage:
    """Image `index` of an array that is on a GPU."""

    array: Any
    index: int


@dataclass(slots=True)
class Item:
    """`content` is a path, bytes, an image, a download in progress, or an `InputError`.

    Where getting it costs something, `fetch` does that, so that an item which is passed over
    costs nothing. It must be called before the source moves on.
    """

    id: str
    content: Any = None
    fetch: Callable[[], Any] | None = None
    size: int = 0  # Bytes that it holds in memory once it is taken.
    direct: bool = False  # Passed by the caller, not found.
    is_container: bool = False  # A folder or archive that couldn't be read to its end.
    position: int = 0  # In a job's listing.

    def taken(self) -> Item:
        if self.fetch is not None:
            fetch, self.fetch = self.fetch, None
            try:
                self.content = fetch()
            except InputError as error:
                self.content, self.size = error, 0
        return self
