"""The pooled memories of familiar images, as a Gaussian, and a new image's distance from it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]


class Familiar(NamedTuple):
    """The covariance is held as its k main directions, and one variance for all the others."""

    mean: Floats  # (width,)
    directions: Floats  # (k, width), at right angles and of length 1
    variances: Floats  # (k + 1,) along each direction, and last along any other

    @classmethod
    def checked(cls, tensors: Mapping[str, NDArray[Any]], width: int) -> Familiar:
        """Raises a ValueError that says what is wrong with stored tensors."""
        if sorted(tensors) != sorted(cls._fields):
            raise ValueError(f"it must hold just {', '.join(cls._fields)}")
        familiar = cls(**tensors)
        count = familiar.variances.size - 1
        shapes = (width,), (count, width), (count + 1,)
        for name, values, shape in zip(cls._fields, familiar, shapes, strict=True):
            if values.shape != shape or values.dtype != np.float32:
                raise ValueError(f"its {name} must be float32 of shape {shape}")
            if not np.isfinite(values).all():
                raise ValueError(f"its {name} must be finite")
        if not (familiar.variances > 0).all():
            raise ValueError("its variances must be above 0")
        if not np.allclose(np.linalg.norm(familiar.directions, axis=1), 1, atol=1e-3):
            raise ValueError("its directions must be of length 1")
        return familiar

    def distances(self, pooled: Floats) -> Floats:
        """The squared Mahalanobis distance (batch,) of each pooled memory (batch, width)."""
        centred = pooled.astype(np.float32) - self.mean
        # Unlike a BLAS product, this starts no threads, and sums alike at every batch size.
        along = np.square(np.einsum("bw,kw->bk", centred, self.directions), dtype=float)
        across = np.square(centred, dtype=float).sum(1) - along.sum(1)
        return (along / self.variances[:-1]).sum(1) + np.maximum(across, 0) / self.variances[-1]
