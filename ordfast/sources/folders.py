"""Walking a folder in a stable order, in little memory."""

from __future__ import annotations

import glob
import heapq
import os
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import islice

from ..errors import InputError
from ..images import formats
from ..images.files import open_file, unreachable
from . import names

_RUN = 4096  # Names sorted at a time.


def walk(
    root: str, skipped: Counter[str], visited: set[str] | None = None
) -> Iterator[tuple[str, InputError | None]]:
    """Each file under `root` that gets a row, and each folder that can't be listed.

    Links are followed. `visited` holds the real paths of the folders that have been entered, so
    that no loop, second link or overlapping input gives a file twice.
    """
    visited = set() if visited is None else visited
    stack: list[tuple[str, Iterator[str]]] = []
    entering: str | None = root
    while entering is not None or stack:
        if entering is not None:
            folder, entering = entering, None
            real = os.path.realpath(folder)
            if real not in visited:
                visited.add(real)
                try:
                    stack.append(("" if folder == "." else os.path.join(folder, ""), _list(folder)))
                except OSError as error:
                    yield folder, unreachable(error)
            continue
        prefix, entries = stack[-1]
        for entry in entries:
            if names.is_image_name(entry):  # A folder's entry ends in "/", so it is never one.
                yield prefix + entry, None
                continue
            name = entry.removesuffix("/")
            path = prefix + name
            if names.is_hidden(name):
                skipped["hidden"] += 1
            elif name != entry:
                entering = path
                break
            elif (reason := skip_reason(path)) is None:
                yield path, None
            else:
                skipped[reason] += 1
        else:
            stack.pop()


def matches(pattern: str) -> Iterator[str]:
    """What a glob matches. Unlike `glob.glob`, it is both sorted and lazy. `**` is any depth."""
    return _matches("/" * pattern.startswith("/"), pattern.lstrip("/").split("/"), ())


def _matches(prefix: str, parts: list[str], above: tuple[str, ...]) -> Iterator[str]:
    part, rest = parts[0], parts[1:]
    if os.path.lexists(prefix + part):
        entries: Iterable[str] = [part + "/" * os.path.isdir(prefix + part)]
    elif glob.escape(part) == part or (real := os.path.realpath(prefix)) in above:
        return
    else:
        if part == "**" and rest:
            yield from _matches(prefix, rest, ())
            rest, above = parts, (*above, real)  # `above` stops a loop of links.
        try:
            listed = _list(prefix or ".")
        except OSError:
            yield prefix.rstrip("/") or "."  # Walking it gives the error a row.
            return
        shown = (entry for entry in listed if not names.is_hidden(entry.removesuffix("/")))
        entries = (entry for entry in shown if fnmatchcase(entry.removesuffix("/"), part))
    for entry in entries:
        if not rest:
            yield prefix + entry.removesuffix("/")
        elif entry.endswith("/"):
            yield from _matches(prefix + entry, rest, above)


def skip_reason(path: str) -> str | None:
    """What a file that was found is counted under, if it gets no row."""

    def head() -> bytes:
        with open_file(path, limited=False) as stream:
            return stream.read(names.HEAD_BYTES)

    try:
        return names.skip_reason(os.path.basename(path), head)
    except InputError as error:  # It might be an image, so it gets an error row.
        if error.code == "unreachable" or names.extension(path) in formats.EXTENSIONS:
            return None
        return names.kind_of(path)  # A pipe or a device.


def _list(folder: str) -> Iterator[str]:
    """Sorted names, with `/` after a folder's.

    A million names take 80 MB as strings, so they wait as sorted, compressed runs.
    """
    runs: list[list[bytes]] = []
    with os.scandir(folder) as scan:
        entries = map(_entry_name, scan)
        while run := sorted(islice(entries, _RUN)):
            if not runs and len(run) < _RUN:
                return iter(run)
            chunks = (run[start : start + 64] for start in range(0, len(run), 64))
            runs.append([zlib.compress(os.fsencode("\0".join(chunk)), 1) for chunk in chunks])
    return heapq.merge(*map(_unpack, runs))


def _unpack(run: list[bytes]) -> Iterator[str]:
    for chunk in run:
        yield from os.fsdecode(zlib.decompress(chunk)).split("\0")


def _entry_name(entry: os.DirEntry[str]) -> str:
    try:
        return f"{entry.name}/" if entry.is_dir() else entry.name
    except OSError:  # A link that leads to itself.
        return entry.name
