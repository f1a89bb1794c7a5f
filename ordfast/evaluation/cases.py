"""What is scored: graded images with their labels, or whole subjects."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..model.calibration import Pooling
from ..model.rules import Positions
from ..rows.row import Row
from .metrics import Floats

Mistakes = Literal["none", "near", "any"]  # Near is by one grade.


class Cases(NamedTuple):
    """Each array has an entry for each case. The last three are a calibrated model's."""

    subjects: list[str]
    truth: Positions
    grade: Positions
    at_least: Floats  # (cases, n) the probability of each grade or a higher one.
    probabilities: Floats  # (cases, n)
    low: Positions | None
    high: Positions | None
    unfamiliar: NDArray[np.bool_] | None


def cases_of(rows: Sequence[Row], truth: Sequence[int], subjects: Sequence[str]) -> Cases:
    position = {grade: index for index, grade in enumerate(rows[0].grades)}
    probabilities = np.array([row.probabilities for row in rows])
    low = high = unfamiliar = None
    if rows[0].grade_low is not None:
        low = np.array([position[str(row.grade_low)] for row in rows])
        high = np.array([position[str(row.grade_high)] for row in rows])
    if rows[0].unfamiliar is not None:
        unfamiliar = np.array([row.unfamiliar for row in rows])
    return Cases(
        list(subjects),
        np.array(truth),
        np.array([row.grade_index for row in rows]),
        _at_least(probabilities),
        probabilities,
        low,
        high,
        unfamiliar,
    )


class Subjects:
    """Pools images' values for each subject: the highest, or their mean."""

    def __init__(self, subjects: Sequence[str]) -> None:
        self.names, owner, counts = np.unique(subjects, return_inverse=True, return_counts=True)
        self._order, self._counts = np.argsort(owner, kind="stable"), counts

    def pooled(self, values: NDArray[Any], pooling: Pooling) -> NDArray[Any]:
        starts = self._counts.cumsum() - self._counts
        if pooling == "worst":
            return np.maximum.reduceat(values[self._order], starts)
        return (np.add.reduceat(values[self._order], starts).T / self._counts).T

    def grades(self, values: Positions, pooling: Pooling) -> Positions:
        """A mean halfway between two grades takes the higher."""
        return np.floor(self.pooled(values, pooling) + 0.5).astype(np.intp)


def by_subject(images: Cases, pooling: Pooling) -> Cases:
    """One case for each subject. One unfamiliar image marks its subject."""
    subjects = Subjects(images.subjects)
    at_least, unfamiliar = subjects.pooled(images.at_least, pooling), images.unfamiliar
    return Cases(
        subjects.names.tolist(),
        subjects.grades(images.truth, pooling),
        subjects.grades(images.grade, pooling),
        at_least,
        -np.diff(at_least, axis=1, append=0),
        None if images.low is None else subjects.grades(images.low, pooling),
        None if images.high is None else subjects.grades(images.high, pooling),
        None if unfamiliar is None else subjects.pooled(unfamiliar, "worst"),
    )


def with_repeats(cases: Cases, repeated: Positions, mistakes: Mistakes) -> Cases:
    """With some of them once more at the end, which may have a wrong grade."""
    places = np.append(np.arange(len(cases.truth)), repeated)
    arrays = (None if values is None else values[places] for values in cases[1:])
    more = Cases([cases.subjects[place] for place in places], *arrays)  # type: ignore[arg-type]
    if mistakes != "none":
        added, count = slice(len(cases.truth), None), cases.probabilities.shape[1]
        truth, turns = more.truth[added], np.arange(len(repeated))
        wrong = (truth + 1 + turns % (count - 1)) % count
        if mistakes == "near":
            wrong = truth + np.sign(wrong - truth)
        turned = (np.arange(count) - (wrong - more.grade[added])[:, None]) % count
        more.probabilities[added] = np.take_along_axis(more.probabilities[added], turned, 1)
        more.at_least[added] = _at_least(more.probabilities[added])
        for grades in (more.grade, more.low, more.high):
            if grades is not None:
                grades[added] = wrong
    return more


def _at_least(probabilities: Floats) -> Floats:
    return np.minimum(probabilities[:, ::-1].cumsum(1)[:, ::-1], 1)
