"""95% intervals for the figures that aren't plain shares, from reweighting whole subjects."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..model.rules import Positions
from .metrics import Figures, Floats

Weighted = Callable[[Floats], Figures]

RESAMPLES = 600
_REPEATED = 64


class Bootstrap:
    """Rubin's: each subject's weight is drawn from an exponential distribution.

    Reweighting 15 right answers can't show that the next may be wrong. So each figure is also
    worked out with one more subject, graded wrongly, and its interval reaches over both. That is
    what Clopper and Pearson's does for a share. The cases in `repeated` take turns as that subject.
    """

    def __init__(self, owners: Positions) -> None:
        self._owners, sizes = owners, np.bincount(owners)
        self._usual = np.square(sizes).sum() / sizes.sum()
        self.repeated = np.random.default_rng(0).integers(len(owners), size=_REPEATED)

    def intervals(self, plain: Weighted, *with_mistakes: Weighted) -> Figures:
        """Those `with_mistakes` take weights for the cases, and then for the repeated ones."""
        generator, count = np.random.default_rng(1), self._owners.max() + 1
        draws: list[list[Figures]] = [[] for _ in range(1 + len(with_mistakes))]
        for turn in range(RESAMPLES):
            weights, added = generator.exponential(size=count)[self._owners], np.zeros(_REPEATED)
            added[turn % _REPEATED] = self._usual * generator.exponential()
            draws[0].append(plain(weights))
            for own, figures in zip(draws[1:], with_mistakes, strict=True):
                own.append(figures(np.append(weights, added)))
        return {name: _ends([[one[name] for one in own] for own in draws]) for name in draws[0][0]}


def _ends(draws: Sequence[Sequence[Any]]) -> Any:
    if isinstance(first := draws[0][0], list):
        return [_ends([[one[at] for one in own] for own in draws]) for at in range(len(first))]
    if any(None in own for own in draws):
        return None
    low, high = np.percentile(draws, [2.5, 97.5], axis=1)
    return [float(low.min()), float(high.max())]
