"""A label file as rows of text."""

from __future__ import annotations

import csv
from pathlib import Path

from ordfast.errors import InputError, one_line


def cells(file: Path, separator: str) -> list[list[str]]:
    try:
        if file.suffix.lower() == ".parquet":
            import pyarrow.parquet

            table = pyarrow.parquet.read_table(file)
            rows = [table.column_names, *(row.values() for row in table.to_pylist())]
            return [["" if cell is None else str(cell).strip() for cell in row] for row in rows]
        with file.open(encoding="utf-8-sig", newline="") as text:
            lines = csv.reader(text, delimiter=separator, skipinitialspace=True)
            return [[cell.strip() for cell in row] for row in lines]
    except UnicodeError as error:
        raise InputError(f"{file} isn't UTF-8 text: save it as CSV in UTF-8") from error
    except (OSError, csv.Error, ValueError) as error:
        raise InputError(f"{file} can't be read: {one_line(error)}") from error
