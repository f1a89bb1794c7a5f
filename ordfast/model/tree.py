"""The dichotomic tree: how an ordered scale is halved until one grade is left."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..errors import InputError

MAX_GRADES = 256
MAX_DEPTH = 8


@dataclass(frozen=True)
class Node:
    """The grades `first` to `end - 1`. Those below `middle` are on the left.

    A node of one grade makes no decision, and has `middle == end`.
    """

    depth: int
    first: int
    middle: int
    end: int

    @property
    def decides(self) -> bool:
        return self.middle < self.end


class Tree:
    """A binary tree over grade positions, given as nested pairs: `[[[0, 1], 2], [3, 4]]`.

    `nodes` is breadth-first over depths 0 to `depth - 1`; a node of one grade above the last
    depth has one child, itself. `splits` indexes the `grades - 1` nodes that make a decision.
    """

    def __init__(self, nested: Any) -> None:
        leaves = _leaves(nested, 0)
        if len(leaves) < 2 or leaves != list(range(len(leaves))):
            raise InputError(
                f"a tree must hold the positions 0 to n-1 in order, with n from 2, not {leaves}"
            )
        self.nested = _as_lists(nested)
        self.grades = len(leaves)
        self.depth = 0
        nodes = []
        level = [self.nested]
        while any(isinstance(branch, list) for branch in level):
            halves = [branch if isinstance(branch, list) else [branch] for branch in level]
            for children in halves:
                left, right = _leaves(children[0], 0), _leaves(children[-1], 0)
                nodes.append(Node(self.depth, left[0], left[-1] + 1, right[-1] + 1))
            level = [child for children in halves for child in children]
            self.depth += 1
        self.nodes = tuple(nodes)
        self.splits = tuple(index for index, node in enumerate(nodes) if node.decides)

    @classmethod
    def balanced(cls, grades: int) -> Tree:
        """The default tree, in which the left half gets the odd grade."""
        if not 2 <= grades <= MAX_GRADES:
            raise InputError(f"a scale has 2 to {MAX_GRADES} grades, not {grades}")
        return cls(_halve(0, grades))

    @classmethod
    def of(cls, grades: int, nested: Any = None) -> Tree:
        """The given tree, checked against the scale, or the default one."""
        if nested is None:
            return cls.balanced(grades)
        tree = nested if isinstance(nested, Tree) else cls(nested)
        if tree.grades != grades:
            raise InputError(f"the tree has {tree.grades} grades, but the scale has {grades}")
        return tree

    def path(self, grade: int) -> list[int]:
        """The node that holds `grade` at each depth."""
        return [index for index, node in enumerate(self.nodes) if node.first <= grade < node.end]


def _halve(first: int, end: int) -> Any:
    middle = (first + end + 1) // 2
    return first if end - first == 1 else [_halve(first, middle), _halve(middle, end)]


def _leaves(branch: Any, depth: int) -> list[int]:
    if type(branch) is int:
        return [branch]
    if not isinstance(branch, list | tuple) or len(branch) != 2:
        raise InputError("each branch of a tree must be a grade's position or a pair of branches")
    if depth == MAX_DEPTH:
        raise InputError(f"a tree can be at most {MAX_DEPTH} levels deep")
    return _leaves(branch[0], depth + 1) + _leaves(branch[1], depth + 1)


def _as_lists(branch: Any) -> Any:
    return branch if isinstance(branch, int) else [_as_lists(child) for child in branch]
