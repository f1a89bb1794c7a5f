"""Finding the augmentations that would change an image's grade, before any training.

A mirror image reverses a scale from left to right, a warp blurs, and jitter changes the exposure.
Where the grade is such a plain matter, a small regression on plain measures can find it. If the
regression does clearly worse on augmented images, even though it learns from them, then the
augmentation has destroyed what the grade depends on.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, avg_pool2d

from ordfast.labels import Dataset
from ordfast.labels.several import positions_on_each

from ..recipe import AUGMENTATIONS, Recipe
from .augment import augment
from .batches import Indices
from .pixels import PixelCache

_FEWEST_IMAGES, _MOST_IMAGES, _BATCH = 40, 400, 32
_LEAST_EXPLAINED = 0.6  # Of the grades' variance. With less, the grade isn't a plain matter.
_LEAST_HARM = 0.02  # Of that variance, and also half of the error that there was.
_DEVIATIONS = 3.0
_RIDGES = (1e-3, 1e-2, 1e-1, 1.0)


def harmful_augmentations(dataset: Dataset, cache: PixelCache, recipe: Recipe) -> list[str]:
    """Among those that the recipe uses and may drop. `dataset.examples` are those in `cache`."""
    names = [name for name in recipe.droppable if getattr(recipe, name)]
    found: set[str] = set()
    for labels in positions_on_each(dataset):
        examples = enumerate(dataset.examples)
        one_each = {e.group: n for n, e in examples if e.split == "train" and labels[n] >= 0}
        indices = np.random.default_rng(0).permutation(list(one_each.values()))[:_MOST_IMAGES]
        if names and len(indices) >= _FEWEST_IMAGES:
            grades = torch.tensor([labels[index] for index in indices]).double()
            found.update(_harmful(names, cache, indices, grades, recipe))
    return [name for name in names if name in found]


def _harmful(
    names: Sequence[str], cache: PixelCache, indices: Indices, grades: Tensor, recipe: Recipe
) -> list[str]:
    def errors_with(*used: str) -> Tensor:
        only = without(recipe, [name for name in AUGMENTATIONS if name not in used])
        return _errors(_measures(cache.under(only), indices, only), grades)

    plain, variance = errors_with(), grades.var()
    if not plain.mean() < (1 - _LEAST_EXPLAINED) * variance:
        return []
    least = max(plain.mean() / 2, _LEAST_HARM * variance)
    harms = {name: errors_with(name) - plain for name in names}
    return [
        name
        for name, harm in harms.items()
        if harm.mean() > max(least, _DEVIATIONS * harm.std() / len(harm) ** 0.5)
    ]


def without(recipe: Recipe, names: Sequence[str]) -> Recipe:
    off: dict[str, Any] = {name: False if name == "flip" else 0.0 for name in names}
    return replace(recipe, **off)


@torch.no_grad()
def _measures(cache: PixelCache, indices: Indices, recipe: Recipe) -> tuple[Tensor, Tensor]:
    """Where each image is bright; and its colour, its contrast and its detail at four scales."""
    generator, layouts, levels = np.random.default_rng(0), [], []
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        for start in range(0, len(indices), _BATCH):
            crops = cache.cropped(indices[start : start + _BATCH], generator)
            pixels = augment(torch.from_numpy(crops), recipe)
            grey = pixels.mean(3)[:, None]
            layouts.append(adaptive_avg_pool2d(grey, 6).flatten(1))
            own = [*pixels.mean((1, 2)).T, grey.std((1, 2, 3))]
            for _ in range(4):
                if min(grey.shape[2:]) >= 3:
                    own += [grey.diff(dim=d).square().mean((1, 2, 3)).log1p() for d in (2, 3)]
                    grey = avg_pool2d(grey, 2)
            levels.append(torch.stack(own, 1))
    return torch.cat(layouts).double(), torch.cat(levels).double()


def _errors(measures: Sequence[Tensor], grades: Tensor) -> Tensor:
    """Each image's squared error in grades, by the best kernel ridge regression on the others."""
    found = []
    for values in measures:
        scaled = (values - values.mean(0)) / (values.std(0) + 1e-6) / values.shape[1] ** 0.5
        kernel = scaled @ scaled.T + (-torch.cdist(scaled, scaled).square() / 2).exp() + 1
        sizes, directions = torch.linalg.eigh(kernel)
        for ridge in _RIDGES:
            inverse = (directions / (sizes + ridge)) @ directions.T
            guesses = grades - inverse @ grades / inverse.diagonal()  # Leaving each one out.
            found.append((guesses.round().clamp(grades.min(), grades.max()) - grades).square())
    return min(found, key=lambda errors: float(errors.mean()))
