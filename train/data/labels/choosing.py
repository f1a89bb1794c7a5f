"""The images that a model is scored or calibrated on."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ordfast.errors import InputError

from .dataset import SPLIT_NAMES, SPLITS_FILE, Dataset, problem
from .leaks import fingerprint, leaks
from .recorded import read_splits, run_folder
from .splits import with_validation


def choose_examples(
    dataset: Dataset, split: str | None, model: Path, warn: Callable[[str], None]
) -> tuple[str, Dataset]:
    """The images of one split. A split that the data lacks is the one that `model` drew."""
    for text in dataset.problems + leaks(dataset):
        warn(text)
    trained = read_splits(model) or _drawn_again(dataset, model)
    if split is None:
        split = next((name for name in ("test", "val") if dataset.split(name)), "all")
    name = SPLIT_NAMES.get(split.lower(), split)
    if name != "all" and trained and not dataset.split("val"):
        examples = [
            replace(e, split=trained.get(fingerprint(e), e.split)) if e.split != "test" else e
            for e in dataset.examples
        ]
        dataset = replace(dataset, examples=examples)
        found, drawn = len(dataset.split("val")), list(trained.values()).count("val")
        if name == "val" and 0 < found < drawn:
            warn(f"only {found:,} of the model's {drawn:,} validation images are in this data")
    examples = dataset.examples if name == "all" else dataset.split(name)
    if not examples:
        known = sorted({example.split for example in dataset.examples if example.split})
        message = f"there is no split {split}; choose from {', '.join([*known, 'all'])}"
        if name == "val" and not trained:
            message += f". One that training drew is listed in {run_folder(model) / SPLITS_FILE}"
        raise InputError(message)
    seen = [e.path for e in examples if trained and trained.get(fingerprint(e)) == "train"]
    for text in problem("the model trained on these images, which flatters the scores", seen):
        warn(text)
    return name, replace(dataset, examples=examples)


def _drawn_again(dataset: Dataset, model: Path) -> dict[str, str]:
    """For a model that has left its run folder: its splits, if this is the data that it had."""
    with suppress(OSError, ValueError, KeyError, TypeError, InputError):
        training = json.loads((model / "model.json").read_bytes())["training"]
        recipe = training["recipe"]
        drawn = with_validation(dataset, recipe["validation_share"], recipe["seed"])
        if drawn.fingerprint() == training["labels"]["fingerprint"]:
            examples = sorted(drawn.examples, key=lambda example: example.split == "train")
            return {fingerprint(example): example.split or "train" for example in examples}
    return {}
