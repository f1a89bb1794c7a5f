"""Images inside a Parquet file: a column of bytes, or Hugging Face's `{bytes, path}`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice, repeat
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..images import formats
from ..images.limits import check_bytes
from . import names
from .item import Item
from .packed import Opener, as_input_error

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

_DAMAGED = "damaged Parquet file"
_BUFFER_BYTES = 2**20  # Without a buffer, pyarrow reads a row group's whole column at once.


def is_parquet(name: str) -> bool:
    return names.extension(name) in (".parquet", ".pq")


def open_table(stream: Any) -> ParquetFile:
    from pyarrow.parquet import ParquetFile

    return ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)


def byte_columns(table: ParquetFile) -> list[str]:
    from pyarrow import types

    def holds_bytes(kind: Any) -> bool:
        if types.is_struct(kind):
            return any(part.name == "bytes" for part in kind)
        return types.is_binary(kind) or types.is_large_binary(kind) or types.is_binary_view(kind)

    return [column.name for column in table.schema_arrow if holds_bytes(column.type)]


def image_column(table: ParquetFile) -> str | None:
    """The column of bytes called `image`, or else the one whose values are images."""
    columns = byte_columns(table)
    if "image" in columns:
        return "image"
    found = [column for column in columns if _holds_images(table, column)]
    if len(found) > 1:
        raise InputError(f"the images could be in {' or '.join(found)}: call one column image")
    return found[0] if found else None


def _holds_images(table: ParquetFile, column: str) -> bool:
    first = islice(cells(table, column), 8)
    return any(path or formats.sniff((data or b"")[: formats.HEAD_BYTES]) for data, path in first)


def cells(table: ParquetFile, column: str) -> Iterator[tuple[bytes | None, str]]:
    """Each row's bytes, and the path that is stored with them or ""."""
    for group in range(table.num_row_groups):
        yield from zip(_data(table, column, group), _paths(table, column, group), strict=True)


def _mean_size(table: ParquetFile, column: str, group: int) -> int:
    about = table.metadata.row_group(group)
    chunks = map(about.column, range(about.num_columns))
    ours = (chunk for chunk in chunks if chunk.path_in_schema in (column, f"{column}.bytes"))
    return sum(chunk.total_uncompressed_size for chunk in ours) // max(1, about.num_rows)


def _data(table: ParquetFile, column: str, group: int) -> Iterator[bytes | None]:
    size = _mean_size(table, column, group)
    check_bytes(size)
    rows = max(1, min(64, _BUFFER_BYTES // max(1, size)))
    for batch in table.iter_batches(rows, [group], [column], use_threads=False):
        for cell in batch.column(0).to_pylist():
            yield cell["bytes"] if isinstance(cell, dict) else cell


def _paths(table: ParquetFile, column: str, group: int) -> Iterable[str]:
    found = table.read_row_group(group, [f"{column}.path"], use_threads=False)
    if not found.num_columns:
        return repeat("", table.metadata.row_group(group).num_rows)
    return [str(cell["path"] or "") if cell else "" for cell in found.column(0).to_pylist()]


class _Cursor:
    """Reads a row group's bytes only as far as they are asked for."""

    def __init__(self, data: Iterator[bytes | None]) -> None:
        self._data = enumerate(data)
        self._failure = InputError(f"{_DAMAGED}: a row is missing", "corrupt")

    def read(self, wanted: int) -> bytes:
        try:
            found = next((cell for cell in self._data if cell[0] == wanted), None)
        except Exception as error:  # It ends the row group.
            found, self._failure = None, as_input_error(error, _DAMAGED)
        if found is None:
            raise InputError(str(self._failure), self._failure.code)
        if found[1] is None:
            raise InputError("this row holds no image's bytes")
        return found[1]


def member_name(row: int, path: str) -> str:
    """`ROW/NAME`, or just `ROW`: stored names may be missing, and may repeat."""
    name = path.replace("\\", "/").rpartition("/")[2]
    return f"{row}/{names.printable(name)}" if name.strip(".") else str(row)


def members(opener: Opener, file_id: str, skipped: Counter[str] | None) -> Iterator[Item]:
    """An item for each row. A table with no images is counted in `skipped`, or else is an error."""
    row = 0
    try:
        with opener() as (stream, _):
            table = open_table(stream)
            column = image_column(table)
            if column is None and skipped is not None:
                skipped[".parquet"] += 1
                return
            if column is None:
                raise InputError("no column of this Parquet file holds the bytes of images")
            for group in range(table.num_row_groups):
                cursor, size = (
                    _Cursor(_data(table, column, group)),
                    _mean_size(table, column, group),
                )
                stamp = str(table.metadata.row_group(group).total_byte_size)
                for index, path in enumerate(_paths(table, column, group)):
                    name = f"{file_id}/{member_name(row, path)}"
                    yield Item(name, fetch=partial(cursor.read, index), size=size, stamp=stamp)
                    row += 1
    except Exception as error:
        yield Item(file_id, as_input_error(error, _DAMAGED), direct=row == 0, is_container=True)
