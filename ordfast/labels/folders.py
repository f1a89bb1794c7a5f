"""Labels kept as folders: `GRADE/image`, or `SPLIT/GRADE/image`."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ..sources import names
from ..sources.folders import walk
from .cells import images_inside
from .dataset import EVAL, SPLIT_NAMES, Example, UnlabelledError, problem


def images_under(root: Path, skipped: Counter[str] | None = None) -> list[Path]:
    """The files that grading this folder would give a row."""
    found = walk(os.fspath(root), Counter() if skipped is None else skipped)
    return [Path(path) for path, _ in found]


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
    splits = splits - {EVAL} or splits
    return splits.pop() if len(splits) == 1 else None


def split_folders(folders: Iterable[str]) -> dict[str, str]:
    """The names that are splits: the exact ones, or else such as `train_set` and `val2019`."""
    folders = set(folders)
    exact = {name: split for name in folders if (split := SPLIT_NAMES.get(name.lower()))}
    if exact:
        return exact
    loose = {name: split for name in folders if (split := split_in(name))}
    return loose if "train" in loose.values() and len(set(loose.values())) > 1 else {}


def are_grades(folders: Sequence[str | None], examples: Sequence[Example]) -> bool:
    """True if nearly all of a folder's images have one label, and it is another in each folder."""
    labels: dict[str, Counter[str]] = defaultdict(Counter)
    for folder, example in zip(folders, examples, strict=True):
        if folder:
            labels[folder][example.grade] += 1
    usual = dict(counts.most_common(1)[0] for counts in labels.values())
    total = sum(counts.total() for counts in labels.values())
    return len(usual) == len(labels) and sum(usual.values()) >= 0.7 * total


def grade_folders(root: Path) -> set[str]:
    """The names of the folders of images that would be the grades."""

    def inside(folder: Path) -> list[Path]:
        return [p for p in folder.iterdir() if p.is_dir() and not names.is_hidden(p.name)]

    top = inside(root)
    splits = [root / name for name in split_folders(folder.name for folder in top)]
    found = [folder for split in splits for folder in inside(split)] if splits else top
    return {folder.name for folder in found if any(walk(os.fspath(folder), Counter()))}


def with_folder_splits(examples: list[Example], root: Path) -> list[Example]:
    """A table with no split column must not put the images of a `test/` folder into training."""
    depth = len(Path(os.path.normpath(root)).parts)
    tops = ["".join(example.path.parts[depth : depth + 1]) for example in examples]
    known = split_folders(tops)
    splits = [known.get(top) for top in tops]
    if examples[0].split or None in splits or len(set(splits)) < 2:
        return examples
    return [replace(e, split=split) for e, split in zip(examples, splits, strict=True)]


def read_folders(root: Path, skipped: Counter[str]) -> tuple[list[Example], list[str]]:
    found = [(path, path.relative_to(root).parts[:-1]) for path in images_under(root, skipped)]
    splits = split_folders(folders[0] for _, folders in found if len(folders) > 1)
    has_splits = bool(splits)
    examples, strays = [], []
    for path, folders in found:
        split = splits.get(folders[0]) if folders else None
        if len(folders) <= has_splits or (has_splits and not split):
            strays.append(path)
        else:
            grade = names.printable(folders[has_splits]).strip()
            examples.append(Example(path, grade, split, where=str(path)))
    if not examples:
        raise UnlabelledError(
            f"{root} has no images in a folder for each grade: make those, or give --labels"
        )
    return examples, problem("left out, since they are in no grade's folder", strays)
