"""A typed input (file, folder, glob, archive or URL) as the items in it, streamed in one order."""

from __future__ import annotations

import glob
import os
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from ..errors import InputError
from ..images import formats
from ..images.files import open_file, unreachable
from . import folders, names, packed, parquet
from .item import Item, file_stamp

if TYPE_CHECKING:
    from .remote import Remote

# How the error starts when a store fails while it is being listed, which leaves images unknown.
BROKEN_LISTING = "the listing broke off"


def is_url(text: str) -> bool:
    return text.lower().startswith(("s3://", "http://", "https://"))


def is_glob(text: str) -> bool:
    """A path that exists wins, so a folder may be called `Photos [2019]`."""
    return glob.escape(text) != text and not os.path.lexists(text)


class Sources:
    """Expands inputs one after another, giving a file once however they overlap.

    With `repeat_named`, a file that is named gets a row each time, so that rows line up with a
    caller's list. `skipped` counts what got no row, by extension. `wanted` tells by its id whether
    an item will be taken, so that no request is spent on one that won't. `on_table` is told a
    Parquet file's id before its rows, of which there may be none.
    """

    def __init__(
        self,
        *,
        repeat_named: bool = False,
        wanted: Callable[[str], bool] = lambda item_id: True,
        on_table: Callable[[str], None] = lambda table: None,
    ) -> None:
        self.skipped: Counter[str] = Counter()
        self._repeat_named, self._wanted, self._on_table = repeat_named, wanted, on_table
        self._folders: set[str] = set()
        self._remote: Remote | None = None
        self._files: set[bytes] = set()
        self._last_folder: tuple[str | None, str] = (None, "")  # As given, and its real path.

    def expand(self, text: str, key: str | None = None) -> Iterator[Item]:
        """`key` stands for the input in ids, in place of its path."""
        if is_url(text):
            yield from self._url(text, key)
        elif not text or "\0" in text:
            yield Item(
                key or names.printable(text), unreachable(ValueError("not a path")), direct=True
            )
        elif is_glob(text):
            found = False
            for path in folders.matches(names.normalise(text)):
                found = True
                yield from self._path(path, key and f"{key}/{names.printable(path)}", direct=False)
            if not found:
                yield from self._path(names.normalise(text), key, direct=True)
        else:
            yield from self._path(names.normalise(text), key, direct=True)

    def _url(self, url: str, key: str | None) -> Iterator[Item]:
        from .remote import Remote  # Only now, so that grading local files starts sooner.
        from .transfers import OutageError

        if self._remote is None:
            self._remote = Remote(self.skipped, self._wanted, self._repeat_named, self._on_table)
        try:
            yield from self._remote.expand(url, key)
        except InputError as error:
            if isinstance(error, OutageError):
                error = InputError(f"{BROKEN_LISTING}: {error}", error.code)
            name = names.printable(url) if key is None else key
            yield Item(name, error, direct=True, is_container=True)

    def _path(self, path: str, key: str | None, *, direct: bool) -> Iterator[Item]:
        name = names.path_id(path) if key is None else key
        if os.path.isdir(path):
            yield from self._folder(path, key)
        elif parquet.is_parquet(path):
            if self._is_new(os.path.realpath(path)):
                opener = partial(packed.open_local, path)
                self._on_table(name)
                rows = parquet.members(opener, name, None if direct else self.skipped)
                yield from _stamped(rows, path, name)
        elif kind := _archive_kind(path, direct):
            if self._is_new(os.path.realpath(path)):
                opener = partial(packed.open_local, path)
                members = packed.members(kind, opener, name, self.skipped)
                yield from members if kind == "zip" else _stamped(members, path)
        elif direct and self._repeat_named:
            yield Item(name, path, direct=True)
        else:
            real = self._real(path)
            reason = None if direct else folders.skip_reason(path)
            walked = os.path.dirname(real) in self._folders and os.path.lexists(path)
            if walked and not folders.skip_reason(path):
                return
            if reason:
                self.skipped[reason] += not walked
            elif self._is_new(real):
                yield Item(name, path, direct=direct)

    def _folder(self, root: str, key: str | None) -> Iterator[Item]:
        for path, error in folders.walk(root, self.skipped, self._folders):
            name = names.path_id(path)
            if key is not None:
                name = f"{key}/{names.printable(os.path.relpath(path, root))}"
            if error:
                yield Item(name, error, is_container=True)
            elif not self._files or names.digest(self._real(path)) not in self._files:
                yield Item(name, path)

    def _real(self, path: str) -> str:
        """The same for two ways to a file. A link to a file is a file of its own."""
        folder, name = os.path.split(path)
        if folder != self._last_folder[0]:
            self._last_folder = folder, os.path.realpath(folder)
        return os.path.join(self._last_folder[1], name)

    def _is_new(self, real: str) -> bool:
        digest = names.digest(real)
        new = digest not in self._files
        self._files.add(digest)
        return new


def _stamped(members: Iterator[Item], path: str, table: str = "") -> Iterator[Item]:
    """Only a zip has a checksum for each member. Any other's may have changed if the whole has."""
    whole = file_stamp(path)
    for item in members:
        item.stamp += f" {whole}"
        item.table = table
        yield item


def _archive_kind(path: str, direct: bool) -> str | None:
    """By content for a file that was named, and by name for one that a glob matched."""
    kind = packed.kind_by_name(path)
    if not direct or names.extension(path) in formats.EXTENSIONS:
        return kind
    try:
        with open_file(path, limited=False) as stream:
            return packed.kind_by_content(stream.read(512)) or kind
    except InputError:
        return kind
