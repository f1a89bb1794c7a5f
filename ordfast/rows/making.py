"""Predictions as rows, and failures as error rows or exceptions."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from ..engine.orders import Part
from ..engine.prediction import Floats, Prediction, Wanted
from ..errors import BackendError, ErrorCode, InputError
from ..model.familiar import Familiar
from ..model.rules import Positions, grade_by, range_around, with_offsets
from ..model.scale import grade_values, rising_values
from ..model.spec import ModelSpec
from ..sources.item import Item
from .columns import Schema
from .row import Row
from .screening import Screening

OnError = Literal["auto", "raise", "record"]


def check_on_error(on_error: str) -> None:
    if on_error not in get_args(OnError):
        raise InputError(f"on_error must be auto, raise or record, not {on_error!r}")


def schema_of(spec: ModelSpec, screening: Screening | None) -> Schema:
    return Schema(spec.grades, screening is not None, spec.calibration is not None)


@dataclass(frozen=True)
class RowMaker:
    spec: ModelSpec
    precision: str
    familiar: Familiar | None
    familiar_limit: float | None
    screening: Screening | None

    @cached_property
    def schema(self) -> Schema:
        return schema_of(self.spec, self.screening)

    def wanted(self, greedy: bool) -> Wanted:
        """A calibrated model's rule and range need every grade's probability, even if `greedy`."""
        if self.spec.calibration is None:
            return Wanted(greedy)
        return Wanted(greedy=False, pooled=self.familiar is not None)

    def rows(self, part: Part, greedy: bool, on_error: OnError) -> Iterator[Row]:
        """A row for each item, in order."""
        grades, schema = self.spec.grades, self.schema
        graded = iter(() if part.prediction is None else self._fields(part.prediction, greedy))
        for index, item in enumerate(part.items):
            if index in part.failures:
                error = part.failures[index]
                yield self._failed(item, str(error), error.code, on_error)
                continue
            fields = next(graded)
            if fields[0] < 0:
                message = f"the model gave NaN in {self.precision}"
                if self.precision != "fp32":
                    message += ": try fp32"
                yield self._failed(item, message, "model_failed", on_error)
            else:
                yield Row(item.id, grades[fields[0]], *fields, grades=grades, schema=schema)

    def verdicts(self, prediction: Prediction) -> Positions:
        """(images, 2) just the rows' `grade_index`, which is -1 after a NaN, and `flagged`."""
        fields = self._fields(prediction, False)
        return np.array([(row[0], bool(self.screening and row[7])) for row in fields])

    @cached_property
    def _values(self) -> Floats:
        return grade_values(self.spec.grades)

    @cached_property
    def _rising_values(self) -> Floats:
        return rising_values(self.spec.grades)

    def _fields(self, prediction: Prediction, greedy: bool) -> Iterator[tuple[Any, ...]]:
        """For each image, a row's fields from `grade_index` on. It works on the whole batch."""
        if prediction.probabilities is None:
            return zip(prediction.walk.tolist(), prediction.confidence.tolist(), strict=True)
        exact = with_offsets(_normalised(prediction.probabilities), self.spec.offsets)
        grade, nothing = self._grade(prediction.walk, exact), [None] * len(prediction)
        unfamiliar = self._unfamiliar(prediction) or nothing
        shares = list(map(tuple, exact.tolist()))
        fields: list[list[Any]] = [grade.tolist(), exact[np.arange(len(grade)), grade].tolist()]
        if greedy:
            fields += [nothing, nothing]
        else:
            fields += [shares, (exact * self._values).sum(1).tolist()]
        fields += [nothing, nothing]  # The error and its code.
        if self.screening:
            fields += map(list, zip(*map(self.screening.of, shares, unfamiliar), strict=True))
        else:
            fields += [nothing, nothing]
        if calibration := self.spec.calibration:
            for end in range_around(grade, exact, calibration.tail):
                fields.append([self.spec.grades[position] for position in end.tolist()])
            fields.append(unfamiliar)
        return zip(*fields, strict=True)

    def _unfamiliar(self, prediction: Prediction) -> list[bool | None] | None:
        limit = self.familiar_limit
        if not (self.familiar and limit and prediction.pooled is not None):
            return None
        marks: list[bool | None] = (~(self.familiar.distances(prediction.pooled) <= limit)).tolist()
        return marks

    def _grade(self, walk: Positions, probabilities: Floats) -> Positions:
        calibration = self.spec.calibration
        if calibration is None:
            return walk
        values = self._rising_values
        grade = grade_by(calibration.rule, probabilities, walk, values, calibration.cuts)
        return np.where(walk < 0, -1, grade)

    def _failed(self, item: Item, cause: str, code: ErrorCode, on_error: OnError) -> Row:
        if on_error == "record" or (on_error == "auto" and not item.direct):
            return Row(
                item.id, error=cause, error_code=code, grades=self.spec.grades, schema=self.schema
            )
        message = f"image {item.id}: {cause}" if item.id.isdigit() else f"{item.id}: {cause}"
        raise BackendError(message) if code == "model_failed" else InputError(message, code)


def _normalised(probabilities: Floats) -> Floats:
    exact = probabilities.astype(float)
    return exact / exact.sum(1, keepdims=True)
