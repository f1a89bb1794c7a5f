"""Scoring a model on labelled images, through the engine that grades."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ordfast.errors import InputError
from ordfast.grader import Grader
from ordfast.results import Record

from .labels import SPLIT_NAMES, Dataset, Example, PathName, problem, read_labels
from .metrics import score


def evaluate(
    grader: Grader,
    data: PathName,
    labels: PathName | None,
    split: str | None,
    warn: Callable[[str], None],
) -> tuple[dict[str, Any], list[Record]]:
    """The scores, and each image's row with its `label`. Unreadable images count as `errors`."""
    dataset = read_labels(data, labels, grader.grades)
    split, examples = _choose(dataset, split)
    rows = grader.predict((example.path for example in examples), on_error="record")
    pairs = list(zip(rows, examples, strict=True))
    unread = [f"{row.id} ({row.error})" for row in rows if row.error]
    for text in dataset.problems + problem("not scored, since they can't be read", unread):
        warn(f"Warning: {text}")
    graded = [(row, example) for row, example in pairs if not row.error]
    if not graded:
        raise InputError("none of the images can be read")
    scores = score(
        dataset.positions([example for _, example in graded]),
        [row.grade_index or 0 for row, _ in graded],
        [row.probabilities or () for row, _ in graded],
    )
    records = [row.to_dict() | {"label": example.grade} for row, example in pairs]
    return {"split": split, "errors": len(unread), **scores}, records


def _choose(dataset: Dataset, split: str | None) -> tuple[str, list[Example]]:
    if split is None:
        split = next((name for name in ("test", "val") if dataset.split(name)), "all")
    name = SPLIT_NAMES.get(split.lower(), split)
    examples = dataset.examples if name == "all" else dataset.split(name)
    if not examples:
        known = sorted({example.split for example in dataset.examples if example.split})
        raise InputError(f"there is no split {split}; choose from {', '.join([*known, 'all'])}")
    return name, examples
