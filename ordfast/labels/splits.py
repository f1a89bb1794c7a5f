"""Splits that are seeded, stratified and keep each subject, and each set of copies, on one side."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from ..errors import InputError
from .dataset import EVAL, Account, Dataset, Example


def with_eval_settled(examples: list[Example], account: Account) -> list[Example]:
    """A split called `eval` is for validation, unless another one is."""
    splits = {example.split for example in examples}
    if EVAL not in splits:
        return examples
    meant = "test" if "val" in splits else "val"
    account.notes.append(f"The split called eval is taken as {meant}")
    return [replace(e, split=meant) if e.split == EVAL else e for e in examples]


def with_test(dataset: Dataset, share: float, seed: int) -> Dataset:
    """With that share of the training subjects kept for testing."""
    if not share:
        return dataset
    if dataset.split("test"):
        raise InputError("these images have a test split already: leave out --test-share")
    return hold_out(dataset, {"test": share}, seed)


def with_validation(dataset: Dataset, share: float, seed: int) -> Dataset:
    """Given splits are kept. If none is for validation, it is taken from the training images."""
    dataset = replace(
        dataset, examples=[replace(e, split=e.split or "train") for e in dataset.examples]
    )
    if not dataset.split("val"):
        dataset = hold_out(dataset, {"val": share}, seed)
    if not dataset.split("train") and dataset.split("val"):
        raise InputError("no image is in the train split: they are all marked val or test")
    if not dataset.split("train") or not dataset.split("val"):
        subjects = len(
            {unit_of(example) for example in dataset.examples if example.split != "test"}
        )
        if len(dataset.grades) > max(10, len(dataset.examples) / 2):
            raise InputError("most grades have only one image: if they are scores, pass --bins")
        raise InputError(
            f"there are too few images to both train and validate ({subjects:,} subjects; "
            "--subjects none makes each image its own)"
        )
    return dataset


def without_splits(dataset: Dataset) -> Dataset:
    return replace(dataset, examples=[replace(e, split=None) for e in dataset.examples])


def hold_out(dataset: Dataset, shares: Mapping[str, float], seed: int) -> Dataset:
    """Move those shares of the training subjects to other splits. Each grade keeps one."""
    moved: dict[str, str] = {}
    for groups in _strata(dataset, seed):
        total = len(groups)
        for split, share in shares.items():
            for _ in range(min(max(1, round(share * total)), len(groups) - 1)):
                moved[groups.pop()] = split
    examples = [
        replace(e, split=moved.get(unit_of(e), "train")) if e.split in (None, "train") else e
        for e in dataset.examples
    ]
    return replace(dataset, examples=examples)


def folds(dataset: Dataset, count: int, seed: int) -> list[Dataset]:
    """Each subject is tested once. Folds that came with the data are used if they are as many."""
    dataset = without_splits(dataset)
    dealt = [example.fold for example in dataset.examples]
    if set(dealt) != set(range(count)):
        groups = [group for stratum in _strata(dataset, seed) for group in stratum]
        if len(groups) < count:
            raise InputError(f"{count} folds need {count} subjects, and there are {len(groups)}")
        fold_of = {group: place % count for place, group in enumerate(groups)}
        dealt = [fold_of[unit_of(example)] for example in dataset.examples]
    pairs = list(zip(dataset.examples, dealt, strict=True))
    return [
        replace(
            dataset, examples=[replace(e, split="test" if k == fold else "train") for e, k in pairs]
        )
        for fold in range(count)
    ]


def unit_of(example: Example) -> str:
    """What must stay on one side of a split."""
    return example.linked or example.group


def _strata(dataset: Dataset, seed: int) -> list[list[str]]:
    """The training subjects, shuffled, under the rarest grade that each has."""
    training = [example for example in dataset.examples if example.split in (None, "train")]
    by_grade: dict[int, dict[str, None]] = defaultdict(dict)  # Ordered sets.
    for example, position in zip(training, dataset.positions(training), strict=True):
        by_grade[position][unit_of(example)] = None
    generator, strata = random.Random(seed), []
    placed: set[str] = set()
    for position in sorted(by_grade, key=lambda position: (len(by_grade[position]), position)):
        groups = [group for group in by_grade[position] if group not in placed]
        placed.update(groups)
        strata.append(generator.sample(groups, len(groups)))
    return strata
