"""Rows as CSV, JSON Lines or Parquet, with the same columns in each."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from ..errors import InputError, OptionError, one_line
from ..model.scale import grade_numbers
from ..mutex import Mutex
from ..rows.columns import Columns, Record, arrow_schema, type_of
from ..text import FORMULA_STARTS

FORMATS = (".csv", ".jsonl", ".parquet")
_ROW_GROUP = 8192
_ROW_GROUP_CHARACTERS = 2**23  # Of its ids and errors.
_csv_limit_lock = Mutex()


def format_of(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise OptionError(f"{path} must end in {', '.join(FORMATS[:-1])} or {FORMATS[-1]}")
    return path.suffix.lower()


def write(stream: IO[bytes], kind: str, columns: Columns, records: Iterable[Record]) -> None:
    if kind == ".parquet":
        import pyarrow.parquet

        schema, records = arrow_schema(columns), iter(records)
        with pyarrow.parquet.ParquetWriter(stream, schema) as parquet:
            while group := _row_group(records):
                parquet.write_table(pyarrow.Table.from_pylist(group, schema))
    elif kind == ".jsonl":
        stream.writelines(f"{json.dumps(record)}\n".encode() for record in records)
    else:
        stream.writelines(csv_lines(columns, records))


def _row_group(records: Iterator[Record]) -> list[Record]:
    group, characters = [], 0
    for record in records:
        group.append(record)
        characters += sum(len(record.get(text) or "") for text in ("id", "subject", "error"))
        if len(group) == _ROW_GROUP or characters > _ROW_GROUP_CHARACTERS:
            break
    return group


def csv_lines(columns: Columns, records: Iterable[Record]) -> Iterator[bytes]:
    """The header comes with the first row, so that a job which fails at once prints nothing."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    for record in records:
        writer.writerow([_cell(record[name]) for name in columns])
        yield text.getvalue().encode()
        text.seek(0)
        text.truncate()
    yield text.getvalue().encode()


def csv_cell(text: str) -> str:
    """As it stands in a line of CSV."""
    csv.writer(line := io.StringIO()).writerow([_cell(text)])
    return line.getvalue().removesuffix("\r\n")


def _cell(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str) and _looks_like_formula(value):
        return f"'{value}"
    return value


def _looks_like_formula(text: str) -> bool:
    return text.lstrip("'").startswith(FORMULA_STARTS) and not grade_numbers([text])


def read(path: Path) -> Generator[Record, None, None]:
    """The rows of a file that `write` made, or that a spreadsheet has saved since."""
    kind = format_of(path)
    try:
        if kind == ".parquet":
            import pyarrow.parquet

            with path.open("rb") as stream:
                table = pyarrow.parquet.ParquetFile(stream)
                for group in range(table.num_row_groups):
                    for batch in table.iter_batches(_ROW_GROUP, [group]):
                        yield from batch.to_pylist()
            return
        with path.open(encoding="utf-8-sig", newline="") as text:
            if kind == ".jsonl":
                yield from (json.loads(line) for line in text if line.strip())
                return
            rows = csv.reader(text, strict=True)
            header = [name.strip() for name in _next_row(rows) or []]
            if not {"id", "subject"} & set(header):
                raise ValueError("its first row isn't ordfast's header, with commas between names")
            for cells in filter(any, iter(lambda: _next_row(rows), None)):
                if len(cells) != len(header):
                    raise ValueError(
                        f"line {rows.line_num} has {len(cells)} of {len(header)} cells"
                    )
                yield {name: _value(name, cell) for name, cell in zip(header, cells, strict=True)}
    except UnicodeError as error:
        raise InputError(f"{path} isn't UTF-8 text") from error
    except (OSError, ValueError, csv.Error) as error:
        raise InputError(f"{path} can't be read: {one_line(error)}") from error


def _next_row(rows: Iterator[list[str]]) -> list[str] | None:
    """With cells of any length. csv's limit is the whole process's, so it is put back at once."""
    with _csv_limit_lock:
        limit = csv.field_size_limit(2**31 - 1)
        try:
            return next(rows, None)
        finally:
            csv.field_size_limit(limit)


def _value(name: str, cell: str) -> Any:
    kind = type_of(name)
    if not cell:
        return None
    if kind is str:
        return cell.removeprefix("'") if _looks_like_formula(cell) else cell
    return cell.lower() == "true" if kind is bool else kind(cell)
