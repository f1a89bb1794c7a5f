"""A row's columns as a graph's outputs: the twin of rows/making.py and model/rules.py."""

from __future__ import annotations

import numpy as np

from ..model.familiar import Familiar
from ..model.folder import ModelFolder
from ..model.scale import grade_values, rising_values
from ..model.spec import ModelSpec
from ..rows.screening import screening_of
from .graph import Value
from .heads import Decided


def add_columns(decided: Decided, memory: Value, folder: ModelFolder) -> None:
    """After a NaN `grade_index` is -1, and the image is flagged."""
    graph, spec, count = memory.graph, folder.spec, len(folder.spec.grades)

    def column(name: str, values: Value, dtype: type) -> None:
        graph.output(name, values.to(dtype) if dtype is np.int64 else values, dtype, ["batch"])

    logs = decided.logs + np.array(spec.offsets, float) if spec.offsets else decided.logs
    shares = logs.op("Softmax", axis=1)
    failed = (decided.logs + shares).sum().op("IsNaN")
    grade = _grade(shares, decided.walk, spec)
    offset = -grade.with_axis(1) + np.arange(count, dtype=float)  # Of each grade from that one.
    is_grade = offset.op("Abs") < 0.5
    column("grade_index", failed.where(-1.0, grade), np.int64)
    column("confidence", (shares * is_grade.to(np.float32)).sum(), np.float32)
    graph.output("probabilities", shares, np.float32, ["batch", count])
    column("score", (shares * grade_values(spec.grades)).sum(), np.float32)
    unfamiliar = None
    if folder.familiar and spec.calibration:
        distance = _distance(memory.op("ReduceMean", [1], keepdims=0), folder.familiar)
        unfamiliar = (distance > spec.calibration.familiar_limit).op("Or", failed)
    if screening := screening_of(spec):
        below = (shares * (1.0 * (np.arange(count) < screening.first))).sum()
        above = (shares * (1.0 * (np.arange(count) >= screening.first))).sum()
        at_least = above / (above + below)  # Exactly 1 for the lowest grade, and never more.
        column("at_least", at_least, np.float32)
        column(
            "flagged", (at_least >= float(screening.threshold)).op("Or", unfamiliar or failed), bool
        )
    if spec.calibration:
        triangle = np.triu(np.ones((count, count)))
        tails = (offset < 0.0).where(shares @ triangle, shares @ triangle.T)
        inside = is_grade.op("Or", tails >= np.array(spec.calibration.tail, float)).to(np.float32)
        column("grade_low", (inside @ triangle < 0.5).count(), np.int64)
        column("grade_high", (inside @ triangle.T > 0.5).count() - 1.0, np.int64)
    if unfamiliar:
        column("unfamiliar", unfamiliar, bool)


def _grade(shares: Value, walk: Value, spec: ModelSpec) -> Value:
    count = len(spec.grades)
    if spec.rule == "likeliest":
        return shares.op("ArgMax", axis=1, keepdims=0).to(np.float32)
    if spec.rule == "median":
        return (shares @ np.triu(np.ones((count, count - 1))) < 0.5).count()
    if spec.rule == "cuts":
        score = (shares * rising_values(spec.grades)).sum(keep=True)
        return (score >= np.array(spec.cuts, float)).count()
    return walk


def _distance(pooled: Value, familiar: Familiar) -> Value:
    """The part across the main directions is a vector: a difference of sums is too rough."""
    centred = pooled - familiar.mean
    along = centred @ familiar.directions.T
    across = centred - along @ familiar.directions
    main = (along * along / familiar.variances[:-1]).sum()
    return main + (across * across).sum() / familiar.variances[-1]
