"""The range of a picture's samples, which a few stray ones must not decide."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _native
from ..errors import InputError
from .picture import Samples

Mask = NDArray[np.bool_]
Range = tuple[float, float]  # Both ends are in it.

_FILL_VALUES = (65535, 32767, -32767, -32768, -9999)  # What programs write where they have no data.
_LARGEST_FLOAT = 1e30  # Past this, a float is such a value too.
_CLUSTER_SHARE = 0.001
_GAP = 0.1  # Of the body's range.
_SAMPLED = 2**16
_SURVEYED = [np.dtype(kind) for kind in ("u2", "i2", "f4", "f8")]  # What `_native.survey` takes.


class Spread(NamedTuple):
    """`low` to `high` is the body: the middle 98% of the samples, and every patch of 3 x 3 pixels.

    `least` and `most` are the extremes, without those that lie far outside the body. `picked` are
    enough of the samples for percentiles, in rising order.
    """

    low: float
    high: float
    least: float
    most: float
    picked: Samples
    of_floats: bool

    @property
    def median(self) -> float:
        return _percentile(self.picked, 50)

    @property
    def highlights(self) -> float:
        """The 99.9th percentile of what runs on from the body. Hot pixels lie beyond a gap."""
        tail = np.concatenate([[self.high], self.picked[self.picked > self.high]])
        gaps = np.flatnonzero(np.diff(tail) > _GAP * (self.high - self.low))
        end = tail[gaps[0]] if gaps.size else tail[-1]
        return _percentile(self.picked[self.picked <= end], 99.9)

    @property
    def ends(self) -> Range:
        """The body, and all that runs on from it. What lies past a gap fades out, with no jump."""

        def reach(beyond: Samples) -> float:
            gaps = np.diff(beyond[beyond > 0], prepend=0)
            so_far = self.high - self.low + gaps.cumsum() - gaps  # A long tail is a sparse one.
            kept = np.clip(2 - gaps / np.maximum(_GAP * so_far, 1e-30), 0, 1)
            return float((gaps * kept.cumprod()).sum())

        picked = self.picked.astype(float)
        return self.low - reach(self.low - picked[::-1]), self.high + reach(picked - self.high)


def missing_samples(samples: Samples, gap: Range | None) -> Mask:
    """`gap` is the values that the file says mark a missing sample."""
    missing = np.zeros(samples.shape, bool)
    if samples.dtype.kind == "f":  # NaN fails every comparison.
        missing = ~(np.abs(samples) < np.float32(_LARGEST_FLOAT))
    if gap is not None:
        missing |= (samples >= gap[0]) & (samples <= gap[1])
    return missing


def picked_from(samples: Samples, gap: Range | None) -> Samples:
    """At random, since a regular step could follow a bad column. None of them is missing."""
    flat = samples.reshape(-1)
    picked = flat.take(_places(flat.size)) if flat.size > _SAMPLED else flat
    picked = picked[~missing_samples(picked, gap)]
    if not picked.size:
        picked = flat[~missing_samples(flat, gap)]
    if not picked.size:
        raise InputError("every sample of the image is marked as missing")
    return picked


def spread_of(samples: Samples, gap: Range | None, hidden: Mask | None = None) -> Spread:
    """Of samples (H, W, C), without the `hidden` pixels."""
    of_floats = samples.dtype.kind == "f"
    kind = next((kind for kind in _SURVEYED if np.can_cast(samples.dtype, kind)), _SURVEYED[-1])
    samples = np.require(samples, kind, ["C", "A"])
    if hidden is not None and hidden.any():
        picked = picked_from(samples[~hidden], gap)
        samples = np.where(hidden[..., None], np.sort(picked)[picked.size // 2], samples)
    else:
        picked = picked_from(samples, gap)
    picked = np.sort(picked, kind="stable" if kind.itemsize == 2 else None)  # By radix.
    survey = functools.partial(_survey, samples, gap)
    least, most, patch_low, patch_high = survey(-_LARGEST_FLOAT, _LARGEST_FLOAT)
    if (kept := _without_markers(survey, least, most, picked)) != (least, most):
        least, most, patch_low, patch_high = survey(*kept)
        picked = picked[(picked >= least) & (picked <= most)]
    if not picked.size:
        picked = np.array([least, most], kind)
    low, high = min(_percentile(picked, 1), patch_low), max(_percentile(picked, 99), patch_high)
    if low == high:  # Dots or thin lines on a plain ground, so they are the picture.
        return Spread(least, most, least, most, picked, of_floats)
    reach = high - low
    if least < low - reach or most > high + reach:
        least, most, *_ = survey(max(least, low - reach), min(most, high + reach))
    return Spread(low, high, least, most, picked, of_floats)


@functools.lru_cache(maxsize=4)
def _places(size: int) -> NDArray[np.intp]:
    return np.random.default_rng(0).integers(size, size=_SAMPLED)


def _percentile(rising: Samples, percent: float) -> float:
    return float(rising[round((len(rising) - 1) * percent / 100)])


def _survey(samples: Samples, gap: Range | None, low: float, high: float) -> list[float]:
    """Of the samples from `low` to `high`: the extremes, and those of the patches."""
    ends: list[Any] = [low, high, *(gap or (1, 0))]
    if samples.dtype.kind != "f":
        limits = np.iinfo(samples.dtype)
        ends = []
        for first, last in ((low, high), gap or (1, 0)):
            first, last = max(first, limits.min), min(last, limits.max)
            ends += (math.ceil(first), math.floor(last)) if first <= last else (1, 0)
    elif not ends[2] <= ends[3]:  # NaN, which never counts.
        ends[2:] = 1, 0
    return list(map(float, _native.survey(samples, ends)))


def _without_markers(survey: Any, least: float, most: float, picked: Samples) -> Range:
    """An extreme value far from all others is a stuck cluster if it is rare, or else a fill."""
    between, middle = picked[(picked > least) & (picked < most)], (least + most) / 2
    suspects = [
        not near.any()
        and (end in _FILL_VALUES or np.count_nonzero(picked == end) <= _CLUSTER_SHARE * picked.size)
        for end, near in ((least, between <= middle), (most, between >= middle))
    ]
    if not any(suspects):
        return least, most
    kind = np.result_type(picked.dtype, np.float32).type
    inside = np.nextafter(kind(least), kind(np.inf)), np.nextafter(kind(most), kind(-np.inf))
    second, last_but_one, *_ = survey(*map(float, inside))
    return (
        second if suspects[0] and 0 < most - second < second - least else least,
        last_but_one if suspects[1] and 0 < last_but_one - least < most - last_but_one else most,
    )
