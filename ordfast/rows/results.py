"""The rows of one call."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, MissingExtraError
from ..model.scale import position_of, tail
from .columns import Schema, arrow_schema
from .row import AnyRow

if TYPE_CHECKING:
    import pyarrow


class Results(Sequence[AnyRow]):
    """Rows in input order."""

    def __init__(
        self,
        rows: Iterable[AnyRow],
        grades: Sequence[str],
        schema: Schema | None = None,
        index: Any = None,
    ) -> None:
        self._rows, self._index = list(rows), index  # Of pandas, if the images were a Series.
        self.grades = tuple(grades)
        first = self._rows[0].schema if self._rows and not schema else None
        self._schema = schema or first or Schema(self.grades)

    @overload
    def __getitem__(self, index: int) -> AnyRow: ...
    @overload
    def __getitem__(self, index: slice) -> Results[AnyRow]: ...
    def __getitem__(self, index: int | slice) -> AnyRow | Results[AnyRow]:
        if isinstance(index, slice):
            labels = None if self._index is None else self._index[index]
            return Results(self._rows[index], self.grades, self._schema, labels)
        return self._rows[index]

    def __len__(self) -> int:
        return len(self._rows)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Results | list) and self._rows == list(other)

    def __repr__(self) -> str:
        shown = [f"{row.id}: {row.grade or row.error_code}" for row in self._rows[:5]]
        if len(self) > 5:
            shown.append("...")
        return f"<Results of {len(self):,}: {', '.join(shown)}>"

    def at_least(self, grade: str | int) -> NDArray[np.float64]:
        """Each row's probability of that grade or a higher one; NaN for a row with an error."""
        if not self.grades:
            raise InputError("these rows are of several models: each row[NAME] has its own figures")
        first = position_of(grade, self.grades)
        if any(row.probabilities is None and row.error is None for row in self._rows):
            raise InputError("at_least needs probabilities, which greedy=True doesn't give")
        return np.array(
            [tail(row.probabilities, first) if row.probabilities else np.nan for row in self._rows]
        )

    def to_arrow(self) -> pyarrow.Table:
        import pyarrow

        schema = arrow_schema(self._schema.columns)
        return pyarrow.Table.from_pylist([row.to_dict() for row in self._rows], schema)

    def to_pandas(self) -> Any:
        try:
            import pandas
        except ModuleNotFoundError as error:
            raise MissingExtraError("to_pandas needs pandas: run pip install pandas") from error
        import pyarrow

        # Positions stay whole numbers where error rows leave gaps.
        table = self.to_arrow().to_pandas(types_mapper={pyarrow.int64(): pandas.Int64Dtype()}.get)
        return table if self._index is None else table.set_axis(self._index)
