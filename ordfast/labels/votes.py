"""One grade for an image that has several."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from .dataset import Account, Example, problem


def _median(votes: Sequence[int]) -> int:
    return math.floor(statistics.median(votes) + 0.5)  # A half goes up.


VOTES: dict[str, Callable[[Sequence[int]], int]] = {
    "median": _median,
    "lowest": min,
    "highest": max,
}


def are_votes(examples: Sequence[Example]) -> bool:
    """A few images with two rows are mistakes. Most images with several are a design."""
    return len(examples) >= 2 * len({example.path for example in examples})


def one_grade_each(
    examples: Sequence[Example], grades: Sequence[str], votes: str | None, account: Account
) -> list[Example]:
    """Without `votes`, an image whose rows disagree is left out."""
    position = {grade: index for index, grade in enumerate(grades)}
    given: dict[Path, list[int]] = defaultdict(list)
    for example in examples:
        given[example.path].append(position[example.grade])
    torn = [path for path, positions in given.items() if len(set(positions)) > 1]
    if votes is None:
        what = "left out, since they have two grades and --votes doesn't say which to take"
        account.problems += problem(what, torn)
        settled = {path: grades[found[0]] for path, found in given.items() if len(set(found)) == 1}
    else:
        if torn:
            account.notes.append(f"{len(torn):,} images whose votes differ get the {votes} one")
        settled = {path: grades[VOTES[votes](found)] for path, found in given.items()}
    graded = [replace(e, grade=settled[e.path]) for e in examples if e.path in settled]
    # The rows of one image's votes may differ in other cells too.
    return list({(e.path, e.split) if votes else e: e for e in graded}.values())
