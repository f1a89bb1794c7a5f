"""A typed input (file, folder, glob, archive or URL) as the items in it, streamed in one order."""

from __future__ import annotations

import glob
import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from ..errors import InputError
from ..images import formats
from ..images.files import open_file, unreachable
from . import folders, names, packed
from .item import Item


def is_url(text: str) -> bool:
    return text.lower().startswith(("s3://", "http://", "https://"))


def is_glob(text: str) -> bool:
    """A path that exists wins, so a folder may be called `Photos [2019]`."""
    return glob.escape(text) != text and not os.path.lexists(text)


class Sources:
    """Expands inputs one after another, giving a file once however they overlap.

    With `repeat_named`, a file that is named gets a row each time, so that rows line up with a
    caller's list. `skipped` counts what got no row, by extension.
    """

    def __init__(self, *, repeat_named: bool = False) -> None:
        self.skipped: Counter[str] = Counter()
        self._repeat_named = repeat_named
        self._folders: set[str] = set()
        self._listings: list[Callable[[str], bool]] = []
        self._files: set[bytes] = set()
        self._last_folder = ("", os.path.realpath(""))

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
        from . import remote

        def is_new(found: str) -> bool:
            return _digest(found) not in self._files and not any(c(found) for c in self._listings)

        if remote.is_listing(url):
            yield from remote.listing(url, key, self.skipped, is_new)
            self._listings.append(remote.covers(url))
        elif self._repeat_named or is_new(url):
            yield from remote.one(url, key, self.skipped)
            if not self._repeat_named:
                self._is_new(url)

    def _path(self, path: str, key: str | None, *, direct: bool) -> Iterator[Item]:
        name = names.path_id(path) if key is None else key
        if os.path.isdir(path):
            yield from self._folder(path, key)
        elif kind := _archive_kind(path, direct):
            if self._is_new(os.path.realpath(path)):
                opener = partial(open_file, path, limited=False)
                yield from packed.members(kind, opener, name, self.skipped)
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
            elif not self._files or _digest(self._real(path)) not in self._files:
                yield Item(name, path)

    def _real(self, path: str) -> str:
        """The same for two ways to a file. A link to a file is a file of its own."""
        folder, name = os.path.split(path)
        if folder != self._last_folder[0]:
            self._last_folder = folder, os.path.realpath(folder)
        return os.path.join(self._last_folder[1], name)

    def _is_new(self, real: str) -> bool:
        digest = _digest(real)
        new = digest not in self._files
        self._files.add(digest)
        return new


def _digest(text: str) -> bytes:
    return hashlib.blake2b(os.fsencode(text), digest_size=15).digest()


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
