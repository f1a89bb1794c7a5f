"""A table with a row for each subject, from a job's output, in the same memory however long."""

from __future__ import annotations

import math
import os
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import groupby
from pathlib import Path
from statistics import fmean

import msgspec

from .. import atomic
from ..errors import InputError
from ..labels.dataset import Account, problem
from ..model.calibration import Pooling
from ..rows.columns import Columns, Record, own_record
from . import tables
from .job import Job, Scale
from .pictured import Pictured, path_of
from .subjects_file import table_beside

_POOLED = ("grade_index", "score", "at_least", "unfamiliar")
# `count` is the number of failures that a row of `images` stands for, or else 1. An image that is
# its own subject has no `folder`.
_SCHEMA = """
    create table images (subject text, folder blob, record blob, count integer);
    create table failures (id text, folder blob, record blob, is_container integer);
"""


def write_subjects(
    job: Job, output: Path, containers: Collection[str], pooling: Pooling, rule: str
) -> tuple[list[str], list[str]]:
    """Returns lines and warnings for the user. The rows are sorted by subject in a temporary file.

    `containers` are the ids of the error rows that stand for a folder or an archive.
    """
    account, file = Account(), table_beside(output)

    def ids() -> Iterator[str]:
        return (record["id"] for record in tables.read(output) if record["id"] not in containers)

    try:
        pictured = Pictured(job, ids, rule, account)
    except InputError as error:
        raise InputError(
            f"{error}. The images' rows are in {output}, and --resume keeps them", error.code
        ) from error
    columns: Columns = {"subject": str, "images": int, "errors": int}
    for scale in job.scales:
        columns |= {scale.prefix + name: kind for name, kind in _columns(scale).items()}
    kept = ["id", "error_code", *(s.prefix + name for s in job.scales for name in _POOLED)]
    count = 0

    def rows(ordered: Iterable[tuple[str, bytes, int]]) -> Iterator[Record]:
        nonlocal count
        for subject, group in groupby(ordered, key=lambda entry: entry[0]):
            images, total, errors = [], 0, 0
            for _, data, number in group:
                images.append(dict(zip(kept, msgspec.msgpack.decode(data), strict=True)))
                total += number
                errors += number * bool(images[-1]["error_code"])
            row = {"subject": subject, "images": total, "errors": errors}
            for scale in job.scales:
                own = [own_record(image, scale.prefix) for image in images]
                pooled = _pooled(own, scale, pooling)
                row |= {scale.prefix + name: pooled[name] for name in _columns(scale)}
            count += 1
            yield row

    with closing(sqlite3.connect("")) as scratch:
        scratch.executescript(_SCHEMA)
        for record in tables.read(output):
            item_id, failed = record["id"], bool(record["error_code"])
            data = msgspec.msgpack.encode([record.get(name) for name in kept])
            folder = _key(path_of(item_id).parent)
            if item_id in containers:
                scratch.execute("insert into failures values (?, ?, ?, 1)", (item_id, folder, data))
            elif subject := pictured.subject_of(item_id, failed=failed):
                scratch.execute("insert into images values (?, ?, ?, 1)", (subject, folder, data))
            elif failed and pictured.rule != "none":
                scratch.execute("insert into failures values (?, ?, ?, 0)", (item_id, folder, data))
            else:
                scratch.execute("insert into images values (?, null, ?, 1)", (item_id, data))
        warnings = _attribute_failures(scratch, pictured)
        with atomic.writing(file) as stream:
            query = "select subject, record, count from images order by subject, rowid"
            tables.write(stream, tables.format_of(file), columns, rows(scratch.execute(query)))
    return [*account.notes, f"Wrote {file}, with {count:,} subjects"], warnings


def _attribute_failures(scratch: sqlite3.Connection, pictured: Pictured) -> list[str]:
    """Count each failure that has no subject against those whose it may be. Returns warnings."""
    if not scratch.execute("select 1 from failures").fetchone():
        return []
    scratch.execute("create index by_folder on images (folder, subject)")
    scratch.execute("create index failures_by_folder on failures (folder)")
    broken, unknown = [], []

    def under(folder: Path, most: int = -1) -> list[str]:
        query = "select distinct subject from images where folder >= ? and folder < ? limit ?"
        bounds = _key(folder), _key(folder)[:-1] + b"0"  # The character after "/".
        return [subject for (subject,) in scratch.execute(query, (*bounds, most))]

    def beside(path: Path) -> list[str]:
        """Those in its folder, or else the only one under the nearest folder that has any."""
        query = "select distinct subject from images where folder = ?"
        if found := [subject for (subject,) in scratch.execute(query, (_key(path.parent),))]:
            return found
        nearest = next(filter(None, (under(folder, 2) for folder in path.parents)), [])
        return nearest if len(nearest) == 1 else []

    def add(subjects: Iterable[str], record: bytes, count: int) -> None:
        entries = ((subject, record, count) for subject in subjects)
        scratch.executemany("insert into images values (?, null, ?, ?)", entries)

    for item_id, record in scratch.execute("select id, record from failures where is_container"):
        path, owner = path_of(item_id), pictured.owner_of(item_id)
        add(under(path) or ([owner] if owner else beside(path)), record, 1)
        broken.append(item_id)
    by_folder = (
        "select min(id), folder, record, count(*) from failures where not is_container "
        "group by folder"
    )
    for item_id, folder, record, count in scratch.execute(by_folder):
        if subjects := beside(path_of(item_id)):
            add(subjects, record, count)
            continue
        query = "select id, record from failures where folder = ? and not is_container"
        for own_id, data in scratch.execute(query, (folder,)):
            add([own_id], data, 1)
            unknown.append(own_id)
    return [
        *problem(
            "these weren't read to their end, so the table may lack subjects or images", broken
        ),
        *problem(
            "these failed, and nothing says whose they are, so each is its own subject", unknown
        ),
    ]


def _key(folder: Path) -> bytes:
    return os.fsencode(folder.as_posix().rstrip("/") + "/")


def _columns(scale: Scale) -> Columns:
    columns: Columns = {"grade": str, "grade_index": int}
    if scale.screening:
        columns |= {"at_least": float, "flagged": bool}
    if scale.spec.calibration:
        columns |= {"unfamiliar": bool}
    return columns | {"decided_by": str}


def _pooled(images: Sequence[Record], scale: Scale, pooling: Pooling) -> Record:
    """As `eval --by-subject` pools them. One that failed, or is unfamiliar, flags its subject."""
    graded = [image for image in images if image["grade_index"] is not None]
    doubtful = [image for image in images if image["grade_index"] is None or image["unfamiliar"]]
    marks = [image["unfamiliar"] for image in graded if image["unfamiliar"] is not None]
    row: Record = {"grade": None, "grade_index": None, "at_least": None}
    deciding, reached = (doubtful or graded)[0], False
    if graded:
        pool = max if pooling == "worst" else fmean
        position = math.floor(pool([image["grade_index"] for image in graded]) + 0.5)
        row |= {"grade": scale.spec.grades[position], "grade_index": position}
        if scale.screening:
            row["at_least"] = pool([image["at_least"] for image in graded])
            reached = row["at_least"] >= scale.screening.threshold
        if reached:
            deciding = max(graded, key=lambda image: image["at_least"])
        elif not (scale.screening and doubtful):
            deciding = max(graded, key=lambda image: (image["grade_index"], image["score"] or 0))
    row |= {"flagged": reached or bool(doubtful), "unfamiliar": max(marks, default=None)}
    return row | {"decided_by": deciding["id"]}
