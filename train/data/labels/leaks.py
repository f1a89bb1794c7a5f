"""Finding the images and subjects that would be both learned from and scored on."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path

from ordfast import atomic
from ordfast.errors import InputError
from ordfast.images.files import open_file

from .dataset import Dataset, Example, problem

SPLITS_FILE = "splits.jsonl"


def run_folder(model: Path) -> Path:
    return model.with_name(f"{model.name}.run")


def fingerprint(path: Path) -> str:
    """Of the contents, so that a copy or a move doesn't hide an image."""
    try:
        with open_file(path) as stream:
            return hashlib.sha256(stream.read()).hexdigest()
    except (InputError, OSError):  # Reading the image will report it.
        return str(path)


def leaks(dataset: Dataset) -> list[str]:
    subjects = [found[0].group for found in _across_splits(dataset.examples, lambda e: e.group)]
    same_size = _across_splits(dataset.examples, _size)
    copies = [
        " = ".join(str(path) for path in {e.split: e.path for e in found}.values())
        for candidates in same_size
        for found in _across_splits(candidates, lambda e: fingerprint(e.path))
        if len({example.group for example in found}) > 1
    ]
    return problem("in two splits, which flatters the scores", subjects + copies)


def _size(example: Example) -> int:
    return example.path.stat().st_size if example.path.is_file() else 0


def _across_splits(
    examples: Iterable[Example], key: Callable[[Example], Hashable]
) -> list[list[Example]]:
    alike = defaultdict(list)
    for example in examples:
        alike[key(example)].append(example)
    return [found for found in alike.values() if len({example.split for example in found}) > 1]


def write_splits(dataset: Dataset, run: Path) -> None:
    with atomic.writing(run / SPLITS_FILE) as file:
        for e in dataset.examples:
            row = {"image": str(e.path), "label": e.grade, "split": e.split}
            file.write(json.dumps(row | {"sha256": fingerprint(e.path)}).encode() + b"\n")


def read_splits(model: Path) -> dict[str, str]:
    """Each fingerprint's split when `model` trained, if its run folder is still beside it."""
    try:
        with (run_folder(model) / SPLITS_FILE).open(encoding="utf-8") as file:
            rows = sorted(map(json.loads, file), key=lambda row: row["split"] == "train")
            return {row["sha256"]: row["split"] for row in rows}
    except (OSError, ValueError, KeyError, TypeError):
        return {}
