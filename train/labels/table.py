"""Labels kept as a table with a column of images and a column of grades."""

from __future__ import annotations

import csv
import io
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ordfast.errors import InputError, one_line

from .dataset import SPLIT_NAMES, Example, problem
from .folders import images_under

# A column's usual names, the most telling first.
_COLUMNS = {
    "image": "image imagepath imagename imagefile path filepath filename file imageid idcode img id",
    "label": "label grade level diagnosis class target",
    "split": "split subset partition set",
    "subject": "subject subjectid patient patientid",
}
_TITLE_ROWS = 20
_NO_VALUE = ("", "nan", "na", "n/a", "null", "#n/a")


def read_table(file: Path, root: Path) -> tuple[list[Example], list[str]]:
    """Names in the table are looked for under `root`, then beside the table."""
    find = _Finder(root, file.parent)
    examples, missing, blank = [], [], []
    for number, row in _rows(file):
        name, grade, split = row["image"], row["label"], row.get("split")
        if split is not None and split.lower() not in SPLIT_NAMES:
            raise InputError(f"{file}, row {number}: the split {split!r} isn't train, val or test")
        if grade.lower() in _NO_VALUE:
            blank.append(name or f"row {number}")
        elif path := find(name):
            split = split and SPLIT_NAMES[split.lower()]
            examples.append(Example(path, grade, split, row.get("subject") or None))
        else:
            missing.append(name or f"row {number}")
    problems = problem("left out, since the image is missing", missing)
    problems += problem("left out, since the grade is empty", blank)
    if not examples:
        raise InputError("; ".join([f"{file} labels no image under {root}", *problems]))
    return examples, problems


def _rows(file: Path) -> list[tuple[int, dict[str, str]]]:
    try:
        for table in _readings(file):
            for start, header in enumerate(table[:_TITLE_ROWS]):
                if columns := _columns(file, header):
                    return _records(file, table, start, columns)
    except UnicodeError as error:
        raise InputError(f"{file} isn't UTF-8 text: save it as CSV in UTF-8") from error
    except (OSError, csv.Error, ValueError) as error:
        raise InputError(f"{file} can't be read: {one_line(error)}") from error
    raise InputError(f"{file} needs a header row with the columns image and label")


def _readings(file: Path) -> list[list[list[str]]]:
    """The table's cells, once for each separator that it might use."""
    if file.suffix.lower() == ".parquet":
        import pyarrow.parquet

        table = pyarrow.parquet.read_table(file)
        rows = [["" if v is None else str(v) for v in row.values()] for row in table.to_pylist()]
        return [[table.column_names, *rows]]
    text = file.read_text(encoding="utf-8-sig")
    return [
        list(csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True))
        for mark in ",;\t"
        if mark in text
    ]


def _columns(file: Path, header: Sequence[str]) -> dict[str, int] | None:
    cells = [re.sub(r"[\s_#-]", "", cell.lower()) for cell in header]
    columns = {}
    for role, usual in _COLUMNS.items():
        if name := next((name for name in usual.split() if name in cells), None):
            columns[role] = cells.index(name)
    if not {"image", "label"} <= columns.keys():
        return None
    for index in columns.values():
        if cells.count(cells[index]) > 1:
            raise InputError(f"{file} has two columns called {header[index].strip()}")
    return columns


def _records(
    file: Path, table: list[list[str]], start: int, columns: dict[str, int]
) -> list[tuple[int, dict[str, str]]]:
    records, header = [], [cell.strip() for cell in table[start]]
    for number, row in enumerate(table[start + 1 :], start + 2):
        cells = [cell.strip() for cell in row] + [""] * (len(header) - len(row))
        if any(cells[len(header) :]):
            raise InputError(f"{file}, row {number} has more cells than the header")
        if any(cells) and cells != header:
            records.append((number, {role: cells[index] for role, index in columns.items()}))
    return records


class _Finder:
    """Resolves a name that may lack its folder or its extension."""

    def __init__(self, *roots: Path) -> None:
        self._roots = roots
        self._by_name: dict[str, list[Path]] | None = None

    def __call__(self, name: str) -> Path | None:
        name = name.replace("\\", "/")
        for root in self._roots:
            if os.path.isfile(root / name):
                return Path(os.path.normpath(root / name))
        if self._by_name is None:
            self._by_name = defaultdict(list)
            for path in images_under(self._roots[0]):
                for short in {path.name, path.stem}:
                    self._by_name[short.casefold()].append(path)
        folders = Path(name.casefold()).parts[:-1]
        matches = [
            path
            for path in self._by_name.get(Path(name).name.casefold(), [])
            if not folders or Path(str(path).casefold()).parts[-1 - len(folders) : -1] == folders
        ]
        if len(matches) > 1:
            raise InputError(f"the label for {name} could mean {matches[0]} or {matches[1]}")
        return matches[0] if matches else None
