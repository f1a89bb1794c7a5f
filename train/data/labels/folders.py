"""Labels kept as folders: `GRADE/image`, or `SPLIT/GRADE/image`."""

from __future__ import annotations

import os
from collections import Counter
from pathlib import Path

from ordfast.errors import InputError
from ordfast.sources import names
from ordfast.sources.folders import walk

from .dataset import SPLIT_NAMES, Example, problem


def images_under(root: Path) -> list[Path]:
    """The files that grading this folder would give a row."""
    return [Path(path) for path, _ in walk(os.fspath(root), Counter())]


def read_folders(root: Path) -> tuple[list[Example], list[str]]:
    found = [(path, path.relative_to(root).parts[:-1]) for path in images_under(root)]
    has_splits = any(len(folders) > 1 and folders[0].lower() in SPLIT_NAMES for _, folders in found)
    examples, strays = [], []
    for path, folders in found:
        split = SPLIT_NAMES.get(folders[0].lower()) if has_splits and folders else None
        if len(folders) <= has_splits or (has_splits and not split):
            strays.append(path)
        else:
            examples.append(Example(path, names.printable(folders[has_splits]).strip(), split))
    if not examples:
        raise InputError(
            f"{root} has no images in a folder for each grade: make those, or give --labels"
        )
    return examples, problem("left out, since they are in no grade's folder", strays)
