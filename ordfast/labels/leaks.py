"""Copies of an image, and whatever would be both learned from and scored on."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from typing import TypeVar

from ..errors import InputError
from ..images.files import open_file
from .dataset import Account, Dataset, Example, problem

Key = TypeVar("Key")
_CONFLICTS_SHOWN = 50


def fingerprint(example: Example) -> str:
    """Of the contents, so that a copy or a move doesn't hide an image."""
    if example.embedded:
        return hashlib.sha256(example.embedded.read()).hexdigest()
    try:
        with open_file(example.path) as stream:
            return hashlib.sha256(stream.read()).hexdigest()
    except (InputError, OSError):  # Reading the image will report it.
        return str(example.path)


def with_copies(examples: list[Example], account: Account) -> list[Example]:
    """Mark the images that are the same byte for byte, and link their subjects."""
    copies = {
        digest: found
        for size, candidates in _alike(examples, _size).items()
        if size
        for digest, found in _alike(candidates, fingerprint).items()
    }
    if not copies:
        return examples
    conflicts = [
        " = ".join(f"{example.path} ({example.grade})" for example in found)
        for found in copies.values()
        if len({example.grade for example in found}) > 1
    ]
    what = "copies of one image have conflicting grades, and all are kept"
    account.problems += problem(what, conflicts, _CONFLICTS_SHOWN)
    digests = {example.path: digest for digest, found in copies.items() for example in found}
    links = _links(copies.values())
    account.notes.append(
        f"{len(digests):,} files are copies of {len(copies):,} images; "
        "a drawn split keeps copies together"
    )
    return [replace(e, digest=digests.get(e.path), linked=links.get(e.group)) for e in examples]


def _links(copies: Iterable[list[Example]]) -> dict[str, str]:
    """One of them for each set of subjects that copies join, however indirectly."""
    neighbours: dict[str, list[str]] = defaultdict(list)
    for first, *others in copies:
        for other in others:
            neighbours[first.group].append(other.group)
            neighbours[other.group].append(first.group)
    links: dict[str, str] = {}
    for start in neighbours:
        waiting = [start]
        while waiting:
            if (group := waiting.pop()) not in links:
                links[group] = start
                waiting += neighbours[group]
    return links


def leaks(dataset: Dataset) -> list[str]:
    def in_two_splits(key: Callable[[Example], Hashable]) -> list[list[Example]]:
        alike = defaultdict(list)
        for example in dataset.examples:
            if key(example):
                alike[key(example)].append(example)
        return [found for found in alike.values() if len({e.split for e in found}) > 1]

    subjects = [found[0].group for found in in_two_splits(lambda e: e.group)]
    copies = [
        " = ".join(str(path) for path in {e.split: e.path for e in found}.values())
        for found in in_two_splits(lambda e: e.digest)
        if len({example.group for example in found}) > 1
    ]
    return problem("in two splits, which flatters the scores", subjects + copies)


def _size(example: Example) -> int:
    if example.embedded:
        return example.embedded.size
    return example.path.stat().st_size if example.path.is_file() else 0


def _alike(examples: Iterable[Example], key: Callable[[Example], Key]) -> dict[Key, list[Example]]:
    """By each value of `key` that several files share."""
    alike = defaultdict(list)
    for example in examples:
        alike[key(example)].append(example)
    return {value: found for value, found in alike.items() if len({e.path for e in found}) > 1}
