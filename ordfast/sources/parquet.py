"""Images inside a Parquet file: a column of bytes, or Hugging Face's `{bytes, path}`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ..errors import InputError, one_line
from ..images import formats
from ..images.files import is_disk_failure, unreachable
from ..images.limits import check_bytes
from . import names
from .item import Item
from .packed import Opener

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

_ROWS_AT_ONCE = 8
_BUFFER_BYTES = 2**20  # Without a buffer, pyarrow reads a row group's whole column at once.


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
    for row, (data, path) in enumerate(cells(table, column)):
        if path or (data and formats.sniff(data[: formats.HEAD_BYTES])):
            return True
        if row == _ROWS_AT_ONCE:
            break
    return False


def cells(table: ParquetFile, column: str) -> Iterator[tuple[bytes | None, str]]:
    """Each row's bytes, and the path that is stored with them or ""."""
    for index in range(table.num_row_groups):
        group = table.metadata.row_group(index)
        for chunk in map(group.column, range(group.num_columns)):
            if chunk.path_in_schema in (column, f"{column}.bytes"):
                check_bytes(chunk.total_uncompressed_size // max(1, group.num_rows))
        for batch in table.iter_batches(_ROWS_AT_ONCE, [index], [column], use_threads=False):
            for cell in batch.column(0).to_pylist():
                if isinstance(cell, dict):
                    yield cell["bytes"], str(cell.get("path") or "")
                else:
                    yield cell, ""


def member_name(row: int, path: str) -> str:
    """`ROW/NAME`, or just `ROW`: stored names may be missing, and may repeat."""
    name = path.replace("\\", "/").rpartition("/")[2]
    return f"{row}/{names.printable(name)}" if name.strip(".") else str(row)


def members(opener: Opener, file_id: str, skipped: Counter[str] | None) -> Iterator[Item]:
    """An item for each row. A table with no images is counted in `skipped`, or else is an error."""
    read_any = False
    try:
        with opener() as stream:
            table = open_table(stream)
            column = image_column(table)
            if column is None and skipped is not None:
                skipped[".parquet"] += 1
                return
            if column is None:
                raise InputError("no column of this Parquet file holds the bytes of images")
            for row, (data, path) in enumerate(cells(table, column)):
                read_any = True
                name = f"{file_id}/{member_name(row, path)}"
                if data is None:
                    yield Item(name, InputError("this row holds no image's bytes"))
                else:
                    yield Item(name, data, size=len(data))
    except Exception as error:
        yield Item(file_id, as_input_error(error), direct=not read_any, is_container=True)


def as_input_error(error: Exception) -> InputError:
    if isinstance(error, InputError):
        return error
    if is_disk_failure(error):
        return unreachable(error)
    return InputError(f"damaged Parquet file: {one_line(error)}", "corrupt")
