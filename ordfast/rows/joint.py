"""Several models' rows for one image, as one row."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..engine.orders import Part
from ..engine.prediction import Wanted
from ..errors import ErrorCode
from .columns import SHARED, Columns, Record, joint_columns
from .making import OnError, RowMaker
from .row import Row


@dataclass(frozen=True)
class JointRow:
    """`row["severity"]` is the `Row` that the model of that name gives alone."""

    rows: Mapping[str, Row]

    def __getitem__(self, model: str) -> Row:
        return self.rows[model]

    @property
    def id(self) -> str:
        return self._telling.id

    @property
    def error(self) -> str | None:
        return self._telling.error

    @property
    def error_code(self) -> ErrorCode | None:
        return self._telling.error_code

    @property
    def grade(self) -> dict[str, str | None]:
        return {name: row.grade for name, row in self.rows.items()}

    def to_dict(self) -> Record:
        record = {"id": self.id, "error": self.error, "error_code": self.error_code}
        for name, row in self.rows.items():
            record |= {f"{name}.{k}": v for k, v in row.to_dict().items() if k not in SHARED}
        return record

    @cached_property
    def _telling(self) -> Row:
        """The first that failed, if any did."""
        return max(self.rows.values(), key=lambda row: row.error is not None)


@dataclass(frozen=True)
class JointRowMaker:
    makers: Mapping[str, RowMaker]

    @property
    def schema(self) -> JointRowMaker:
        return self

    @property
    def columns(self) -> Columns:
        return joint_columns({name: maker.schema for name, maker in self.makers.items()})

    def wanted(self, greedy: bool) -> Wanted:
        return Wanted(greedy)

    def rows(self, part: Part, greedy: bool, on_error: OnError) -> Iterator[JointRow]:
        joint: Any = part.prediction
        predictions = joint.each if joint else [None] * len(self.makers)
        each = (
            maker.rows(part._replace(prediction=prediction), greedy, on_error)
            for maker, prediction in zip(self.makers.values(), predictions, strict=True)
        )
        for rows in zip(*each, strict=True):
            yield JointRow(dict(zip(self.makers, rows, strict=True)))
