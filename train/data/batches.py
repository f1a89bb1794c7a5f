"""Which images each step trains on. It follows from the seed and the step alone."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from ..recipe import Recipe

Indices = NDArray[np.intp]


class Batches:
    """`grades` holds every image's position, and `pool` the indices of the training images."""

    def __init__(self, grades: Indices, pool: Indices, recipe: Recipe) -> None:
        self._counts, self._balance = np.bincount(grades[pool]), recipe.balance
        self._pool, self._seed, self._balanced = pool, recipe.seed, recipe.balance > 0
        self.per_epoch = max(1, round(len(pool) / recipe.batch_size))
        weights = np.bincount(grades[pool])[grades[pool]] ** -float(recipe.balance)
        self._chances = weights / weights.sum()
        self._order: tuple[int, list[Indices]] = (-1, [])

    def boosts(self, grades: int) -> NDArray[np.float64]:
        """How often each grade is drawn, over its share of the images, up to a common factor."""
        counts = np.pad(self._counts, (0, grades - len(self._counts)))
        return np.maximum(counts, 1) ** -float(self._balance)

    def share(self, step: int, rank: int, processes: int) -> Indices:
        """Equal shares, of at least the two images that batch normalisation needs."""
        epoch, batch = divmod(step, self.per_epoch)
        if self._order[0] != epoch:
            self._order = epoch, np.array_split(self._epoch(epoch), self.per_epoch)
        indices = self._order[1][batch]
        return np.resize(indices, (max(2, math.ceil(len(indices) / processes)), processes))[:, rank]

    def _epoch(self, epoch: int) -> Indices:
        generator = np.random.default_rng([self._seed, 0, epoch])
        if self._balanced:
            return generator.choice(self._pool, len(self._pool), p=self._chances)
        return generator.permutation(self._pool)
