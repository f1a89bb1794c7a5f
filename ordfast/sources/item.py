"""One input on its way to a row."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from PIL import Image

from ..errors import InputError
from ..images import Pixels
from .cut_short import MaybeCut, as_cut_short


@dataclass(frozen=True)
class DeviceImage:
    """Image `index` of an array that is on a GPU."""

    array: Any
    index: int


class Member(NamedTuple):
    """A file in an archive. `read` gives that many of its first bytes."""

    name: str
    size: int
    stamp: str
    read: Callable[[int], bytes]


class Downloading(Protocol):
    url: str
    stamp: str

    def ask_for_stamp(self) -> Future[None]: ...


Readable = str | bytes | Image.Image | Pixels  # A path, an encoded file, or a decoded one.
Content = Readable | DeviceImage | Future[bytes] | InputError


@dataclass(slots=True)
class Item:
    """`content` is an image in one of its forms, a download in progress, or why there is neither.

    Where getting it costs something, `fetch` does that, so that an item which is passed over
    costs nothing. It must be called before the source moves on.
    """

    id: str
    content: Content | None = None
    fetch: Callable[[], Content] | None = None
    size: int = 0  # Bytes that it holds in memory once it is taken.
    direct: bool = False  # Passed by the caller, not found.
    is_container: bool = False  # A folder or archive that couldn't be read to its end.
    position: int = 0  # In a job's listing, or of its input among the caller's.
    stamp: str = ""  # Changes with a member's or a listed object's content. A path has none.
    download: Downloading | None = None  # Of an image that was named by its URL.
    table: str = ""  # The id of the Parquet file that it is a row of.

    def taken(self) -> Item:
        if self.fetch is not None:
            fetch, self.fetch = self.fetch, None
            try:
                self.content = fetch()
            except InputError as error:
                self.content, self.size = error, 0
        return self

    def readable(self) -> Readable:
        """Waits for a download. Raises the `InputError` of an item that has no image."""
        content = self.taken().content
        if isinstance(content, Future):
            return content.result()
        if isinstance(content, InputError):
            raise content
        if isinstance(content, DeviceImage):
            raise InputError("a CUDA tensor needs preprocessed=True and a grader on its GPU")
        assert content is not None
        return content

    def blame(self, error: InputError) -> InputError:
        """What an error in decoding this item is reported as."""
        content = self.content
        if isinstance(content, Future) and content.done() and not content.exception():
            content = content.result()
        return as_cut_short(error) if isinstance(content, MaybeCut) else error


def file_stamp(path: str) -> str:
    """A local file's size and time, or "" if it is out of reach: reading it will say why."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"
