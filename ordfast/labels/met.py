"""Which images a model has met, and the splits of another model that is made from it."""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from ..errors import InputError
from ..model.folder import ModelFolder, remote_model
from .dataset import Dataset, problem
from .leaks import fingerprint
from .recorded import read_splits, run_folder
from .sketch import overlaps
from .splits import hold_out, unit_of, with_test, with_validation


def known_splits(dataset: Dataset, model: ModelFolder, *, own: bool = True) -> dict[str, str]:
    """As `read_splits`. Without its run folder they are drawn again, if the data is the same."""
    known = read_splits(model.path.resolve(), own=own)
    if "train" in known.values():
        return known
    with suppress(ValueError, KeyError, TypeError, InputError):
        training = model.spec.training
        recipe = training["recipe"]
        drawn = dataset
        if not dataset.split("test"):
            drawn = with_test(dataset, recipe.get("test_share", 0), recipe["seed"])
        drawn = with_validation(drawn, recipe["validation_share"], recipe["seed"])
        if drawn.fingerprint() == training["labels"]["fingerprint"]:
            examples = sorted(drawn.examples, key=lambda example: example.split == "train")
            known |= {fingerprint(example): example.split or "train" for example in examples}
    return known


def sketches_of(model: ModelFolder) -> list[str]:
    """Of the images that trained it, and the models that it came from."""
    stored = (member.spec.training.get("sketches") for member in model.members)
    texts = (text for own in stored if isinstance(own, list) for text in own)
    return [text for text in texts if re.fullmatch(r"(?:[0-9a-f]{2}){1,256}", str(text))]


def learned_many(model: ModelFolder, fingerprints: Collection[str]) -> bool:
    return any(overlaps(sketch, fingerprints) for sketch in sketches_of(model))


def unlisted(model: ModelFolder, other_way: str) -> InputError:
    if remote_model(model.name):
        return InputError(
            f"{model.name} trained on many of these images, and only its run folder says on which. "
            f"Use a local copy that has that beside it, or give other images, or {other_way}"
        )
    return InputError(
        f"{model.name}, or a model that it came from, trained on many of these images, and no list "
        f"in {run_folder(model.path.resolve())} says on which. Put that folder back as training "
        f"left it, or give images that didn't train it, or {other_way}"
    )


def with_kept_tests(
    dataset: Dataset, model: ModelFolder, share: float = 0, seed: int = 0
) -> Dataset:
    """With the subjects that `model` kept for testing, or else `share` of those it never met."""
    if dataset.split("test"):
        return with_test(dataset, share, seed)
    known = known_splits(dataset, model)
    sides = [(unit_of(e), known.get(fingerprint(e)) if known else None) for e in dataset.examples]
    tested = {unit for unit, side in sides if side == "test"}
    if share and not tested:
        met = {unit for unit, side in sides if side}
        new = replace(dataset, examples=[e for e in dataset.examples if unit_of(e) not in met])
        tested = set(map(unit_of, with_test(new, share, seed).split("test")))
        if not tested:
            raise InputError(f"--test-share needs subjects that {model.name} has never met")
    examples = [
        replace(e, split="test") if e.split != "val" and unit_of(e) in tested else e
        for e in dataset.examples
    ]
    return replace(dataset, examples=examples)


def with_kept_sides(dataset: Dataset, model: ModelFolder, share: float, seed: int) -> Dataset:
    """Subjects that `model` has met stay on their side, and `share` of the others validate.

    Validating on images that it trained on would give ranges that are too narrow.
    """
    known = known_splits(dataset, model)
    if not (known or sketches_of(model)):
        return dataset
    keys = [(e, fingerprint(e)) for e in dataset.examples if e.split != "test"]
    doubtful = {key for e, key in keys if key not in known and e.split == "val"}
    if not dataset.split("val"):
        doubtful = {key for _, key in keys if key not in known}
    if learned_many(model, doubtful):
        raise unlisted(model, "give a validation split of such images")
    met = [(example, known.get(key)) for example, key in keys]
    if not any(split for _, split in met):
        return dataset
    if dataset.split("val"):
        seen = [e.path for e, split in met if e.split == "val" and split == "train"]
        said = problem(f"{model.name} trained on these validation images", seen)
        return replace(dataset, problems=list(dict.fromkeys(dataset.problems + said)))
    met.sort(key=lambda pair: pair[1] == "train")
    sides = {unit_of(example): split for example, split in met if split}
    new = [example for example, _ in met if unit_of(example) not in sides]
    drawn = hold_out(replace(dataset, examples=new), {"val": share}, seed)
    sides |= {unit_of(example): example.split or "train" for example in drawn.examples}
    if not {"train", "val"} <= set(sides.values()):
        seen = [example.path for example, split in met if split == "train"]
        said = problem(f"{model.name} trained on these images, which flatters validation", seen)
        return replace(dataset, problems=dataset.problems + said)
    examples = [
        e if e.split == "test" else replace(e, split=sides[unit_of(e)]) for e in dataset.examples
    ]
    return replace(dataset, examples=examples)
