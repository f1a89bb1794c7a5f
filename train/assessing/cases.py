"""What is scored: graded images with their labels, or whole subjects."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfast.rows.row import Row
from ordfast.rows.rules import Positions

from .metrics import Floats

Pooling = Literal["worst", "mean"]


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
        np.minimum(probabilities[:, ::-1].cumsum(1)[:, ::-1], 1),
        probabilities,
        low,
        high,
        unfamiliar,
    )


def by_subject(images: Cases, pooling: Pooling) -> Cases:
    """One case for each subject: the highest of its images' values, or their mean.

    A mean halfway between two grades takes the higher. One unfamiliar image marks its subject.
    """
    subjects, owner, counts = np.unique(images.subjects, return_inverse=True, return_counts=True)
    order, starts = np.argsort(owner, kind="stable"), counts.cumsum() - counts

    def pooled(values: NDArray[Any]) -> NDArray[Any]:
        if pooling == "worst":
            return np.maximum.reduceat(values[order], starts)
        return (np.add.reduceat(values[order], starts).T / counts).T

    def grades(values: Positions) -> Positions:
        return np.floor(pooled(values) + 0.5).astype(np.intp)

    at_least, unfamiliar = pooled(images.at_least), images.unfamiliar
    return Cases(
        subjects.tolist(),
        grades(images.truth),
        grades(images.grade),
        at_least,
        -np.diff(at_least, axis=1, append=0),
        None if images.low is None else grades(images.low),
        None if images.high is None else grades(images.high),
        None if unfamiliar is None else np.maximum.reduceat(unfamiliar[order], starts),
    )
