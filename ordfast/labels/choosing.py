"""The images that a model is scored or calibrated on: by default, none that it learned from."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..errors import InputError
from ..model.folder import ModelFolder
from .dataset import SPLIT_NAMES, Dataset, Example, problem
from .leaks import fingerprint, leaks
from .met import known_splits, learned_many, sketches_of, unlisted
from .recorded import where_splits_are
from .splits import unit_of

Warn = Callable[[str], None]


def images_to_score(
    dataset: Dataset, split: str | None, models: Sequence[ModelFolder], warn: Warn
) -> tuple[str, Dataset, int]:
    """The split's name, its images, and how many were left out since a model had met them."""
    first, *others = (_History(dataset, model, warn) for model in models)
    name, examples = first.named(split) if split else first.for_scores()
    kept = examples
    for history in (first, *others):
        kept = history.without_trained(kept, split)
    if chose := sum(first.side(example) == "val" for example in kept):
        warn(
            f"{chose:,} of these images also chose the model's epoch or its calibration, which "
            "flatters the scores a little. `ordfast train --test-share` keeps others for testing"
        )
    has_splits = split or dataset.split("val") or dataset.split("test")
    left_out = len(examples if has_splits else dataset.examples) - len(kept)
    return name, replace(dataset, examples=kept), left_out


def images_to_calibrate(
    dataset: Dataset, split: str | None, model: ModelFolder, warn: Warn
) -> tuple[str, Dataset]:
    history = _History(dataset, model, warn)
    name, examples = history.named(split) if split else history.for_calibration()
    kept = history.without_trained(examples, split)
    if any(history.split_of(example) == "test" for example in kept):
        warn("calibrating on test images flatters any scores that are measured on them later")
    return name, replace(dataset, examples=kept)


class _History:
    """What a model did with each of the images: by its run folder, or else by its own record."""

    def __init__(self, dataset: Dataset, model: ModelFolder, warn: Warn) -> None:
        self._dataset, self._model, self._warn = dataset, model, warn
        self._fingerprint = functools.cache(fingerprint)
        self._list = where_splits_are(model)
        self._known = known_splits(dataset, model)
        self._has_list = "train" in self._known.values()
        self._given = {example.split for example in dataset.examples}
        self._copies = {example.digest for example in dataset.split("train")} - {None}
        for text in dataset.problems + leaks(dataset):
            warn(text)

    def side(self, example: Example) -> str | None:
        """None if the model never met it."""
        return self._known.get(self._fingerprint(example)) if self._known else None

    def split_of(self, example: Example) -> str | None:
        """A split that the data lacks is the one that the model drew."""
        if example.split in ("val", "test"):
            return example.split
        drawn = self.side(example)
        return drawn if drawn and drawn not in self._given else example.split

    def named(self, split: str) -> tuple[str, list[Example]]:
        name, examples = SPLIT_NAMES.get(split.lower(), split), self._dataset.examples
        if found := [e for e in examples if name in ("all", self.split_of(e))]:
            drawn = list(self._known.values()).count("val")
            if name == "val" and "val" not in self._given and len(found) < drawn:
                self._warn(
                    f"only {len(found):,} of the model's {drawn:,} validation images are here"
                )
            return name, found
        known = sorted(set(filter(None, map(self.split_of, examples))))
        message = f"there is no split {split}; choose from {', '.join([*known, 'all'])}"
        if name == "val" and not self._has_list:
            message += f". One that training drew is listed in {self._list}"
        raise InputError(message)

    def for_scores(self) -> tuple[str, list[Example]]:
        if "test" in self._given:
            return self.named("test")
        held_out = self._held_out()
        new = [example for example in held_out if self.split_of(example) not in ("val", "test")]
        for name in ("test", "val"):
            if found := [example for example in held_out if self.split_of(example) == name]:
                if name in self._given or not new:
                    return name, found
                return "held-out", new if name == "val" and len(new) >= len(found) else found + new
        return "all" if len(new) == len(self._dataset.examples) else "held-out", new

    def for_calibration(self) -> tuple[str, list[Example]]:
        if "val" in self._given and not self._has_list:  # It may have learned from the train split.
            return self.named("val")
        examples = [example for example in self._held_out() if self.split_of(example) != "test"]
        if all(self.split_of(example) == "val" for example in examples):
            return "val", examples
        return "all" if len(examples) == len(self._dataset.examples) else "held-out", examples

    def without_trained(self, examples: list[Example], split: str | None) -> list[Example]:
        """Unless the user named a `split` that holds them. Then there is only a warning."""
        name, kept = self._model.name, [e for e in examples if not self._trained(e)]
        in_sketch = bool(sketches_of(self._model)) and learned_many(
            self._model, set(map(self._fingerprint, kept))
        )
        if split and SPLIT_NAMES.get(split.lower(), split) in ("train", "all"):
            trained = [example.path for example in examples if self._trained(example)]
            what = f"{name} trained on these images, which flatters the scores"
            for text in (
                problem(what, trained) + [what.replace("these", "many of these")] * in_sketch
            ):
                self._warn(text)
            return examples
        if in_sketch:
            raise unlisted(self._model, "pass --split all")
        if not kept:
            raise InputError(
                f"these images trained {name}, or are held back for testing: give others, or "
                "name a --split"
            )
        was_trained = "recipe" in self._model.spec.training and not name.startswith("builtin:")
        is_known = self._has_list or sketches_of(self._model) or kept[0].split in ("val", "test")
        if was_trained and not is_known:
            self._warn(f"whether {name} trained on these images is unknown without {self._list}")
        return kept

    def _trained(self, example: Example) -> bool:
        if self._has_list:
            return self.side(example) == "train"
        return example.split != "train" and example.digest in self._copies

    def _held_out(self) -> list[Example]:
        """Where the data gives no split, a subject that trained the model is left out whole."""
        examples = self._dataset.examples
        learned = {unit_of(example) for example in examples if self.side(example) == "train"}
        return [e for e in examples if e.split in ("val", "test") or unit_of(e) not in learned]
