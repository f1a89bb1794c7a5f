"""The backbone's features, worked out once, for the epochs in which only the head learns."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from ordfast.nn.encoder import AdaptiveEncoder

from ..data.augment import augment
from ..data.batches import Indices
from ..data.pixels import PixelCache
from ..recipe import Recipe

_VIEWS_IN_ALL, _MOST_VIEWS = 3000, 8


class FeatureCache:
    """Each image as grading sees it. A small training set also gets some augmented views."""

    def __init__(
        self, file: Path, encoder: AdaptiveEncoder, images: int, train: Indices, recipe: Recipe
    ) -> None:
        self._file, self._encoder, self._recipe = file, encoder, recipe
        self._images, self._train = images, train
        self._views = min(max(_VIEWS_IN_ALL // len(train), 1), _MOST_VIEWS)
        self.rows = images + (self._views - 1) * len(train)

    def fill(self, pixels: PixelCache, advance: Callable[[int], None]) -> None:
        recipe, encoder = self._recipe, self._encoder.eval()
        generator = np.random.default_rng([recipe.seed, 2])
        torch.manual_seed(recipe.seed)
        with self._file.open("wb") as stream, torch.no_grad():
            for view in range(self._views):
                indices = self._train if view else np.arange(self._images)
                for start in range(0, len(indices), recipe.batch_size):
                    batch = indices[start : start + recipe.batch_size]
                    cut = pixels.cropped(batch, generator) if view else pixels.centred(batch)
                    images = torch.from_numpy(cut).to(encoder.mean.device)
                    features = encoder.features(augment(images, recipe) if view else images)
                    stream.write(features.to("cpu", torch.float16).contiguous().numpy().data)
                    advance(len(batch))

    def plain(self, indices: Indices) -> NDArray[np.float32]:
        """(batch, tokens, channels)"""
        shape = self.rows, self._encoder.spec.tokens, self._encoder.channels
        return np.memmap(self._file, np.float16, "r", shape=shape)[indices].astype(np.float32)

    def varied(self, indices: Indices, generator: np.random.Generator) -> NDArray[np.float32]:
        """One view of each of these training images, chosen at random."""
        views = generator.integers(self._views, size=len(indices))
        places = np.searchsorted(self._train, indices)
        augmented = self._images + (views - 1) * len(self._train) + places
        return self.plain(np.where(views == 0, indices, augmented))
