"""The one reader of labelled images, for training and evaluation."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ordfast.errors import InputError

from . import scale
from .dataset import SPLIT_NAMES, SPLITS, Dataset, Example, problem
from .folders import read_folders
from .splits import leaks, with_validation
from .table import read_table

__all__ = [
    "SPLITS",
    "SPLIT_NAMES",
    "Dataset",
    "Example",
    "problem",
    "read_labels",
    "with_validation",
]

PathName = str | os.PathLike[str]


def read_labels(
    data: PathName, labels: PathName | None = None, grades: Sequence[str] | None = None
) -> Dataset:
    """Read class folders, a label file, or a folder of images with a label file."""
    root = Path(data)
    for path in (root, labels):
        if path is not None and not os.path.exists(path):
            raise InputError(f"{os.fspath(path)} doesn't exist", "unreachable")
    if labels is not None:
        examples, problems = read_table(Path(labels), root)
    elif root.is_dir():
        examples, problems = read_folders(root)
    else:
        examples, problems = read_table(root, root.parent)

    names = scale.scale((example.grade for example in examples), grades)
    spelling = {grade: names[scale.key(grade)] for grade in {e.grade for e in examples}}
    examples = [replace(example, grade=spelling[example.grade]) for example in examples]
    # One order, however the rows were sorted, so that a seed means the same run.
    examples = sorted(set(examples), key=lambda e: (str(e.path), e.split or "", e.subject or ""))
    given = defaultdict(set)
    for example in examples:
        given[example.path].add(example.grade)
    torn = [path for path, found in given.items() if len(found) > 1]
    problems += problem("left out, since they have two grades", torn)
    examples = [example for example in examples if len(given[example.path]) == 1]
    return Dataset(tuple(names.values()), examples, problems + leaks(examples))
