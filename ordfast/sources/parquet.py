"""Images inside a Parquet file: a column of bytes, or Hugging Face's `{bytes, path}`."""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice, repeat
from typing import IO, TYPE_CHECKING, Any

from ..errors import InputError
from ..images import formats
from ..images.limits import MAX_BYTES
from . import names, parquet_cells
from .item import Item
from .packed import LARGE, Opener, as_input_error
from .parquet_cells import DAMAGED, Cell
from .parquet_pages import BOMB_RATIO, DICTIONARY, Page, pages

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

_BUFFER_BYTES = 2**20  # Without a buffer, pyarrow reads a row group's whole column at once.


def is_parquet(name: str) -> bool:
    return names.extension(name) in (".parquet", ".pq")


def open_table(stream: IO[bytes]) -> ParquetFile:
    from pyarrow.parquet import ParquetFile

    table = ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
    table.stream = stream  # For the headers of its pages.
    return table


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
    starts = {column: _start_of(table, column) for column in columns}
    found = [column for column in columns if "image" in starts[column]]
    found = found or [column for column in columns if "unread" in starts[column]]
    if len(found) > 1:
        raise InputError(f"the images could be in {' or '.join(found)}: call one column image")
    return found[0] if found else None


def _start_of(table: ParquetFile, column: str) -> set[str]:
    """Whether an "image" is among its first cells, and whether one of them is "unread"."""
    kinds = set()
    for data, path in islice(cells(table, column), 8):
        if path or (isinstance(data, bytes) and formats.sniff(data[: formats.HEAD_BYTES])):
            return {"image"}
        if isinstance(data, InputError):
            kinds.add("unread")
    return kinds


def cells(table: ParquetFile, column: str) -> Iterator[tuple[Cell, str]]:
    """Each row's bytes or why it has none, and the path that is stored with them or ""."""
    for group in range(table.num_row_groups):
        yield from zip(_data(table, column, group), _paths(table, column, group), strict=True)


def _leaf(table: ParquetFile, *paths: str) -> int | None:
    """The number of the stored column that has one of these paths."""
    return next((n for n in range(len(table.schema)) if table.schema.column(n).path in paths), None)


def _mean_size(table: ParquetFile, leaf: int | None, group: int) -> int:
    about = table.metadata.row_group(group)
    size = 0 if leaf is None else about.column(leaf).total_uncompressed_size
    return size // max(1, about.num_rows)


def _data(table: ParquetFile, column: str, group: int) -> Iterator[Cell]:
    leaf = _leaf(table, column, f"{column}.bytes")
    if leaf is None:
        raise InputError(f"{column}.bytes isn't a column of bytes")
    yield from _values(table, leaf, group, MAX_BYTES)


def _paths(table: ParquetFile, column: str, group: int) -> Iterable[str]:
    """A path that is too long to be a name is left out."""

    def text(cell: Any) -> str:
        path = "" if isinstance(cell, InputError) else str(cell or "")
        return path if len(path) <= names.MAX_LENGTH else ""

    leaf = _leaf(table, f"{column}.path")
    if leaf is None:
        return repeat("", table.metadata.row_group(group).num_rows)
    return map(text, _values(table, leaf, group, names.MAX_LENGTH))


def _values(table: ParquetFile, leaf: int, group: int, limit: int) -> Iterator[Any]:
    """By pyarrow, unless a page may hold a cell that is past the limit or is mostly filler."""
    about, field = table.metadata.row_group(group), table.schema.column(leaf)
    chunk, largest = about.column(leaf), 1
    listed = partial(pages, table.stream, chunk, about.num_rows)
    if field.physical_type == "BYTE_ARRAY" and not field.max_repetition_level and about.num_rows:
        largest = _largest_page(table.stream, chunk, listed(), limit)
    if not largest:
        is_text = field.logical_type.type == "STRING"
        for cell in parquet_cells.read(table.stream, listed(), field.max_definition_level, limit):
            yield cell.decode() if is_text and isinstance(cell, bytes) else cell
        return
    # Any number of rows may repeat the largest cell, however small their mean is as stored.
    rows = min(64, _BUFFER_BYTES // max(1, _mean_size(table, leaf, group)), LARGE // largest)
    for batch in table.iter_batches(max(1, rows), [group], [field.path], use_threads=False):
        for cell in batch.column(0).to_pylist():
            yield cell[field.name] if isinstance(cell, dict) else cell


def _largest_page(stream: IO[bytes], chunk: Any, listed: Iterable[Page], limit: int) -> int:
    """A bound on the size of a cell, or 0 if a page is damaged or isn't safe to inflate whole."""
    stored, size = chunk.total_compressed_size, chunk.total_uncompressed_size
    is_remote = not isinstance(getattr(stream, "raw", stream), io.FileIO)
    if is_remote and stored > _BUFFER_BYTES and _is_safe(stored, size, limit):
        return max(1, size)  # The footer's word is taken: the headers would cost a second download.
    largest = 1
    try:
        for page in listed:
            is_overfull = page.kind == DICTIONARY and 4 * page.cells > page.size
            if is_overfull or not _is_safe(page.stored, page.size, limit):
                return 0
            largest = max(largest, page.size)
    except (LookupError, ValueError, TypeError):
        return 0
    return largest


def _is_safe(stored: int, size: int, limit: int) -> bool:
    return size <= LARGE or size <= min(limit, BOMB_RATIO * stored)


class _Cursor:
    """Reads a row group's bytes only as far as they are asked for."""

    def __init__(self, data: Iterator[Cell]) -> None:
        self._data = enumerate(data)
        self._failure = InputError(f"{DAMAGED}: a row is missing", "corrupt")

    def read(self, wanted: int) -> bytes:
        try:
            cell = next((cell for row, cell in self._data if row == wanted), self._failure)
        except Exception as error:  # It ends the row group.
            cell = self._failure = as_input_error(error, DAMAGED)
        if isinstance(cell, InputError):
            raise InputError(str(cell), cell.code)
        if cell is None:
            raise InputError("this row holds no image's bytes")
        return cell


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
            leaf = _leaf(table, column, f"{column}.bytes")
            for group in range(table.num_row_groups):
                cursor, size = _Cursor(_data(table, column, group)), _mean_size(table, leaf, group)
                stamp = str(table.metadata.row_group(group).total_byte_size)
                for index, path in enumerate(_paths(table, column, group)):
                    name = f"{file_id}/{member_name(row, path)}"
                    yield Item(name, fetch=partial(cursor.read, index), size=size, stamp=stamp)
                    row += 1
    except Exception as error:
        yield Item(file_id, as_input_error(error, DAMAGED), direct=row == 0, is_container=True)
