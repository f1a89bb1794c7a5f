"""What an engine gives for a batch. Only `ordfast.rows` turns it into grades."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Memory = NDArray[np.float32]  # (batch, tokens, width)
Member = Literal["student", "teacher"]


class Wanted(NamedTuple):
    """What a prediction must hold. Only images that want the same can share a batch."""

    greedy: bool = False  # The walk alone, and not every grade's probability.
    pooled: bool = False
    member: Member | None = None  # Of a cascade, to answer alone.


@dataclass(frozen=True, slots=True)
class Prediction:
    """For n grades and a tree of depth d. Each array has an entry for each image."""

    walk: NDArray[np.intp]  # The grade that the head's own decisions lead to; -1 after a NaN.
    confidence: Floats  # That grade's probability.
    probabilities: Floats | None  # (batch, n), unless greedy.
    logits: Floats  # (batch, d, n) along the path, or another head's (batch, k).
    path: NDArray[np.intp] | None = None  # (batch, d) positions in `Tree.splits`, then -1.
    margins: Floats | None = None  # (batch, n - 1) log(P_left / P_right); NaN where not computed.
    pooled: Floats | None = None  # (batch, width) the memory's mean over tokens, if wanted.
    passed_on: NDArray[np.bool_] | None = None  # By a cascade, to its teacher.

    @property
    def decisions(self) -> Floats:
        """What the probabilities follow from, at any temperature: margins, or else logits."""
        return self.logits if self.margins is None else self.margins

    @property
    def count_passed_on(self) -> int:
        return 0 if self.passed_on is None else int(self.passed_on.sum())

    def __len__(self) -> int:
        return len(self.walk)

    def __getitem__(self, images: slice) -> Prediction:
        return Prediction(
            self.walk[images],
            self.confidence[images],
            None if self.probabilities is None else self.probabilities[images],
            self.logits[images],
            None if self.path is None else self.path[images],
            None if self.margins is None else self.margins[images],
            None if self.pooled is None else self.pooled[images],
            None if self.passed_on is None else self.passed_on[images],
        )
