"""Choosing each main image's reference image, from a neighbouring grade."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ordfast.errors import InputError


class ReferenceSampler:
    """`grades` holds every image's position, and `pool` the indices of those that may be drawn."""

    def __init__(
        self, grades: NDArray[np.intp], pool: NDArray[np.intp], inverse_ratio: bool
    ) -> None:
        self._grades = grades
        present = np.unique(grades[pool]).tolist()
        if len(present) < 2:
            raise InputError("CIG needs training images of at least two grades")
        self._images = {grade: pool[grades[pool] == grade] for grade in present}
        self.chances: dict[int, dict[int, float]] = {}
        for place, grade in enumerate(present):  # A grade with no images is stepped over.
            neighbours = [present[i] for i in (place - 1, place + 1) if 0 <= i < len(present)]
            weights = {n: 1 / len(self._images[n]) if inverse_ratio else 1.0 for n in neighbours}
            self.chances[grade] = {n: w / sum(weights.values()) for n, w in weights.items()}

    def draw(self, main: NDArray[np.intp], generator: np.random.Generator) -> NDArray[np.intp]:
        drawn = []
        for grade in self._grades[main]:
            chances = self.chances[grade]
            neighbour = generator.choice(list(chances), p=list(chances.values()))
            drawn.append(generator.choice(self._images[neighbour]))
        return np.array(drawn)
