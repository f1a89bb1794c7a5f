"""Labels kept as a table with a column of images and a column of grades."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ordfast.errors import InputError

from .cells import cells
from .dataset import SPLIT_NAMES

# A column's usual names, the most telling first.
_COLUMNS = {
    "image": "image imagepath imagename imagefile path filepath filename file imageid idcode id",
    "label": "label grade level diagnosis class target",
    "split": "split subset partition set",
    "subject": "subject subjectid patient patientid",
}
_TITLE_ROWS = 20


class Labelled(NamedTuple):
    """A row of a label file, whose image is still just a name."""

    name: str
    grade: str
    split: str | None = None
    subject: str | None = None
    fold: int | None = None
    category: str | None = None


def read_table(file: Path, chosen: Mapping[str, str]) -> Iterator[Labelled]:
    """`chosen` names the columns for any of image, label, split and subject."""
    if unknown := chosen.keys() - _COLUMNS.keys():
        raise InputError(f"the columns are {', '.join(_COLUMNS)}, not {min(unknown)}")
    for separator in ",;\t":
        table = cells(file, separator)
        for start, header in enumerate(table[:_TITLE_ROWS]):
            if columns := _columns(file, header, chosen):
                return _rows(file, table, start, columns)
    *names, last = ({"image": "image", "label": "label"} | dict(chosen)).values()
    raise InputError(
        f"{file} needs a header row with the columns {', '.join(names)} and {last}; "
        "--image-column and --label-column take other names"
    )


def _plain(name: str) -> str:
    return re.sub(r"[\s_#-]", "", name.lower())


def _columns(file: Path, header: Sequence[str], chosen: Mapping[str, str]) -> dict[str, int] | None:
    names, taken = [_plain(cell) for cell in header], set(map(_plain, chosen.values()))
    found = {
        role: [name for name in usual.split() if name in names and name not in taken]
        for role, usual in _COLUMNS.items()
    }
    found |= {role: [_plain(name)] for role, name in chosen.items()}
    if not (found["image"] and found["label"] and taken <= set(names)):
        return None
    if len(found["label"]) > 1 and found["label"][0] != "label":
        rivals = " or ".join(found["label"])
        raise InputError(f"the grades in {file} could be {rivals}: choose with --label-column")
    for name, *_ in filter(None, found.values()):
        if names.count(name) > 1:
            raise InputError(f"{file} has two columns called {header[names.index(name)]}")
    return {role: names.index(matches[0]) for role, matches in found.items() if matches}


def _rows(
    file: Path, table: list[list[str]], start: int, columns: dict[str, int]
) -> Iterator[Labelled]:
    header = table[start]
    for number, row in enumerate(table[start + 1 :], start + 2):
        if any(row[len(header) :]):
            raise InputError(f"{file}, row {number} has more cells than the header")
        if not any(row) or row == header:
            continue
        cell = {role: row[index] if index < len(row) else "" for role, index in columns.items()}
        split = SPLIT_NAMES.get(cell.get("split", "").lower())
        if "split" in cell and not split:
            raise InputError(
                f"{file}, row {number}: the split {cell['split']!r} isn't train, val or test"
            )
        yield Labelled(
            cell["image"] or f"row {number}", cell["label"], split, cell.get("subject") or None
        )
