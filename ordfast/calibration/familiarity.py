"""Fitting what is familiar: a Gaussian over pooled memories, and a limit on the distance."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..engine.prediction import Floats
from ..model.calibration import UNFAMILIAR_SHARE
from ..model.familiar import Familiar

FEWEST_IMAGES = 30  # With fewer, the statistics would come close to describing single images.
_FOLDS, _MOST_DIRECTIONS = 10, 256
_LEAST_SHRINKAGE = 0.01  # So that no direction is narrow enough for rounding to show.


def fit_familiar(pooled: Floats, subjects: Sequence[str]) -> tuple[Familiar, float] | None:
    """None if the images are too few or too alike.

    An image is close to a Gaussian that it helped to fit. So the limit comes from each image's
    distance to one that was fitted without its subject and its copies.
    """
    pooled, kept = np.unique(pooled.astype(float), axis=0, return_index=True)
    owner = np.unique(np.array(subjects)[kept], return_inverse=True)[1]
    folds = owner % _FOLDS
    if len(pooled) < FEWEST_IMAGES or np.bincount(folds).max() > len(pooled) / 2:
        return None
    distances = np.concatenate(
        [gaussian(pooled[folds != f]).distances(pooled[folds == f]) for f in np.unique(folds)]
    )
    rank = min(len(pooled), math.ceil((1 - UNFAMILIAR_SHARE) * (len(pooled) + 1)))
    return gaussian(pooled), float(np.sort(distances)[rank - 1])


def gaussian(pooled: Floats) -> Familiar:
    """With Ledoit and Wolf's (2004) covariance, which is shrunk towards a sphere."""
    count, width = pooled.shape
    mean = pooled.mean(0)
    _, singular, directions = np.linalg.svd(pooled - mean, full_matrices=False)
    spread = np.zeros(width)
    spread[: len(singular)] = singular**2 / count
    sphere = spread.mean()
    off_sphere = np.square(spread - sphere).sum()
    lengths = np.square(pooled - mean).sum(1)
    sampling_error = (np.square(lengths).mean() - np.square(spread).sum()) / count
    shrinkage = np.clip(sampling_error / max(off_sphere, 1e-300), _LEAST_SHRINKAGE, 1)
    variances = (1 - shrinkage) * spread + shrinkage * sphere
    kept = min(_MOST_DIRECTIONS, count - 1, width - 1)
    variances = np.append(variances[:kept], variances[kept:].mean())
    return Familiar(*(part.astype(np.float32) for part in (mean, directions[:kept], variances)))


def limit_for_int8(familiar: Familiar, limit: float, exact: Floats, rounded: Floats) -> float:
    """The limit, moved by what int8 adds to the distance of the familiar among some images.

    `exact` and `rounded` are the same images' pooled memories, in fp32 and in int8.
    """
    before, after = familiar.distances(exact), familiar.distances(rounded)
    inside = before <= limit
    if not inside.any():
        return limit
    return limit + max(0.0, float(np.mean(after[inside] - before[inside])))
