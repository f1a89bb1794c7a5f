"""The one reader of labelled images, for training and evaluation."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ordfast.errors import InputError

from . import layouts, scale
from .dataset import SPLIT_NAMES, SPLITS, Dataset, Example, problem
from .folders import read_folders
from .matching import match
from .table import read_table

__all__ = ["SPLITS", "SPLIT_NAMES", "Dataset", "Example", "problem", "read_labels"]

PathName = str | os.PathLike[str]


def read_labels(
    data: PathName,
    labels: PathName | None = None,
    grades: Sequence[object] | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    votes: str = "median",
) -> Dataset:
    """Read class folders, a label file, or a folder of images with a label file.

    `columns` names a table's `image`, `label`, `split` or `subject` column. `votes` is how the
    aesthetics set's votes make a grade: their `median`, or the `lowest`.
    """
    for path in (data, labels):
        if path is not None and not os.path.exists(path):
            raise InputError(f"{os.fspath(path)} doesn't exist", "unreachable")
    if votes not in ("median", "lowest"):
        raise InputError(f"votes is median or lowest, not {votes}")
    root, file = Path(data), Path(data if labels is None else labels)
    found = layouts.find_label_file(file) if file.is_dir() else file
    if found:
        rows = layouts.read_layout(found, votes) or read_table(found, columns or {})
        examples, problems = match(rows, found, root if root.is_dir() else root.parent)
    elif labels is not None or columns:
        raise InputError(f"{file} holds no label file that ordfast knows: name it with --labels")
    else:
        examples, problems = read_folders(layouts.class_folders(root))

    listed = None if grades is None else [str(grade) for grade in grades]
    names = scale.scale((example.grade for example in examples), listed)
    spelling = {grade: names[scale.key(grade)] for grade in {e.grade for e in examples}}
    examples = [replace(example, grade=spelling[example.grade]) for example in examples]
    # One order, however the rows were sorted, so that a seed means the same run.
    examples = sorted(dict.fromkeys(examples), key=lambda e: (str(e.path), e.split or ""))
    given = defaultdict(set)
    for example in examples:
        given[example.path].add(example.grade)
    torn = [path for path, found_grades in given.items() if len(found_grades) > 1]
    problems += problem("left out, since they have two grades", torn)
    examples = [example for example in examples if len(given[example.path]) == 1]
    return Dataset(tuple(names.values()), examples, problems, found)
