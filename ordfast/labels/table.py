"""Labels kept as a table: its header, if it has one, and its rows in any of the usual shapes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..errors import InputError
from .cells import Line, Sheet, is_blank, is_image_name, read_sheets, unclosed_quote
from .columns import (
    LIKELY_LABEL,
    Column,
    Layout,
    choose_columns,
    is_output,
    is_set,
    plain,
    side_in,
    usual_role,
)
from .dataset import Account, Labelled, NoGradesError
from .folders import split_in
from .matching import Finder
from .order import key, number_in

_TITLE_LINES = 20
_SIDE_ENDINGS = {
    "left": ("_left", "-left", "_l", "l", "_os"),
    "right": ("_right", "-right", "_r", "r", "_od"),
}


@dataclass
class Table:
    rows: list[Labelled]
    description: str
    has_votes: bool = False
    guessed: str | None = None  # The column of grades, if its name doesn't say that it is.
    rivals: Sequence[str] = ()  # Other columns that could be the grades.
    is_output: bool = False  # Of `ordfast grade`.
    repeated_ids: Sequence[str] = ()  # Columns that could be the subjects.
    label: str | None = None  # The column of grades, if it was asked for and has a name.


def read_table(file: Path, chosen: Mapping[str, str], find: Finder, account: Account) -> Table:
    """`chosen` names the columns for any of image, label, split and subject."""
    is_header = partial(_is_header, chosen=chosen)
    tables, errors = [], []
    for sheet in read_sheets(file, is_header, find.images.embedded, chosen.get("image")):
        try:
            tables.append((sheet, _read_sheet(sheet, chosen, find)))
        except InputError as error:
            errors.append(error)
            if split_in(sheet.title):
                raise
    if not tables:
        raise errors[0] if errors else NoGradesError(f"{file} is empty")
    splits = [(split, table) for sheet, table in tables if (split := split_in(sheet.title))]
    if len(splits) > 1:
        rows = [row._replace(split=row.split or name) for name, part in splits for row in part.rows]
        description = "; ".join(table.description for _, table in splits)
        first = splits[0][1]
        return Table(
            rows, description, first.has_votes, repeated_ids=first.repeated_ids, label=first.label
        )
    if others := [sheet.title for sheet, _ in tables[1:]]:
        account.problems.append(f"only {tables[0][0].name} is read, and not {', '.join(others)}")
    return tables[0][1]


def _read_sheet(sheet: Sheet, chosen: Mapping[str, str], find: Finder) -> Table:
    _check_quotes(sheet, find)
    header, lines = _header_and_body(sheet, chosen, find)
    if not lines:
        raise NoGradesError(f"{sheet.name} has no rows of images and grades")
    names = header or [f"column {n + 1}" for n in range(_filled(lines[0].cells))]
    for line in lines:
        if any(line.cells[len(names) :]):
            first = "header" if header else "first row"
            raise InputError(f"{sheet.where(line)} has more cells than the {first}")
    columns = [
        Column(name, [line.cells[n] if n < len(line.cells) else "" for line in lines])
        for n, name in enumerate(names)
    ]
    if sheet.image_column:
        chosen = {**chosen, "image": sheet.image_column}
    layout = choose_columns(sheet.name, columns, chosen, find)
    rows = [
        row
        for index, line in enumerate(lines)
        for row in _labelled(layout, index, sheet.where(line), find)
    ]
    has_votes = layout.shape == "votes" or "rater" in layout.others
    listed = ",".join(column.name for column in layout.labels)
    guessed, label = (
        listed if layout.guessed else None,
        listed if header and layout.is_named else None,
    )
    description, rivals = _describe(sheet, layout, bool(header)), [c.name for c in layout.rivals]
    ids = [column.name for column in layout.repeated_ids]
    return Table(rows, description, has_votes, guessed, rivals, is_output(columns), ids, label)


def _filled(cells: Sequence[str]) -> int:
    return max(n for n, cell in enumerate(cells, 1) if cell)


def _check_quotes(sheet: Sheet, find: Finder) -> None:
    """A cell may run over several lines, but not over lines that are rows."""
    if not sheet.separator:
        return
    for line in sheet.lines:
        inner = (text for cell in line.cells for text in cell.split("\n")[1:])
        rows = [[cell.strip(' "') for cell in text.split(sheet.separator)] for text in inner]
        rows = [cells for cells in rows if len(cells) > 1]
        are_alike = len(rows) > 2 and len({len(cells) for cells in rows}) == 1
        are_wide = are_alike and len(rows[0]) >= len(line.cells)
        if are_wide or any(find(cell).paths for cells in rows for cell in cells):
            raise unclosed_quote(sheet.where(line))


def _is_header(cells: Sequence[str], chosen: Mapping[str, str]) -> bool:
    """True if its names leave no doubt."""
    names = set(map(plain, cells))
    roles = {usual_role(cell) for cell in cells}
    roles |= {role for role, name in chosen.items() if plain(name.split(",")[0]) in names}
    roles |= {"label"} if LIKELY_LABEL in roles else set()
    return {"image", "label"} <= roles and not any(map(is_image_name, cells))


def _header_and_body(
    sheet: Sheet, chosen: Mapping[str, str], find: Finder
) -> tuple[list[str], list[Line]]:
    """Above the rows there may be a header, and above that, titles."""
    lines = sheet.lines
    top = lines[:_TITLE_LINES]
    sure = (n for n, line in enumerate(top) if sheet.has_header or _is_header(line.cells, chosen))
    if (start := next(sure, None)) is None:
        wide = [n for n, line in enumerate(top) if sum(map(bool, line.cells)) > 1]
        first = next((n for n in wide if _is_row(lines, n, find)), None)
        if first is None:
            raise NoGradesError(
                f"{sheet.name} has no rows with a grade and an image under {find.images.root}"
            )
        above = [n for n in wide if n < first and len(top[n].cells) >= _filled(top[first].cells)]
        if not above:
            alone = [n for n in range(first) if find(top[n].cells[0]).paths]  # With no grade.
            return [], [top[first], *(top[n] for n in alone), *lines[first + 1 :]]
        start = above[-1]
    header = lines[start].cells
    return header, [line for line in lines[start + 1 :] if line.cells != header]


def _is_row(lines: Sequence[Line], index: int, find: Finder) -> bool:
    """It names an image where the rows below do or, if that is missing, it looks like them."""
    cells = lines[index].cells
    if any(map(is_image_name, cells)):
        return True
    if any(usual_role(cell) == "image" for cell in cells):
        return False
    below = [line.cells for line in lines[index + 1 : index + 100] if line.cells != cells]
    columns = [{row[n] for row in (cells, *below) if n < len(row)} for n in range(len(cells))]
    hits = [sum(bool(find(cell).paths) for cell in column) for column in columns]
    if any(find(cell).paths for cell, count in zip(cells, hits, strict=True) if count == max(hits)):
        return True

    def digits(row: Sequence[str]) -> list[bool]:
        return [any(map(str.isdigit, cell)) for cell in row]

    alike = [row for row in below if digits(row) == digits(cells)]
    return any(row[-1] == cells[-1] or number_in(cells[-1]) is not None for row in alike)


def _labelled(layout: Layout, index: int, where: str, find: Finder) -> Iterator[Labelled]:
    cell = {role: column.values[index] for role, column in layout.others.items()}
    cell = {role: value for role, value in cell.items() if role == "split" or not is_blank(value)}
    names = [column.values[index] for column in layout.images]
    subject = cell.get("subject") or (where if len(names) > 1 else None)
    fold = number_in(cell.get("fold", ""))
    for name, grade in _names_and_grades(layout, names, index, where, find):
        yield Labelled(
            name or where,
            grade,
            _split(layout, cell.get("split"), index, where),
            subject,
            None if fold is None else int(fold),
            cell.get("category", "(blank)") if "category" in layout.others else None,
            folder=cell.get("folder"),
            where=where,
        )


def _split(layout: Layout, cell: str | None, index: int, where: str) -> str | None:
    if layout.flags:
        marked = [split for split, column in layout.flags.items() if is_set(column.values[index])]
        if len(marked) > 1:
            raise InputError(f"{where} is in both {marked[0]} and {marked[1]}")
        rest = next((s for s in ("train", "test", "val") if s not in layout.flags), "train")
        return marked[0] if marked else rest
    if cell is not None and not split_in(cell):
        raise InputError(
            f"{where}: the split {cell[:40]!r} isn't train, val or test: "
            "mend it, or pass --split-column none to have the splits drawn"
        )
    return cell and split_in(cell)


def _names_and_grades(
    layout: Layout, names: list[str], index: int, where: str, find: Finder
) -> list[tuple[str, str]]:
    grades = [column.values[index] for column in layout.labels]
    if layout.shape == "sides" and len(names) == 2:
        pairs = zip(names, grades, strict=True)
        return [(name, grade) for name, grade in pairs if name or not is_blank(grade)]
    if layout.shape == "sides":
        return _sides(names[0], dict(zip(_SIDE_ENDINGS, grades, strict=True)), where, find)
    if layout.shape == "one-hot":
        grades = [column.name for column in layout.labels if is_set(column.values[index])]
        if len(grades) > 1:
            raise InputError(f"{where} marks both {grades[0]} and {grades[1]}")
    grades = [grade for grade in grades if not is_blank(grade)] or [""]
    return [(name, grade) for name in names for grade in grades]


def _sides(name: str, grades: dict[str, str], where: str, find: Finder) -> list[tuple[str, str]]:
    """The row is of one image, with the other side's cell empty, or of one subject."""
    given = {side: grade for side, grade in grades.items() if not is_blank(grade)}
    if not find(name).paths:
        found = []
        for side, grade in given.items():
            spellings = [name + ending for ending in _SIDE_ENDINGS[side]]
            found.append((next((s for s in spellings if find(s).paths), spellings[0]), grade))
        return found or [(name, "")]
    if shown := side_in(Path(name).name):
        return [(name, given.get(shown, ""))]
    if len(set(map(key, given.values()))) > 1:
        raise InputError(
            f"{where} has a grade for each side, and {name} doesn't say which it shows: "
            "choose with --label-column"
        )
    return [(name, next(iter(given.values()), ""))]


def _describe(sheet: Sheet, layout: Layout, has_header: bool) -> str:
    shapes = {"one": "", "one-hot": " (one-hot)", "sides": " (by side)", "votes": " (votes)"}
    parts = {"images": layout.images, "grades": layout.labels}
    parts |= {f"{role}s": [c] for role, c in layout.others.items() if role != "category"}
    parts |= {"splits": list(layout.flags.values())} if layout.flags else {}
    texts = [f"{what} in {'/'.join(c.name[:40] for c in found)}" for what, found in parts.items()]
    texts[1] += shapes[layout.shape]
    return f"{sheet.name}{'' if has_header else ', which has no header'}: {', '.join(texts)}"
