"""Which grades a cascade's student is unsure of: those that a small shift in odds would change."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ..engine.prediction import Floats
from ..model.scale import rising_values
from ..model.spec import ModelSpec
from ..model.tree import Tree
from .rules import Positions, grade_by

MOST_TILT = 30.0  # It changes any grade, since no probability counts as less than the next.
_LEAST_PROBABILITY = 1e-12


class Doubt:
    """By the rule of `spec`, for a student that has the head and the tree of `student`."""

    def __init__(self, spec: ModelSpec, student: ModelSpec) -> None:
        assert spec.calibration is not None
        self._calibration, self._values = spec.calibration, rising_values(spec.grades)
        self._head, self._tree = student.head, Tree.of(len(student.grades), student.tree)

    def unsure(self, probabilities: Floats, tilt: float) -> NDArray[np.bool_]:
        """Whether the grade changes as the odds of each grade against the one below it go from
        exp(-tilt) to exp(tilt) times what they are."""
        logs = np.log(np.maximum(np.nan_to_num(probabilities.astype(float)), _LEAST_PROBABILITY))
        slope = tilt * np.arange(logs.shape[1])
        return self._grade(logs - slope) != self._grade(logs + slope)

    def _grade(self, logs: Floats) -> Positions:
        weights = np.exp(logs - logs.max(1, keepdims=True))
        probabilities = weights / weights.sum(1, keepdims=True)
        rule, unused = self._calibration.rule, np.empty(0, np.intp)
        if rule == "walk" and self._head == "ord2seq":
            return _walk(self._tree, probabilities)
        if rule == "walk":
            rule = "median" if self._head == "corn" else "likeliest"
        return grade_by(rule, probabilities, unused, self._values, self._calibration.cuts)


def _walk(tree: Tree, probabilities: Floats) -> Positions:
    """Each decision goes to the side with more probability. A node comes after its parent."""
    lowest = np.zeros(len(probabilities), np.intp)  # Of the grades that are still possible.
    end = np.full(len(probabilities), tree.grades)
    for node in (tree.nodes[index] for index in tree.splits):
        here = (lowest == node.first) & (end == node.end)
        left = probabilities[:, node.first : node.middle].sum(1)
        goes_left = left >= probabilities[:, node.middle : node.end].sum(1)
        end[here & goes_left] = node.middle
        lowest[here & ~goes_left] = node.middle
    return lowest
