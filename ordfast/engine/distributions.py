"""The log of each grade's probability (batch, n), from what a head gives, at any temperature."""

from __future__ import annotations

import numpy as np

from ..model.spec import Head, ModelSpec
from ..model.tree import Tree
from .prediction import Floats


def log_probabilities(margins: Floats, spec: ModelSpec, temperature: float) -> Floats:
    """`margins` are Ord2Seq's, or another head's logits."""
    if spec.decoder:
        return from_margins(margins, Tree(spec.tree), temperature)
    return from_logits(margins, spec.head, temperature)


def from_margins(margins: Floats, tree: Tree, temperature: float) -> Floats:
    """The sum of the branches' logs along each grade's path."""
    scaled = margins.astype(float) / temperature
    logs = np.zeros((len(margins), tree.grades))
    for split, index in enumerate(tree.splits):
        node, margin = tree.nodes[index], scaled[:, split, None]
        logs[:, node.first : node.middle] += log_sigmoid(margin)
        logs[:, node.middle : node.end] += log_sigmoid(-margin)
    return logs


def from_logits(logits: Floats, head: Head, temperature: float) -> Floats:
    scaled = logits.astype(float) / temperature
    if head != "corn":
        return scaled - np.logaddexp.reduce(scaled, 1, keepdims=True)
    logs = np.zeros((len(logits), logits.shape[1] + 1))
    logs[:, 1:] = log_sigmoid(scaled).cumsum(1)  # Reaching each grade,
    logs[:, :-1] += log_sigmoid(-scaled)  # and going no further.
    return logs


def log_sigmoid(values: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return -np.logaddexp(0, -values)
