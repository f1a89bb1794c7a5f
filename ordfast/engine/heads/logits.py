"""Grades from the logits of another head than Ord2Seq: the twin of nn/baselines.py."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ...model.spec import ModelSpec


class LogitDecisions:
    """For logits (batch, k), what `TreeDecisions` is for a decoder's records."""

    def __init__(self, logits: NDArray[np.float32], spec: ModelSpec, greedy: bool) -> None:
        self.greedy, self.logits = greedy, logits
        finite = np.asarray(np.isfinite(logits).all(1))
        values = np.where(finite[:, None], logits, 0).astype(float)
        scaled = values / spec.temperature
        if spec.head == "corn":
            grade = (np.exp(_log_sigmoid(values).cumsum(1)) > 0.5).sum(1)
            reached = np.pad(_log_sigmoid(scaled).cumsum(1), ((0, 0), (1, 0)))
            logs = reached + np.pad(_log_sigmoid(-scaled), ((0, 0), (0, 1)))
        else:
            grade = values.argmax(1)
            logs = scaled - np.logaddexp.reduce(scaled, 1, keepdims=True)
        self.probabilities = np.exp(logs)
        self.confidence = self.probabilities[np.arange(len(grade)), grade]
        self.grade = np.where(finite, grade, -1)

    def __len__(self) -> int:
        return len(self.grade)


def _log_sigmoid(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return -np.logaddexp(0, -values)
