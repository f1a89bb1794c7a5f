"""What an engine gives for a batch. Only `ordfast.rows` turns it into grades."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..model.rules import Floats

Memory = NDArray[np.float32]  # (batch, tokens, width)


class Wanted(NamedTuple):
    """What a prediction must hold. Only images that want the same can share a batch."""

    greedy: bool = False  # The walk alone, and not every grade's probability.
    pooled: bool = False
    member: int | None = None  # Of a model that has several, the one to answer alone.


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
    member: NDArray[np.intp] | None = None  # Of a model that has several, the one that answered.

    @property
    def decisions(self) -> Floats:
        """What the probabilities follow from, at any temperature: margins, or else logits."""
        return self.logits if self.margins is None else self.margins

    def __len__(self) -> int:
        return len(self.walk)

    def __getitem__(self, images: slice) -> Prediction:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{k: v[images] for k, v in arrays.items() if v is not None})
