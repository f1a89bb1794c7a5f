"""Several columns of labels for the same images, each on a scale of its own."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from .dataset import Dataset


@dataclass
class Scales(Dataset):
    """Its examples are all that have any label, and their grades are on the first scale.

    Those only stratify the splits, so an image that lacks one is given the lowest.
    """

    parts: Mapping[str, Dataset] = field(default_factory=dict)

    @classmethod
    def of(cls, parts: Mapping[str, Dataset]) -> Scales:
        first, *others = parts.values()
        examples = {e.path: replace(e, grade=first.grades[0]) for p in others for e in p.examples}
        examples |= {example.path: example for example in first.examples}
        problems = [f"{name}: {text}" for name, part in parts.items() for text in part.problems]
        notes = list(dict.fromkeys(note for part in parts.values() for note in part.notes))
        ordered = sorted(examples.values(), key=lambda example: str(example.path))
        return cls(first.grades, ordered, problems, notes, parts=parts)

    def fingerprint(self, *, test: bool = False) -> str:
        each = [(name, part.fingerprint(test=test)) for name, part in parts_of(self).items()]
        return hashlib.sha256(repr(each).encode()).hexdigest()


def parts_of(dataset: Dataset) -> dict[str, Dataset]:
    """Each scale's examples, in the whole's splits. An ordinary dataset is one unnamed part."""
    if not isinstance(dataset, Scales):
        return {"": dataset}
    splits = {example.path: example.split for example in dataset.examples}
    return {
        name: replace(
            part,
            examples=[replace(e, split=splits[e.path]) for e in part.examples if e.path in splits],
        )
        for name, part in dataset.parts.items()
    }


def positions_on_each(dataset: Dataset) -> list[list[int]]:
    """For each scale, every example's position, or -1 where it has no label."""
    if not isinstance(dataset, Scales):
        return [dataset.positions(dataset.examples)]
    found = []
    for part in dataset.parts.values():
        known = dict(
            zip((e.path for e in part.examples), part.positions(part.examples), strict=True)
        )
        found.append([known.get(example.path, -1) for example in dataset.examples])
    return found
