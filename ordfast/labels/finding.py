"""The label files that a folder holds."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError
from ..sources import names
from .cells import SUFFIXES
from .dataset import SPLIT_NAMES
from .folders import split_in

_STEMS = ("labels", "metadata", "_classes", "annotations")
_SHARD = re.compile(r"-\d+(?:-of-\d+.*)?$")


def tables_in(folder: Path, suffixes: Sequence[str] = SUFFIXES) -> list[Path]:
    found = (path for suffix in suffixes for path in folder.glob(f"*{suffix}"))
    return sorted(path for path in found if not names.is_hidden(path.name))


def split_of(file: Path) -> str | None:
    return split_in(file.stem) or split_in(file.parent.name)


def family_of(file: Path) -> str:
    """The same for files whose names differ only in a split or a shard's number."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", _SHARD.sub("", file.stem))
    return "".join(word.lower() for word in words if word.lower() not in SPLIT_NAMES) + file.suffix


def files_for_splits(root: Path) -> list[Path]:
    """Such as `train.csv` and `val.csv`, if the folder has one such set."""
    families = defaultdict(list)
    for file in tables_in(root):
        if split_in(file.stem):
            families[family_of(file)].append(file)
    sets = [
        files
        for files in families.values()
        if len(splits := set(map(split_of, files))) > 1 and "train" in splits
    ]
    return _only(root, sets)


def files_by_name(root: Path) -> list[Path]:
    """A file with a usual name, in the folder or in each of its folders, or Parquet shards."""
    top = tables_in(root)
    folders = sorted(p for p in root.iterdir() if p.is_dir() and not names.is_hidden(p.name))
    for stem in _STEMS:
        if found := [file for file in top if file.stem.lower() == stem]:
            return _only(root, [[file] for file in found])
        inner = (folder / f"{stem}{suffix}" for folder in folders for suffix in SUFFIXES)
        if found := [file for file in inner if file.is_file()]:
            return found
    homes = [root, *(f for f in folders if f.name == "data" or split_in(f.name))]
    shards = [file for home in homes for file in tables_in(home) if file.suffix == ".parquet"]
    return [file for file in shards if split_of(file) or _SHARD.search(file.stem)]


def _only(root: Path, choices: Sequence[list[Path]]) -> list[Path]:
    if len(choices) > 1:
        listed = " or ".join(" and ".join(file.name for file in files) for files in choices)
        raise InputError(f"the labels in {root} could be {listed}: choose with --labels")
    return choices[0] if choices else []
