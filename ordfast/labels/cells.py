"""A label file as rows of text: CSV and its kin, Excel, JSON or Parquet."""

from __future__ import annotations

import csv
import io
import json
import math
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError, one_line
from ..images import formats
from ..sources import names, parquet
from .dataset import NoGradesError
from .embedded import EmbeddedImages

SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".json", ".xlsx", ".parquet")
MARKUP_ADVICE = (
    "ordfast doesn't read XML or HTML. From CVAT, export as ImageNet with the images, which gives "
    "a folder for each grade. From Label Studio, export JSON or CSV. Or save a table as CSV or xlsx"
)
_MARKUP = re.compile(r"\s*<(?:\?xml|!doctype|!--|html|[a-z].*(?:</|/>))", re.IGNORECASE | re.DOTALL)
_SEPARATORS = "\t;,|"
_FIRST_LINES = 60  # They decide the separator.
_NO_VALUE = ("", "nan", "na", "n/a", "null", "#n/a", "<na>")


class Line(NamedTuple):
    number: int
    cells: list[str]


@dataclass
class Sheet:
    """The lines that aren't empty."""

    name: str  # For messages.
    lines: list[Line]
    separator: str | None = None  # If it is text.
    has_header: bool = False  # True if the format itself names the columns.
    title: str = ""  # Of a worksheet.
    image_column: str | None = None  # If the images are inside the file.

    def where(self, line: Line) -> str:
        return f"{self.name}, {'line' if self.separator else 'row'} {line.number}"


def is_blank(cell: str) -> bool:
    return cell.lower() in _NO_VALUE


def is_image_name(cell: str) -> bool:
    return names.extension(cell) in formats.EXTENSIONS


def read_sheets(
    file: Path,
    is_header: Callable[[Sequence[str]], bool],
    embedded: EmbeddedImages,
    image_column: str | None = None,
) -> list[Sheet]:
    """A workbook's visible sheets, or any other file's one. Images inside it go to `embedded`."""
    suffix = file.suffix.lower()
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f"{file} is in a format that ordfast doesn't read: save it as xlsx or CSV")
    with _reading(file):
        if _is_markup(file):
            raise InputError(f"{file} isn't a table: {MARKUP_ADVICE}")
        if parquet.is_parquet(file.name):
            return [_parquet(file, embedded, image_column)]
        if suffix in (".xlsx", ".xlsm"):
            return _workbook(file)
        if suffix in (".json", ".jsonl", ".ndjson"):
            return [_json(file)]
        text = _text(file)
        separator = _separator(text, is_header)
        return [Sheet(str(file), list(_split(file, text, separator)), separator)]


def images_inside(file: Path) -> EmbeddedImages:
    embedded = EmbeddedImages()
    if parquet.is_parquet(file.name):
        with _reading(file):
            _parquet(file, embedded, None)
    return embedded


def plain_rows(file: Path, separator: str) -> list[list[str]]:
    """The rows of a file whose separator is known, and in which a quotation mark is just text."""
    with _reading(file):
        lines = (line for line in _text(file).splitlines() if line.strip())
        split = (line.split(None if separator == " " else separator) for line in lines)
        return [[cell.strip().strip('"') for cell in row] for row in split]


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(f"{file} isn't UTF-8 text: save it as CSV in UTF-8") from error
    except Exception as error:  # A damaged workbook or Parquet file can raise anything.
        raise InputError(f"{file} can't be read: {one_line(error)}") from error


def _is_markup(file: Path) -> bool:
    """By its start too, since a failed download leaves a web page under a table's name."""
    if file.suffix.lower() in (".xml", ".html", ".htm"):
        return True
    if not file.is_file():  # A pipe can be read only once.
        return False
    with file.open("rb") as stream:
        start = stream.read(4096)
    encoding = "utf-16" if start[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    return bool(_MARKUP.match(start.decode(encoding, "replace")))


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig")


def _separator(text: str, is_header: Callable[[Sequence[str]], bool]) -> str:
    """The one that shows a header, or else the one that is on most lines."""
    first = [line[:10_000] for line in text.split("\n", _FIRST_LINES)[:_FIRST_LINES] if line]
    for separator in _SEPARATORS:
        if any(is_header(line.replace('"', "").split(separator)) for line in first):
            return separator
    counts = {mark: sum(mark in line for line in first) for mark in _SEPARATORS}
    best = max(counts, key=counts.__getitem__)
    spaced = sum(" " in line.strip() for line in first)
    return best if 2 * counts[best] >= spaced else " "


def _split(file: Path, text: str, separator: str) -> Iterator[Line]:
    if separator == " ":
        yield from _numbered(map(_words, text.split("\n")))
        return
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield Line(number, cells)
            number = reader.line_num + 1
    except csv.Error as error:
        raise unclosed_quote(f"{file}, line {number}") from error


def unclosed_quote(where: str) -> InputError:
    return InputError(f"{where} opens a quotation mark that takes in the rows below: remove it")


def _words(line: str) -> list[str]:
    """A name at the start of a line may hold spaces, up to its extension."""
    words = [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', line)]
    end = next((n for n, word in enumerate(words[:-1], 1) if is_image_name(word)), 1)
    return [" ".join(words[:end]), *words[end:]]


def _numbered(rows: Iterable[Iterable[Any]], start: int = 1) -> list[Line]:
    lines = (Line(number, list(map(_cell, row))) for number, row in enumerate(rows, start))
    return [line for line in lines if any(line.cells)]


def _cell(value: Any) -> str:
    if isinstance(value, list) and len(value) == 1:
        return _cell(value[0])
    if value is None or value == [] or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip()


def _workbook(file: Path) -> list[Sheet]:
    import openpyxl

    sheets = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of styles and extensions that it would not save.
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
            for page in book.worksheets:
                page.reset_dimensions()  # Some programs state too few rows.
                if page.sheet_state == "visible" and (lines := _numbered(page.values)):
                    sheets.append(Sheet(f"{file}, sheet {page.title}", lines, title=page.title))
    return sheets


def _json(file: Path) -> Sheet:
    """An object on each line, a list of objects, or one object from names to grades."""
    if file.suffix.lower() == ".json":
        records = json.loads(_text(file))
        if isinstance(records, dict):
            records = [
                {"image": name} | (value if isinstance(value, dict) else {"label": value})
                for name, value in records.items()
            ]
    else:
        records = []
        for number, line in enumerate(_text(file).split("\n"), 1):
            try:
                records.append(json.loads(line.strip() or "{}"))
            except ValueError as error:
                raise InputError(f"{file}, line {number} isn't JSON") from error
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise NoGradesError(f"{file} must hold an object for each image")
    records = [row for record in records for row in _flattened(record)]
    header = list(dict.fromkeys(name for record in records for name in record))
    rows = ([record.get(name) for name in header] for record in records)
    return Sheet(str(file), [Line(0, header), *_numbered(rows)], has_header=True)


def _flattened(record: dict[str, Any]) -> list[dict[str, Any]]:
    """A task that Label Studio exported is a row for each annotation. Any other is one row."""
    if not (isinstance(record.get("data"), dict) and "annotations" in record):
        return [record]
    rows = []
    for annotation in record["annotations"]:
        answers = {
            result.get("from_name", "label"): result["value"][kind]
            for result in annotation.get("result", ())
            for kind in ("choices", "rating", "number")
            if kind in result.get("value", ())
        }
        if not annotation.get("was_cancelled"):
            rows.append(record["data"] | answers | {"annotator": annotation.get("completed_by")})
    return rows or [record["data"]]


def _parquet(file: Path, embedded: EmbeddedImages, chosen: str | None) -> Sheet:
    with file.open("rb") as stream:
        table = parquet.open_table(stream)
        of_bytes = parquet.byte_columns(table)
        plain = [name for name in table.schema_arrow.names if name not in of_bytes]
        columns = table.read(plain).to_pydict()
        image = chosen if chosen in of_bytes else None if chosen else parquet.image_column(table)
        if image:
            columns[image] = embedded.add(file, table, image)
    # Hugging Face numbers its classes, often in the alphabet's order, and keeps their names here.
    about = json.loads((table.schema_arrow.metadata or {}).get(b"huggingface", b"{}"))
    for name, feature in about.get("info", {}).get("features", {}).items():
        if name in columns and isinstance(feature, dict) and "names" in feature:
            classes = dict(enumerate(feature["names"]))
            columns[name] = [classes.get(number) for number in columns[name]]
    lines = [Line(0, list(columns)), *_numbered(zip(*columns.values(), strict=True))]
    return Sheet(str(file), lines, has_header=True, image_column=image)
