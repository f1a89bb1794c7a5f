"""Every bound that ordfast states: on ranges, on a threshold, on changed grades, and on a share.

Images of one subject err together, so each bound counts subjects. It allows for the worst case,
in which a subject's images are all right or all wrong.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import OptionError

Floats = NDArray[np.floating]
Mask = NDArray[np.bool_]

DEFAULT_CONFIDENCE = 0.95
# One grade may be missed this many times as often as the coverage allows for all of them.
_MISSES_OF_A_GRADE = 1.7


class Promise(NamedTuple):
    """A share on new subjects, and how many subjects that rests on."""

    share: float
    subjects: int


def check_confidence(confidence: float | None) -> None:
    if confidence is not None and not 0.5 <= confidence < 1:
        raise OptionError("--confidence is at least 0.5 and under 1, such as 0.95")


def effective_subjects(subjects: ArrayLike) -> float:
    """Their number, or less if some have more of the images than others (Kish's formula)."""
    sizes = np.unique(subjects, return_counts=True)[1]
    return float(sizes.sum() ** 2 / np.square(sizes).sum())


def upper_bound(share: float, count: float, confidence: float) -> float:
    """Clopper and Pearson's, for a `share` that was seen among `count` independent cases."""
    if share >= 1:
        return 1.0
    return _beta_quantile(confidence, share * count + 1, (1 - share) * count)


def at_most(happened: Mask, subjects: ArrayLike, confidence: float) -> Promise:
    """How often it may happen to the images of new subjects."""
    bound = upper_bound(float(happened.mean()), effective_subjects(subjects), confidence)
    return Promise(bound, len(np.unique(subjects)))


def subjects_needed(limit: float, confidence: float) -> int | None:
    """To show that something happens to at most `limit` of new images, if it happens to none."""
    if limit >= 1:
        return 1
    return math.ceil(math.log(1 - confidence) / math.log(1 - limit)) if limit > 0 else None


def most_allowed(subjects: NDArray[np.generic], limit: float, confidence: float) -> int:
    """How many of these images it may happen to, within `limit`. -1 if even none is too many."""
    images, count = len(subjects), effective_subjects(subjects)

    def bound(happened: int) -> float:
        return upper_bound(happened / images, count, confidence)

    return bisect_right(range(images + 1), limit, key=bound) - 1


def threshold_for(
    chances: Floats, subjects: NDArray[np.generic], sensitivity: float, confidence: float
) -> tuple[float, Promise]:
    """The highest that keeps the sensitivity, from the chances of positive cases alone.

    If they are too few for that, it flags them all, and promises less.
    """
    missed = max(0, most_allowed(subjects, 1 - sensitivity, confidence))
    worst = at_most(np.arange(len(chances)) < missed, subjects, confidence)
    # Rounded down, so that the printed figure still flags the case that set it.
    threshold = math.floor(np.sort(chances)[missed] * 1e6) / 1e6
    return threshold, Promise(min(sensitivity, 1 - worst.share), worst.subjects)


def range_levels(
    tails: Floats, truth: NDArray[np.intp], subjects: NDArray[np.generic], grades: int, miss: float
) -> tuple[float, ...] | None:
    """The level that each grade's tail must reach to be in a range. None if the subjects are few.

    `tails` are those of the labels. Together the levels miss `miss` of new labels, on average over
    calibrations. They are equal, but lower for each grade that would be missed far more often.
    """
    if (allowed := misses_allowed(subjects, miss)) < 0:
        return None
    ceilings = np.ones(grades)
    for grade in np.unique(truth):
        own = truth == grade
        missed = max(0, misses_allowed(subjects[own], _MISSES_OF_A_GRADE * miss))
        ceilings[grade] = np.sort(tails[own])[missed]

    def misses(level: float) -> float:
        """Each lowered level may miss one new subject, beyond those that it misses here."""
        one_subject = len(tails) / effective_subjects(subjects)
        seen = np.sum(tails < np.minimum(level, ceilings[truth]))
        return float(seen + one_subject * np.sum(ceilings < level))

    candidates = np.sort(tails)[allowed:].tolist()
    level = candidates[max(0, bisect_right(candidates, float(allowed), key=misses) - 1)]
    return tuple((np.minimum(level, ceilings) * (1 - 1e-5)).tolist())  # Ties must outlast rounding.


def misses_allowed(subjects: NDArray[np.generic], miss: float) -> int:
    """Conformal risk control: the misses stay in bounds if a new subject is missed altogether."""
    images = len(subjects)
    one_subject = images / effective_subjects(subjects)
    return min(images - 1, math.floor(round(miss * (images + one_subject) - one_subject, 9)))


@dataclass(frozen=True)
class ChangeLimit:
    """On the share of images whose grade a faster model changes, and likewise their referral.

    `changes` are (images, 2), for those two. `tries` models may be checked on the same images.
    """

    subjects: NDArray[np.generic]  # Of each image.
    share: float
    confidence: float
    tries: int = 1

    @property
    def allowed(self) -> int:
        """Images that may change: none, if they are too few to show the limit."""
        return max(0, most_allowed(self.subjects, self.share, self._each_try))

    @property
    def subjects_needed(self) -> int | None:
        return subjects_needed(self.share, self._each_try)

    def promise(self, changes: Mask) -> Promise:
        return at_most(changes[:, changes.sum(0).argmax()], self.subjects, self._each_try)

    @property
    def _each_try(self) -> float:
        return 1 - (1 - self.confidence) / self.tries


def share_interval(hits: Mask, subjects: NDArray[np.intp]) -> list[float] | None:
    """A 95% interval: Clopper and Pearson's, on Korn and Graubard's effective number of cases.

    How much a subject's images agree is judged with one subject added that is all hits, and one
    with none, since a few images may show no disagreement by chance.
    """
    if not len(hits):
        return None
    fewest, share = effective_subjects(subjects), float(hits.mean())
    usual = len(hits) / fewest
    sizes = np.append(np.bincount(subjects), [usual, usual])
    found = np.append(np.bincount(subjects, hits), [usual, 0])
    centre = found.sum() / sizes.sum()
    variance = np.square(found - centre * sizes).sum() / sizes.sum() ** 2
    count = float(np.clip(centre * (1 - centre) / variance - 2, fewest, len(hits)))
    return [1 - upper_bound(1 - share, count, 0.975), upper_bound(share, count, 0.975)]


def _beta_quantile(level: float, a: float, b: float) -> float:
    """By summing the density of its logit, which is smooth and has thin tails."""
    spread = math.sqrt(1 / a + 1 / a**2 + 1 / b + 1 / b**2)
    logits = math.log(a / b) + spread * np.sinh(np.linspace(-3.5, 3.5, 2001))
    logs = -a * np.logaddexp(0, -logits) - b * np.logaddexp(0, logits)
    density = np.exp(logs - logs.max())
    below = np.append(0, np.cumsum((density[1:] + density[:-1]) * np.diff(logits)))
    return float(np.exp(-np.logaddexp(0, -np.interp(level * below[-1], below, logits))))
