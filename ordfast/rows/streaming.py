"""Rows as they come, with the images that were taken from the source and got none."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import Any

from ..engine.orders import Part
from ..sources.blocking import Source
from ..sources.item import Item
from .row import AnyRow

Grade = Callable[[Iterable[Item]], Generator[Part, None, None]]
RowsOf = Callable[[Part], Iterator[Any]]


class Stream(Generator[AnyRow, None, None]):
    """A generator of rows. It reads ahead, so one that ends early may have `unanswered` images."""

    def __init__(self, source: Source, grade: Grade, rows_of: RowsOf) -> None:
        self._source = source
        self._rows: Generator[AnyRow, None, None] = _rows(source, grade, rows_of)

    @property
    def unanswered(self) -> list[tuple[str, Any]]:
        """As `(id, input)` pairs, in order, which `predict` and `stream` take."""
        return self._source.unanswered()

    def __next__(self) -> AnyRow:
        return next(self._rows)

    def send(self, value: None) -> AnyRow:
        return self._rows.send(value)

    def throw(self, *error: Any) -> AnyRow:
        return self._rows.throw(*error)

    def close(self) -> None:
        self._rows.close()


def _rows(source: Source, grade: Grade, rows_of: RowsOf) -> Generator[Any, None, None]:
    with closing(source), closing(grade(source.items())) as parts:
        for part in parts:
            rows = rows_of(part)
            for _ in part.items:
                source.answered()  # First, since an error that is raised answers it too.
                yield next(rows)
