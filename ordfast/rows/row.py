"""What grading gives for each input."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, TypeVar

from ..errors import ErrorCode
from .columns import Record, Schema

AnyRow = TypeVar("AnyRow", bound=Any)  # A `Row`, or several models' `JointRow`.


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
    at_least: float | None = None
    flagged: bool | None = None
    grade_low: str | None = None
    grade_high: str | None = None
    unfamiliar: bool | None = None
    _: KW_ONLY
    grades: tuple[str, ...] = field(default=(), repr=False)
    schema: Schema | None = field(default=None, repr=False, compare=False)

    def to_dict(self) -> Record:
        """The columns of an output file, with `probabilities` spread over `p_<grade>`."""
        return (self.schema or Schema(self.grades)).record(self)
