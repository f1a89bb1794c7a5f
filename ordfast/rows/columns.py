"""The one schema of a row: its columns' names, types and order, in every output."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pyarrow

Record = dict[str, Any]  # A row as an output file holds it.
Columns = dict[str, type]

_BEFORE_PROBABILITIES: Columns = {"id": str, "grade": str, "grade_index": int, "confidence": float}
_AFTER_PROBABILITIES: Columns = {"score": float, "error": str, "error_code": str}
_SCREENING: Columns = {"at_least": float, "flagged": bool}
_CALIBRATED: Columns = {"grade_low": str, "grade_high": str, "unfamiliar": bool}
_KNOWN = _BEFORE_PROBABILITIES | _AFTER_PROBABILITIES | _SCREENING | _CALIBRATED


class Schema(NamedTuple):
    """Which columns a model's rows have."""

    grades: tuple[str, ...] = ()
    screening: bool = False
    calibrated: bool = False

    @property
    def columns(self) -> Columns:
        return dict(_columns(self))

    def record(self, row: Any) -> Record:
        """A `Row`'s fields, with `probabilities` spread over `p_<grade>`."""
        shares = iter(row.probabilities or ())
        return {
            name: getattr(row, name) if name in _KNOWN else next(shares, None)
            for name in _columns(self)
        }


@functools.lru_cache
def _columns(schema: Schema) -> Columns:
    probabilities: Columns = {f"p_{grade}": float for grade in schema.grades}
    columns = _BEFORE_PROBABILITIES | probabilities | _AFTER_PROBABILITIES
    if schema.screening:
        columns |= _SCREENING
    if schema.calibrated:
        columns |= _CALIBRATED
    return columns


def type_of(column: str) -> type:
    """By its name alone, for reading a file back. A column that isn't ours is text."""
    return float if column.startswith("p_") else _KNOWN.get(column, str)


def arrow_schema(columns: Columns) -> pyarrow.Schema:
    import pyarrow

    names = {str: "string", int: "int64", float: "float64", bool: "bool"}
    return pyarrow.schema([(name, names[kind]) for name, kind in columns.items()])
