"""The members of a zip or tar as items, read in place. Nothing is ever extracted."""

from __future__ import annotations

import os
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import IO

from ..errors import InputError, one_line
from ..images import formats
from ..images.files import is_disk_failure, open_file, unreachable
from ..images.limits import check_bytes
from . import names, tars, zips
from .item import Item

# Opens an archive, and gives its size too if that is known.
Opener = Callable[[], AbstractContextManager[tuple[IO[bytes], int | None]]]
# Reads that many of a member's first bytes.
_Reader = Callable[[int], bytes]

_TAR_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tbz", ".tar.xz", ".txz")
LARGE = 16 * 2**20  # A file past this size is read only if it starts like an image.
_FEW_REPEATS = 8


def kind_by_name(name: str) -> str | None:
    name = name.lower()
    return "zip" if name.endswith(".zip") else "tar" if name.endswith(_TAR_ENDINGS) else None


def kind_by_content(head: bytes) -> str | None:
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "zip"
    if head[257:262] == b"ustar" or head.startswith(tuple(tars.COMPRESSIONS)):
        return "tar"
    return None


@contextmanager
def open_local(path: str) -> Iterator[tuple[IO[bytes], int]]:
    with open_file(path, limited=False) as stream:
        yield stream, os.fstat(stream.fileno()).st_size


def members(kind: str, opener: Opener, archive_id: str, skipped: Counter[str]) -> Iterator[Item]:
    """Items in stored order. If the archive breaks off, the last one says so."""
    read_any, ids = False, _Ids()
    try:
        with opener() as (stream, stored):
            found = zips.members(stream) if kind == "zip" else tars.members(stream, stored)
            for name, size, stamp, read in found:
                read_any = True
                failure = None
                try:
                    reason = names.skip_reason(name, partial(_head, read, size))
                except InputError as error:  # It might be an image, so it gets an error row.
                    reason, failure = None, error
                if reason:
                    skipped[reason] += 1
                elif failure:
                    yield Item(f"{archive_id}/{ids.of(name)}", failure)
                else:
                    fetch = partial(_whole, read, size)
                    yield Item(f"{archive_id}/{ids.of(name)}", fetch=fetch, size=size, stamp=stamp)
    except Exception as error:
        what = f"the rest of the {kind} can't be read" if read_any else f"not a readable {kind}"
        yield Item(archive_id, as_input_error(error, what), direct=not read_any, is_container=True)


class _Ids:
    """A distinct id for each member: the second `a.png` is `a.png#2`.

    Names repeat where a file was added again, or where a tool wrote `?` for letters that it lacked.
    """

    def __init__(self) -> None:
        self._tables: defaultdict[int, _Marks] = defaultdict(_Marks)  # So that few grow at once.
        self._repeats: dict[bytes, int] = {}  # Only of names that repeat often.

    def of(self, name: str) -> str:
        path = names.printable("/".join(part for part in name.split("/") if part not in ("", ".")))
        digest = names.digest(path)
        if self._add(digest):
            return path
        number = self._repeats.get(digest, 1) + 1
        while not self._add(names.digest(f"{path}#{number}")):
            number += 1
        if number > _FEW_REPEATS:
            self._repeats[digest] = number
        return f"{path}#{number}"

    def _add(self, digest: bytes) -> bool:
        return self._tables[digest[0]].add(int.from_bytes(digest[1:9]) or 1)


class _Marks:
    """A set of random 64-bit numbers other than 0, in 11 to 16 bytes each."""

    __slots__ = ("_count", "_slots")

    def __init__(self) -> None:
        self._slots, self._count = array("Q", [0]) * 4, 0

    def add(self, mark: int) -> bool:
        """True if it is new."""
        place = self._place(mark)
        if self._slots[place]:
            return False
        self._slots[place] = mark
        self._count += 1
        if 4 * self._count > 3 * len(self._slots):
            marks, self._slots = filter(None, self._slots), array("Q", [0]) * (2 * self._count)
            for mark in marks:
                self._slots[self._place(mark)] = mark
        return True

    def _place(self, mark: int) -> int:
        """Its own, or else the free one that it would take."""
        slots = self._slots
        place = mark % len(slots)
        while (found := slots[place]) and found != mark:
            place -= 1  # Below 0, an index counts from the end.
        return place


def _head(read: _Reader, size: int) -> bytes:
    return _guarded(read, min(size, names.HEAD_BYTES))


def _whole(read: _Reader, size: int) -> bytes:
    check_bytes(size)
    if size > LARGE and not formats.sniff(head := _head(read, size)):
        return head  # That is enough to refuse it by, so the rest isn't inflated.
    return _guarded(read, size)


def _guarded(read: _Reader, count: int) -> bytes:
    try:
        return read(count)
    except Exception as error:
        raise as_input_error(error, "damaged in the archive") from error


def as_input_error(error: Exception, what: str) -> InputError:
    if isinstance(error, InputError):
        return error
    if isinstance(error, MemoryError):
        return InputError("it inflates past the memory that there is", "too_large")
    if is_disk_failure(error):
        return unreachable(error)
    return InputError(f"{what}: {one_line(error)}", "corrupt")
