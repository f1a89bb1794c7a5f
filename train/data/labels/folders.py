"""Labels kept as folders: `GRADE/image`, or `SPLIT/GRADE/image`."""

from __future__ import annotations

import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from ordfast.errors import InputError
from ordfast.sources import names
from ordfast.sources.folders import walk

from .cells import images_inside
from .dataset import SPLIT_NAMES, Example, problem


def images_under(root: Path) -> list[Path]:
    """The files that grading this folder would give a row."""
    return [Path(path) for path, _ in walk(os.fspath(root), Counter())]


def unlabelled(data: Path) -> list[Example]:
    """The images of a folder, or those inside a Parquet file."""
    if data.is_dir():
        return [Example(path, "") for path in images_under(data)]
    inside = images_inside(data)
    return [Example(path, "", embedded=image) for path, image in inside.items()]


def split_in(name: str) -> str | None:
    """The split that a word of a name gives, as in `labels_val` or `trainImages`."""
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)}
    splits = {SPLIT_NAMES[word] for word in words & SPLIT_NAMES.keys()}
    return splits.pop() if len(splits) == 1 else None


def grade_folders(root: Path) -> set[str]:
    """The names of the folders of images that would be the grades."""

    def inside(folder: Path) -> list[Path]:
        return [p for p in folder.iterdir() if p.is_dir() and not names.is_hidden(p.name)]

    top = inside(root)
    splits = [folder for folder in top if folder.name.lower() in SPLIT_NAMES]
    found = [folder for split in splits for folder in inside(split)] if splits else top
    return {folder.name for folder in found if any(walk(os.fspath(folder), Counter()))}


def with_folder_splits(examples: list[Example], root: Path) -> list[Example]:
    """A table with no split column must not put the images of a `test/` folder into training."""
    depth = len(Path(os.path.normpath(root)).parts)
    splits = [SPLIT_NAMES.get("".join(e.path.parts[depth : depth + 1]).lower()) for e in examples]
    if examples[0].split or None in splits or len(set(splits)) < 2:
        return examples
    return [replace(e, split=split) for e, split in zip(examples, splits, strict=True)]


def read_folders(root: Path) -> tuple[list[Example], list[str]]:
    found = [(path, path.relative_to(root).parts[:-1]) for path in images_under(root)]
    has_splits = any(len(folders) > 1 and folders[0].lower() in SPLIT_NAMES for _, folders in found)
    examples, strays = [], []
    for path, folders in found:
        split = SPLIT_NAMES.get(folders[0].lower()) if has_splits and folders else None
        if len(folders) <= has_splits or (has_splits and not split):
            strays.append(path)
        else:
            grade = names.printable(folders[has_splits]).strip()
            examples.append(Example(path, grade, split, where=str(path)))
    if not examples:
        raise InputError(
            f"{root} has no images in a folder for each grade: make those, or give --labels"
        )
    return examples, problem("left out, since they are in no grade's folder", strays)
