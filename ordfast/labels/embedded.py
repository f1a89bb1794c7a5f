"""Images from inside a Parquet file, which can only be read in order, for use in any order."""

from __future__ import annotations

import os
import tempfile
import weakref
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..mutex import Mutex
from ..sources import parquet

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile


class _Spool:
    """A temporary file with no name, which goes when the last of its images does."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (closed by the finaliser)
        self._lock = Mutex()
        weakref.finalize(self, self._file.close)

    def append(self, data: bytes) -> int:
        start = self._file.seek(0, os.SEEK_END)
        self._file.write(data)
        return start

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)


@dataclass(frozen=True, slots=True)
class Embedded:
    spool: _Spool
    start: int
    size: int

    def read(self) -> bytes:
        return self.spool.read(self.start, self.size)


class EmbeddedImages(dict[Path, Embedded]):
    """By the id that grading gives them."""

    @cached_property
    def _spool(self) -> _Spool:
        return _Spool()

    def add(self, file: Path, table: ParquetFile, column: str) -> list[str]:
        """Copy a column's images. Returns each row's id or, if it has no bytes, its path."""
        names = []
        for row, (data, stored_path) in enumerate(parquet.cells(table, column)):
            if isinstance(data, InputError):
                raise InputError(f"{file}, row {row}: {data}", data.code)
            if data is None:
                names.append(stored_path)
            else:
                path = Path(os.path.normpath(file), parquet.member_name(row, stored_path))
                self[path] = Embedded(self._spool, self._spool.append(data), len(data))
                names.append(str(path))
        return names
