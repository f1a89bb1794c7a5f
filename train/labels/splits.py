"""A validation split that is seeded, stratified and keeps each subject on one side."""

from __future__ import annotations

import random
from collections import defaultdict
from dataclasses import replace

from ordfast.errors import InputError

from .dataset import Dataset, Example, problem


def with_validation(dataset: Dataset, share: float, seed: int) -> Dataset:
    """Given splits are kept. If none is for validation, it is taken from the training images."""
    examples = [replace(example, split=example.split or "train") for example in dataset.examples]
    dataset = replace(dataset, examples=examples)
    if not dataset.split("val"):
        held_out = _hold_out(dataset, share, seed)
        dataset.examples = [
            replace(e, split="val") if e.split == "train" and e.group in held_out else e
            for e in examples
        ]
    if not dataset.split("train") or not dataset.split("val"):
        raise InputError("there are too few images to both train and validate")
    return dataset


def leaks(examples: list[Example]) -> list[str]:
    splits = defaultdict(set)
    for example in examples:
        splits[example.group].add(example.split)
    shared = [group for group, found in splits.items() if len(found) > 1]
    return problem("in two splits, which flatters the scores", shared)


def _hold_out(dataset: Dataset, share: float, seed: int) -> set[str]:
    training = dataset.split("train")
    highest: dict[str, int] = {}
    for example, position in zip(training, dataset.positions(training), strict=True):
        highest[example.group] = max(position, highest.get(example.group, 0))
    strata = defaultdict(list)
    for group, position in sorted(highest.items()):
        strata[position].append(group)
    generator, held_out = random.Random(seed), set()
    for _, groups in sorted(strata.items()):
        count = min(max(1, round(share * len(groups))), len(groups) - 1)
        held_out.update(generator.sample(groups, count))
    return held_out
