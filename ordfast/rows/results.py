"""Rows: what grading gives for each input."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from ..errors import ErrorCode, InputError, MissingExtraError

if TYPE_CHECKING:
    import pyarrow

Record = dict[str, Any]  # A row as an output file holds it.
Columns = dict[str, type]


@dataclass(frozen=True, slots=True)
class Row:
    """One input's grade, or why it has none. What doesn't apply is None."""

    id: str
    grade: str | None = None
    grade_index: int | None = None
    confidence: float | None = None
    probabilities: tuple[float, ...] | None = None
    score: float | None = None
    error: str | None = None
    error_code: ErrorCode | None = None
    grades: tuple[str, ...] = field(default=(), repr=False, kw_only=True)

    def to_dict(self) -> Record:
        """The columns of an output file, with `probabilities` spread over `p_<grade>`."""
        spread = self.probabilities or (None,) * len(self.grades)
        return {
            "id": self.id,
            "grade": self.grade,
            "grade_index": self.grade_index,
            "confidence": self.confidence,
            **{f"p_{grade}": p for grade, p in zip(self.grades, spread, strict=True)},
            "score": self.score,
            "error": self.error,
            "error_code": self.error_code,
        }


class Results(Sequence[Row]):
    """Rows in input order."""

    def __init__(self, rows: Iterable[Row], grades: Sequence[str]) -> None:
        self._rows = list(rows)
        self.grades = tuple(grades)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> Results: ...
    def __getitem__(self, index: int | slice) -> Row | Results:
        if isinstance(index, slice):
            return Results(self._rows[index], self.grades)
        return self._rows[index]

    def __len__(self) -> int:
        return len(self._rows)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Results | list) and self._rows == list(other)

    def __repr__(self) -> str:
        shown = [f"{row.id}: {row.grade or row.error_code}" for row in self._rows[:5]]
        return f"<Results of {len(self):,}: {', '.join(shown + ['...'] * (len(self) > 5))}>"

    def at_least(self, grade: str | int) -> NDArray[np.float64]:
        """Each row's probability of that grade or a higher one; NaN for a row with an error."""
        first = position_of(grade, self.grades)
        if any(row.probabilities is None and row.error is None for row in self._rows):
            raise InputError("at_least needs probabilities, which greedy=True doesn't give")
        return np.array(
            [tail(row.probabilities, first) if row.probabilities else np.nan for row in self._rows]
        )

    def to_arrow(self) -> pyarrow.Table:
        import pyarrow

        schema = arrow_schema(columns(self.grades))
        return pyarrow.Table.from_pylist([row.to_dict() for row in self._rows], schema)

    def to_pandas(self) -> Any:
        try:
            import pandas
        except ModuleNotFoundError as error:
            raise MissingExtraError("to_pandas needs pandas: run pip install pandas") from error
        import pyarrow

        # Positions stay whole numbers where error rows leave gaps.
        return self.to_arrow().to_pandas(types_mapper={pyarrow.int64(): pandas.Int64Dtype()}.get)


def columns(grades: Sequence[str]) -> Columns:
    return {
        **{"id": str, "grade": str, "grade_index": int, "confidence": float},
        **{f"p_{grade}": float for grade in grades},
        **{"score": float, "error": str, "error_code": str},
    }


def arrow_schema(kinds: Columns) -> pyarrow.Schema:
    import pyarrow

    names = {str: "string", int: "int64", float: "float64", bool: "bool"}
    return pyarrow.schema([(name, names[kind]) for name, kind in kinds.items()])


def grade_numbers(grades: Sequence[str]) -> list[float] | None:
    """The grades' own numbers, if all of them are numbers."""
    try:
        numbers = [float(grade.replace("_", "?")) for grade in grades]  # 0_2 is a range, not 2.
    except ValueError:
        return None
    return numbers if all(map(math.isfinite, numbers)) else None


def position_of(grade: str | int, grades: Sequence[str]) -> int:
    """A grade by its name. An int is a position only where no grade could be mistaken for it."""
    if str(grade) in grades:
        return grades.index(str(grade))
    if isinstance(grade, int) and 0 <= grade < len(grades) and not grade_numbers(grades):
        return grade
    raise InputError(f"{grade} is not one of the grades {', '.join(grades)}")


def tail(probabilities: Sequence[float], first: int) -> float:
    return 1.0 if first == 0 else min(1.0, math.fsum(probabilities[first:]))
