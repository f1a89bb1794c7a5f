"""The table of subjects beside an output: it replaces no one's file, and outlives no rows."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from .. import atomic
from ..errors import InputError
from . import tables

COUNTS = ("subject", "images", "errors")
_OF_A_MODEL = {"grade", "grade_index", "at_least", "flagged", "unfamiliar", "decided_by"}


def table_beside(output: Path) -> Path:
    return output.with_name(f"{output.stem}.subjects{output.suffix}")


def check_table(file: Path, *, wanted: bool, resume: bool, overwrite: bool) -> None:
    if wanted:
        atomic.check_output(file, overwrite or _is_empty(file) or (resume and _is_ours(file)))
    elif not overwrite and _is_ours(file):
        raise InputError(
            f"{file} would no longer match the rows: pass --by-subject to write it again, "
            "or move it away"
        )


def outdate_table(file: Path, *, wanted: bool) -> list[str]:
    """Just before the rows are replaced. Returns lines for the user."""
    if not file.is_file() or not (wanted or _is_ours(file)):
        return []
    atomic.write_bytes(file, b"")  # Its link, mount and permissions stay for the new table.
    if wanted:
        return []
    with suppress(OSError):
        file.unlink()
    return [f"Removed {file}, which was of the earlier rows"]


def _is_empty(file: Path) -> bool:
    return file.is_file() and not file.stat().st_size


def _is_ours(file: Path) -> bool:
    """By its columns, so one that a person has added a column to is theirs."""
    if not file.is_file():
        return False
    try:
        columns = list(next(iter(tables.read(file))))
    except Exception:  # Another program's file can raise anything.
        return False
    others = {name.rpartition(".")[2] for name in columns[len(COUNTS) :]}
    return tuple(columns[: len(COUNTS)]) == COUNTS and {"decided_by"} <= others <= _OF_A_MODEL
