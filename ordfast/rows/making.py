"""Predictions as rows, and failures as error rows or exceptions."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from ..engine.orders import Part
from ..engine.prediction import Prediction, Wanted
from ..errors import BackendError, ErrorCode, InputError
from ..model.spec import ModelSpec
from ..sources.item import Item
from .columns import Schema
from .row import Row
from .scale import grade_values, tail

OnError = Literal["auto", "raise", "record"]


def check_on_error(on_error: str) -> None:
    if on_error not in get_args(OnError):
        raise InputError(f"on_error is auto or raise or record, not {on_error!r}")


class Screening(NamedTuple):
    """Flag a row where the probability of the grade at `first`, or higher, reaches `threshold`."""

    first: int
    threshold: float


def schema_of(spec: ModelSpec, screening: Screening | None) -> Schema:
    return Schema(spec.grades, screening is not None)


class RowMaker:
    def __init__(self, spec: ModelSpec, precision: str, screening: Screening | None = None) -> None:
        self._grades, self._precision, self._screening = spec.grades, precision, screening
        self._values = grade_values(spec.grades)
        self.schema = schema_of(spec, screening)

    def wanted(self, greedy: bool) -> Wanted:
        return Wanted(greedy)

    def rows(self, part: Part, greedy: bool, on_error: OnError) -> Iterator[Row]:
        """A row for each item, in order."""
        grades, schema = self._grades, self.schema
        graded = iter(() if part.prediction is None else self._fields(part.prediction))
        for index, item in enumerate(part.items):
            if index in part.failures:
                error = part.failures[index]
                yield self._failed(item, str(error), error.code, on_error)
                continue
            fields = next(graded)
            if fields[0] < 0:
                message = f"the model gave NaN in {self._precision}"
                if self._precision != "fp32":
                    message += ": try fp32"
                yield self._failed(item, message, "model_failed", on_error)
            else:
                yield Row(item.id, grades[fields[0]], *fields, grades=grades, schema=schema)

    def _fields(self, prediction: Prediction) -> Iterator[tuple[Any, ...]]:
        """For each image, a row's fields from `grade_index` on. It works on the whole batch."""
        if prediction.probabilities is None:
            return zip(prediction.walk.tolist(), prediction.confidence.tolist(), strict=True)
        exact = prediction.probabilities.astype(float)
        exact /= exact.sum(1, keepdims=True)
        grade, shares = prediction.walk, list(map(tuple, exact.tolist()))
        confidence = exact[np.arange(len(grade)), grade]
        score = (exact * self._values).sum(1)
        fields = [grade.tolist(), confidence.tolist(), shares, score.tolist()]
        if self._screening:
            first, threshold = self._screening
            nothing, chances = [None] * len(grade), [tail(row, first) for row in shares]
            fields += [nothing, nothing, chances, [chance >= threshold for chance in chances]]
        return zip(*fields, strict=True)

    def _failed(self, item: Item, cause: str, code: ErrorCode, on_error: OnError) -> Row:
        if on_error == "record" or (on_error == "auto" and not item.direct):
            return Row(
                item.id, error=cause, error_code=code, grades=self._grades, schema=self.schema
            )
        message = f"image {item.id}: {cause}" if item.id.isdigit() else f"{item.id}: {cause}"
        raise BackendError(message) if code == "model_failed" else InputError(message, code)
