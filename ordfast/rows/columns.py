"""The one schema of a row: its columns' names, types and order, in every output."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pyarrow

Record = dict[str, Any]  # A row as an output file holds it.
Columns = dict[str, type]

SHARED = ("id", "error", "error_code")  # Among several models.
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
    if ".p_" in column or column.rpartition(".")[2] not in _KNOWN:
        return float if ".p_" in f".{column}" else str
    return _KNOWN[column.rpartition(".")[2]]


def joint_columns(schemas: Mapping[str, Schema]) -> Columns:
    """Of several models: those that they share, and then each one's own behind its name."""
    columns: Columns = dict.fromkeys(SHARED, str)
    for name, schema in schemas.items():
        columns |= {f"{name}.{k}": kind for k, kind in schema.columns.items() if k not in SHARED}
    return columns


def prefixes_in(columns: Iterable[str]) -> list[str]:
    """What starts each model's own columns: for a lone model, nothing."""
    return [name.removesuffix("grade_index") for name in columns if name.endswith("grade_index")]


def own_record(record: Record, prefix: str) -> Record:
    """As that model gives it alone."""
    if not prefix:
        return record
    own = {name.removeprefix(prefix): v for name, v in record.items() if name.startswith(prefix)}
    failed = own.get("grade_index") is None
    return own | {name: record.get(name) if failed or name == "id" else None for name in SHARED}


def arrow_schema(columns: Columns) -> pyarrow.Schema:
    import pyarrow

    names = {str: "string", int: "int64", float: "float64", bool: "bool"}
    return pyarrow.schema([(name, names[kind]) for name, kind in columns.items()])
