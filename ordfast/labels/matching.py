"""Matching a label file's names to images."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, unquote

from ..errors import InputError
from .cells import is_blank
from .dataset import Account, Example, Labelled, problem
from .embedded import EmbeddedImages
from .folders import images_under, split_in

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # Label Studio puts it before a file's name.
_ELSEWHERE = re.compile(r"/|~|[a-z]:|\w+://", re.IGNORECASE)
_FEW = 32
_Parts = tuple[str, ...]


class Found(NamedTuple):
    """`dropped` is the start of the name, where it is of folders that the images are not in."""

    paths: Sequence[Path] = ()
    dropped: _Parts = ()


def _parts(name: str) -> _Parts:
    """One spelling for what looks the same: macOS's accents, no-break spaces, letter case."""
    folded = unicodedata.normalize("NFKC", name).casefold().replace("\\", "/")
    return tuple(part for part in folded.split("/") if part not in ("", ".", ".."))


class Images:
    """The images under a folder, by the ends of their paths."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.embedded = EmbeddedImages()
        self._by_folder: dict[_Parts, dict[str, list[Path]]] = {}

    @cached_property
    def _paths(self) -> dict[Path, _Parts]:
        paths = list(self.embedded) or images_under(self.root)
        return {path: _parts(os.path.abspath(path)) for path in paths}

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        by_name = defaultdict(list)
        for path, parts in self._paths.items():
            for short in {parts[-1], os.path.splitext(parts[-1])[0]}:
                by_name[short].append(path)
        return by_name

    @cached_property
    def _folders(self) -> set[str]:
        above = len(_parts(os.path.abspath(self.root)))
        return {folder for parts in self._paths.values() for folder in parts[above:-1]}

    @cached_property
    def _digits(self) -> set[int]:
        """The lengths of the numbers that files are named by, where they are padded with zeros."""
        return {len(name) for name in self._by_name if name.isdecimal() and name[0] == "0"}

    def _by_number(self, name: str) -> list[Path]:
        """Spreadsheets and pandas save the id `0070` as `70` or `70.0`."""
        number = name.removesuffix(".0")
        spellings = {number.zfill(n) for n in (0, *self._digits)} if number.isdecimal() else ()
        return [path for spelling in sorted(spellings) for path in self._by_name.get(spelling, ())]

    def ending_in(self, parts: _Parts) -> Found:
        """The images that share the longest end with `parts`."""
        paths, count = self._by_name.get(parts[-1]) or self._by_number(parts[-1]), 1
        while paths and count < len(parts):
            if not (closer := self._folders_of(parts[-count:], paths).get(parts[-count - 1])):
                break
            paths, count = closer, count + 1
        dropped = parts[:-count]
        if dropped and dropped[-1] in self._folders:
            # The folder is here. Unless the image is somewhere below it, this is a namesake.
            few = paths if len(paths) <= _FEW else []
            paths = [path for path in few if dropped[-1] in self._paths[path]]
        return Found(paths, dropped)

    def _folders_of(self, end: _Parts, paths: list[Path]) -> dict[str, list[Path]]:
        """`paths`, which share `end`, by the folder before it. Each is sorted out only once."""
        if end not in self._by_folder:
            self._by_folder[end] = defaultdict(list)
            for path in paths:
                if len(parts := self._paths[path]) > len(end):
                    self._by_folder[end][parts[-1 - len(end)]].append(path)
        return self._by_folder[end]


class Finder:
    """Resolves a name that may lack its folder or extension, or be a path on another machine."""

    def __init__(self, images: Images, bases: Sequence[Path]) -> None:
        self.images = images
        self._bases = bases

    def as_written(self, name: str) -> Path | None:
        if self.images.embedded and Path(name) in self.images.embedded:
            return Path(name)
        for base in self._bases:
            if os.path.isfile(path := base / name.replace("\\", "/")):
                return Path(os.path.normpath(path))
        return None

    def __call__(self, name: str) -> Found:
        if path := self.as_written(name):
            return Found([path])
        address, _, query = name.partition("?")
        local = parse_qs(query).get("d", [unquote(address)])[0]  # Label Studio's local files.
        folder, slash, last = local.rpartition("/")
        uploaded = folder + slash + _UPLOAD_PREFIX.sub("", last)
        for spelling in dict.fromkeys([name, local, uploaded]):
            if (parts := _parts(spelling)) and (found := self.images.ending_in(parts)).paths:
                return found
        return Found()


def match(rows: Sequence[Labelled], find: Finder, account: Account) -> list[Example]:
    graded = [row for row in rows if not is_blank(row.grade)]
    found = _without_namesakes(graded, [_find(row, find) for row in graded])
    examples, missing = [], []
    for row, (paths, _) in zip(graded, found, strict=True):
        if len(paths) > 1:
            raise InputError(f"the label for {row.name} could mean {paths[0]} or {paths[1]}")
        if paths:
            inside = find.images.embedded.get(paths[0])
            given = row.grade, row.split, row.subject, row.fold, row.category
            examples.append(Example(paths[0], *given, embedded=inside, where=row.where))
        else:
            missing.append(row.name)
    for row, (paths, dropped) in zip(graded, found, strict=True):
        if paths and dropped:
            account.notes.append(f"Paths are matched by their ends: {row.name} is {paths[0]}")
            break
    blank = [row.name for row in rows if is_blank(row.grade)]
    account.problems += problem("left out, since the image is missing", missing)
    account.problems += problem("left out, since they have no grade", blank)
    return examples


def _find(row: Labelled, find: Finder) -> Found:
    """Among images of one name, the row's folder, subject or split may tell which is meant."""
    found = find(row.name)
    for folder in filter(None, (row.folder, row.subject)):
        if len(found.paths) > 1:
            closer = find(f"{folder}/{row.name}")
            found = closer if closer.paths and not closer.dropped else found
    named = next(filter(None, map(split_in, found.dropped[-2:])), None)
    split = named or (row.split if len(found.paths) > 1 else None)
    if not split or len(found.paths) > _FEW:
        return found
    above = len(Path(os.path.normpath(find.images.root)).parts)
    splits = [set(map(split_in, path.parts[above:-1])) - {None} for path in found.paths]
    paths = [path for path, its in zip(found.paths, splits, strict=True) if its <= {split}]
    return found._replace(paths=paths) if paths or named else found


def _without_namesakes(rows: Sequence[Labelled], found: list[Found]) -> list[Found]:
    """`p1/left.png` is missing, and is not `p2/left.png`.

    A name loses its start only if no other name means that image, and a relative one only if the
    other relative names need to.
    """
    names = [_parts(row.name) for row in rows]
    claims: dict[Path, dict[int, set[_Parts]]] = defaultdict(lambda: defaultdict(set))
    whole = False
    for name, (paths, dropped) in zip(names, found, strict=True):
        if len(paths) == 1:
            claims[paths[0]][len(name) - len(dropped)].add(name)
            whole = whole or (len(name) > 1 and not dropped)

    def is_sound(row: Labelled, name: _Parts, one: Found) -> bool:
        if not (one.dropped and one.paths):
            return True
        if len(one.paths) > 1:  # An error if nothing else matched, since it names the cause.
            return not claims
        rivals = claims[one.paths[0]]
        return rivals[max(rivals)] == {name} and bool(_ELSEWHERE.match(row.name) or not whole)

    each = zip(rows, names, found, strict=True)
    return [one if is_sound(row, name, one) else Found() for row, name, one in each]
