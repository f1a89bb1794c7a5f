"""Matching a label file's names to image files."""

from __future__ import annotations

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ordfast.errors import InputError

from .dataset import SPLIT_NAMES, Example, problem
from .folders import images_under
from .table import Labelled

_NO_VALUE = ("", "nan", "na", "n/a", "null", "#n/a")


def match(rows: Iterable[Labelled], file: Path, root: Path) -> tuple[list[Example], list[str]]:
    """Names are looked for under `root`, then beside their `file`."""
    find = _Finder(root, file.parent)
    examples, missing, blank = [], [], []
    for row in rows:
        if row.grade.lower() in _NO_VALUE:
            blank.append(row.name)
        elif path := find(row.name):
            examples.append(Example(path, *row[1:]))
        else:
            missing.append(row.name)
    problems = problem("left out, since the image is missing", missing)
    problems += problem("left out, since they have no grade", blank)
    if not examples:
        raise InputError("; ".join([f"{file} labels no image under {root}", *problems]))
    return _with_folder_splits(examples, root), problems


def _with_folder_splits(examples: list[Example], root: Path) -> list[Example]:
    """A table with no split column must not put the images of a `test/` folder into training."""
    depth = len(Path(os.path.normpath(root)).parts)
    splits = [SPLIT_NAMES.get("".join(e.path.parts[depth : depth + 1]).lower()) for e in examples]
    if examples[0].split or None in splits or len(set(splits)) < 2:
        return examples
    return [replace(e, split=split) for e, split in zip(examples, splits, strict=True)]


def _folded(name: str) -> str:
    """One spelling for what looks the same: macOS's accents, no-break spaces, letter case."""
    return unicodedata.normalize("NFKC", name).casefold()


class _Finder:
    """Resolves a name that may lack its folder or its extension."""

    def __init__(self, *roots: Path) -> None:
        self._roots = roots
        self._by_name: dict[str, list[Path]] | None = None

    def __call__(self, name: str) -> Path | None:
        name = name.replace("\\", "/")
        for root in self._roots:
            if os.path.isfile(root / name):
                return Path(os.path.normpath(root / name))
        if self._by_name is None:
            self._by_name = defaultdict(list)
            for path in images_under(self._roots[0]):
                for short in {path.name, path.stem}:
                    self._by_name[_folded(short)].append(path)
        folders = Path(_folded(name)).parts[:-1]
        matches = [
            path
            for path in self._by_name.get(_folded(Path(name).name), [])
            if not folders or Path(_folded(str(path))).parts[-1 - len(folders) : -1] == folders
        ]
        if len(matches) > 1:
            raise InputError(f"the label for {name} could mean {matches[0]} or {matches[1]}")
        return matches[0] if matches else None
