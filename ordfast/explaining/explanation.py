"""An image's grade as steps down the tree, each with its heat map."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..engine.prediction import Floats
from ..images import Pixels
from ..model.spec import ModelSpec
from ..model.tree import Node, Tree
from ..rows.row import Row
from .occlusion import Heat, spread


@dataclass(frozen=True, eq=False)
class Step:
    """A choice between two groups of grades, given that the grade is in one of them."""

    lower: tuple[str, ...]
    higher: tuple[str, ...]
    probabilities: tuple[float, float]  # Of `lower` and of `higher`. They sum to 1.
    chosen: tuple[str, ...]  # The group that holds the image's grade.
    heat: Heat = field(repr=False)  # How far covering each pixel moves those probabilities.


@dataclass(frozen=True, eq=False)
class Explanation:
    """`heat` is how far covering each pixel moves the probabilities along the scale, in grades.

    Another head than Ord2Seq decides at once, and has no `steps`.
    """

    row: Row
    steps: tuple[Step, ...]
    heat: Heat = field(repr=False)
    pixels: Pixels = field(repr=False)  # What the model saw.


def explanation_of(spec: ModelSpec, row: Row, pixels: Pixels, logs: Floats) -> Explanation:
    """`logs` (1 + covers, n) are the log probabilities of the picture, then of each covered one."""
    assert row.grade_index is not None
    shares = np.exp(logs)
    at_most, above = shares.cumsum(1)[:, :-1], shares[:, ::-1].cumsum(1)[:, -2::-1]
    moved = _changes(at_most, above).sum(1)  # The earth mover's distance.
    steps = []
    if spec.decoder:
        tree = Tree(spec.tree)
        nodes = (tree.nodes[index] for index in tree.path(row.grade_index))
        steps = [_step(node, row, pixels.shape[:2], logs) for node in nodes if node.decides]
    return Explanation(row, tuple(steps), spread(moved, pixels.shape[:2]), pixels)


def _step(node: Node, row: Row, sides: tuple[int, ...], logs: Floats) -> Step:
    lower, higher = row.grades[node.first : node.middle], row.grades[node.middle : node.end]
    of_lower = np.logaddexp.reduce(logs[:, node.first : node.middle], 1)
    of_both = np.logaddexp.reduce(logs[:, node.first : node.end], 1)
    of_higher = np.logaddexp.reduce(logs[:, node.middle : node.end], 1)
    shares = np.exp(of_lower - of_both)
    probabilities = float(shares[0]), 1 - float(shares[0])
    heat = spread(_changes(shares, np.exp(of_higher - of_both)), sides)
    return Step(lower, higher, probabilities, lower if row.grade in lower else higher, heat)


def _changes(shares: Floats, rests: Floats) -> Floats:
    """From the first row. `rests` are 1 - `shares`: near 1, a sure model's changes round away."""
    smaller = np.where(shares[0] < 0.5, shares, rests)
    return np.abs(smaller[1:] - smaller[0])


def named(grades: Sequence[str]) -> str:
    """A group of neighbouring grades, in words."""
    if len(grades) == 1:
        return f"grade {grades[0]}"
    return f"grades {grades[0]} {'and' if len(grades) == 2 else 'to'} {grades[-1]}"
