"""The range of a picture's samples, which a few stray ones must not decide."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError

Mask = NDArray[np.bool_]

_FILL_VALUES = (65535, 32767, -32767, -32768, -9999)  # What programs write where they have no data.
_LARGEST_FLOAT = 1e30  # Past this, a float is such a value too.
_CLUSTER_SHARE = 0.001
_GAP = 0.1  # Of the body's range.
_SAMPLED = 2**16


class Spread(NamedTuple):
    """`low` to `high` is the body: the middle 98% of the samples, and every patch of 3 x 3 pixels.

    `least` and `most` are the extremes, without those that lie far outside the body, and
    `highlights` is the 99.9th percentile of what is joined to the body.
    """

    low: float
    high: float
    median: float
    least: float
    most: float
    highlights: float


def missing_samples(samples: NDArray[Any], no_data: float | None = None) -> Mask:
    missing = np.zeros(samples.shape, bool)
    if samples.dtype.kind == "f":
        missing = ~(np.abs(samples) < _LARGEST_FLOAT)  # NaN fails every comparison.
    if no_data is not None:
        missing |= samples == no_data
    return missing


def spread_of(samples: NDArray[Any], missing: Mask) -> Spread:
    """Of samples (H, W) or (H, W, C)."""
    if missing.all():
        raise InputError("every sample of the image is marked as missing")
    samples, picked = _filled(samples, missing)
    if (markers := _markers(samples)) is not None:
        samples, picked = _filled(samples, missing | markers)
    first, median, last = map(float, np.percentile(picked, [1, 50, 99], method="nearest"))
    least, most = float(samples.min()), float(samples.max())
    low, high = first, last
    if min(samples.shape[:2]) >= 3:
        low = min(low, float(_patches(samples, np.maximum).min()))
        high = max(high, float(_patches(samples, np.minimum).max()))
    if low == high:  # Dots or thin lines on a plain ground, so they are the picture.
        return Spread(least, most, median, least, most, most)
    reach = high - low
    if least < low - reach:
        least = float(samples[samples >= low - reach].min())
    if most > high + reach:
        most = float(samples[samples <= high + reach].max())
    return Spread(low, high, median, least, most, _highlights(picked, high, reach))


def _highlights(picked: NDArray[Any], high: float, reach: float) -> float:
    """A picture's own run on from its body. Hot pixels and columns lie beyond a gap."""
    tail = np.concatenate([[high], np.sort(picked[picked > high])])
    gaps = np.flatnonzero(np.diff(tail) > _GAP * reach)
    end = tail[gaps[0]] if gaps.size else tail[-1]
    return float(np.percentile(picked[picked <= end], 99.9, method="lower"))


def _filled(samples: NDArray[Any], missing: Mask) -> tuple[NDArray[Any], NDArray[Any]]:
    """The samples with the median for each missing one, and enough of the rest for percentiles."""
    has_gaps = missing.any()
    picked = samples[~missing] if has_gaps else samples
    if picked.size > _SAMPLED:  # At random, since a regular step could follow a bad column.
        picked = picked.flat[np.random.default_rng(0).integers(picked.size, size=_SAMPLED)]
    if has_gaps:
        samples = np.where(missing, np.percentile(picked, 50, method="nearest"), samples)
    return samples, picked


def _markers(samples: NDArray[Any]) -> Mask | None:
    """An extreme value far from all others is a stuck cluster if it is rare, or else a fill."""
    least, most = float(samples.min()), float(samples.max())
    found = None
    for extreme in (least, most):
        same = samples == extreme
        if extreme not in _FILL_VALUES and np.count_nonzero(same) > _CLUSTER_SHARE * same.size:
            continue
        others = samples[~same]
        if not others.size:
            continue
        low, high = float(others.min()), float(others.max())
        if 0 < high - low < max(low - extreme, extreme - high):
            found = same if found is None else found | same
    return found


def _patches(samples: NDArray[Any], pick: np.ufunc) -> NDArray[Any]:
    """The least or the greatest sample of each 3 x 3 pixels."""
    for _ in range(2):
        end = len(samples) // 3 * 3
        samples = pick(pick(samples[0:end:3], samples[1:end:3]), samples[2:end:3]).swapaxes(0, 1)
    return samples
