"""An output file that is either whole or absent, and the state that lets its job resume.

`OUT.partial/` holds the job while it is unfinished. `OUT` appears by one rename, beside
`OUT.job.json`, which says what job made it.
"""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import filelock
import msgspec

from .. import atomic
from ..errors import InputError, one_line
from ..rows.columns import Columns, Record
from . import tables
from .journal import Journal

FORMAT_VERSION = 1


class _Job(msgspec.Struct):
    format_version: int
    settings: dict[str, Any] = {}
    sha256: str | None = None  # Of the finished output.
    container_rows: list[str] = []  # Its error rows that stand for a folder or an archive.


class Output:
    """`settings` are all that a row depends on; a job resumes only with the same ones."""

    def __init__(
        self,
        path: Path,
        columns: Columns,
        settings: dict[str, Any],
        *,
        resume: bool,
        overwrite: bool,
    ) -> None:
        self._columns = columns
        self.path, self._kind, self._settings = path, tables.format_of(path), settings
        self.folder = path.with_name(f"{path.name}.partial")
        self._job, self._receipt = self.folder / "job.json", path.with_name(f"{path.name}.job.json")
        self._resume, self._overwrite = resume, overwrite
        self._containers: list[str] = []

    def __enter__(self) -> Self:
        atomic.check_file(self.path)
        atomic.check_file(self._receipt)
        self.folder.mkdir(parents=True, exist_ok=True)
        self._lock = filelock.FileLock(self.folder / "lock")
        try:
            self._lock.acquire(blocking=False)
        except filelock.Timeout as error:
            raise InputError(f"another job is writing {self.path}") from error
        try:
            self._open()
            self.journal = Journal(self.folder, self._columns)
        except BaseException:
            self._release()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self.journal.close()
        finally:
            if not any(segment.stat().st_size for segment in self.folder.glob("rows-*")):
                self._job.unlink(missing_ok=True)  # Nothing to resume, so nothing to trip over.
            self._release()

    def append(self, position: int, is_container: bool, record: Record) -> None:
        self.journal.append(position, is_container, record)
        if is_container:
            self._containers.append(record["id"])

    def finish(self, see: Callable[[Record], None]) -> None:
        """Write the output from the journal. `see` is shown each of its rows."""

        def seen(records: Iterable[Record]) -> Iterator[Record]:
            for record in records:
                see(record)
                yield record

        whole = self.folder / "output"
        with atomic.drafting(whole) as stream:
            tables.write(stream, self._kind, self._columns, seen(self.journal.records()))
        sha256 = _sha256(whole)
        atomic.publish(whole, self.path)
        self._save(self._receipt, sha256)
        self._job.unlink()

    def _open(self) -> None:
        if self._job.exists() and not self._overwrite:
            if not self._resume:
                raise InputError(
                    f"{self.path} is unfinished: --resume carries on, and --overwrite starts again"
                )
            self._load(self._job)
            return
        reopening = self.path.exists() and not self._overwrite
        if reopening and not self._resume:
            raise InputError(f"{self.path} exists: pass --overwrite to replace it")
        self._job.unlink(missing_ok=True)
        for entry in self._own_files():
            entry.unlink()
        if reopening:
            self._reopen()
        self._save(self._job, None)

    def _reopen(self) -> None:
        """Turn a finished output back into a journal, to retry its failures and add new files."""
        if not self._receipt.exists():
            raise InputError(f"{self.path} can't be resumed, since {self._receipt.name} is missing")
        job = self._load(self._receipt)
        if job.sha256 != _sha256(self.path):
            raise InputError(f"{self.path} can't be resumed, since it has been changed")
        journal, containers = Journal(self.folder, self._columns), set(job.container_rows)
        try:
            for position, record in enumerate(tables.read(self.path)):
                journal.append(position, record["id"] in containers, record)
        finally:
            journal.close()

    def _load(self, file: Path) -> _Job:
        try:
            job = msgspec.json.decode(file.read_bytes(), type=_Job)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise InputError(f"{file} is damaged: {one_line(error)}") from error
        if job.format_version > FORMAT_VERSION:
            raise InputError(f"{file} was written by a newer ordfast")
        for name, now in self._settings.items():
            before = job.settings.get(name)
            if before != now:
                change = "other inputs" if name == "inputs" else f"{name} {before}, not {now}"
                raise InputError(f"{self.path} can't be resumed, since it was begun with {change}")
        return job

    def _save(self, file: Path, sha256: str | None) -> None:
        job = _Job(FORMAT_VERSION, self._settings, sha256, self._containers)
        with atomic.writing(file, self.folder / "job.new") as stream:
            stream.write(msgspec.json.encode(job) + b"\n")

    def _own_files(self) -> list[Path]:
        patterns = ("rows-*.jsonl", "reading-*", "output", "job.new")
        return [entry for pattern in patterns for entry in self.folder.glob(pattern)]

    def _release(self) -> None:
        if not self._job.exists():
            for entry in (*self._own_files(), self.folder / "lock"):
                entry.unlink(missing_ok=True)
            if not any(self.folder.iterdir()):
                shutil.rmtree(self.folder, ignore_errors=True)
        self._lock.release()


def _sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
