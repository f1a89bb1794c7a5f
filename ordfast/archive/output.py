"""An output file that is either whole or absent, and the state that lets its job resume.

`OUT.partial/` holds the job while it is unfinished. `OUT` appears by one rename, beside
`OUT.job.json`, which says what job made it.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from itertools import count, repeat
from pathlib import Path
from typing import IO, Annotated, Any, Self

import msgspec

from .. import atomic
from ..errors import InputError, one_line
from ..locks import held
from ..rows.columns import Columns, Record
from . import suspects, tables
from .ids import UNKNOWN
from .journal import Journal
from .notes import RECEIPT_START, Notes, receipt_of, sha256_of
from .segments import Entry, SegmentWriter, next_number, segments_in

FORMAT_VERSION = 3
PRECISION, BACKEND = "--precision", "--backend"
_PLACE = struct.Struct(">QQ")  # A row's position in the listing, and its input's stamp.


class _Job(msgspec.Struct, omit_defaults=True):
    format_version: int
    settings: dict[str, Any] = {}
    first_checked: Annotated[int, msgspec.Meta(ge=0, lt=10**6)] = 0  # Earlier segments: version 1.
    sha256: str | None = None  # Of the finished output.
    container_rows: list[str] = []  # Its error rows that stand for a folder or an archive.
    places: str | None = None  # `_PLACE` for each of its rows, in hexadecimal.
    notes: Notes | None = None  # For its report.


class Output:
    """`settings` are all that a row depends on; a job resumes only with the same ones.

    Their precision may be `auto`. `precision` is then that of the job's earlier grades, if any.
    """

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
        self.path, self._kind = path, tables.format_of(path)
        self._settings = {name: value for name, value in settings.items() if name != PRECISION}
        self.precision: str = settings.get(PRECISION, "auto")
        self.backend: str | None = None  # That gave its grades, if they are in int8.
        self.has_grades_of_unknown_precision = False
        self.containers: list[str] = []  # Once finished, its error rows for a folder or an archive.
        self.folder = path.with_name(f"{path.name}.partial")
        self._job, self._receipt = self.folder / "job.json", receipt_of(path)
        self._resume, self._overwrite = resume, overwrite

    def __enter__(self) -> Self:
        atomic.check_file(self.path)
        atomic.check_file(self._receipt)
        self.folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            stack.callback(self._remove_empty_folder)
            stack.enter_context(held(self.folder / "lock", f"another job is writing {self.path}"))
            stack.callback(self._drop_what_cannot_resume)
            if not self._overwrite:
                self._open()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._cleanup:
            if hasattr(self, "journal"):
                self.journal.close()
            if not any(segment.stat().st_size for segment in segments_in(self.folder)):
                self._job.unlink(missing_ok=True)  # Nothing to resume, so nothing to trip over.

    def begin(self, precision: str, backend: str | None = None) -> None:
        """Record the job, now that its model has loaded. Only now is an old one given up."""
        if self._overwrite:
            self._open()
        self.precision, self.backend = precision, backend if "int8" in precision else None
        job = _Job(FORMAT_VERSION, self._recorded(), self._first_checked)
        with atomic.writing(self._job, self.folder / "job.new") as stream:
            stream.write(msgspec.json.encode(job) + b"\n")

    def finish(
        self,
        see: Callable[[Record], None],
        notes: Callable[[], Notes] = Notes,
        is_gone: Callable[[str], bool] = lambda item_id: False,
    ) -> None:
        """Write the output from the journal. `see` is shown each row, before `notes` is asked."""
        whole, containers = self.folder / "output", self.containers

        def records(receipt: IO[bytes]) -> Iterator[Record]:
            for position, is_container, record, stamp in self.journal.entries():
                if is_gone(record["id"]):
                    continue
                if record.get("unfamiliar") and "flagged" in record:  # Version 2 cleared some.
                    record["flagged"] = True
                see(record)
                receipt.write(_PLACE.pack(position, stamp).hex().encode())
                if is_container:
                    containers.append(record["id"])
                yield record

        with atomic.writing(self._receipt, self.folder / "job.new") as receipt:
            receipt.write(RECEIPT_START)  # Streamed, so that memory doesn't grow with the rows.
            with atomic.drafting(whole) as stream:
                tables.write(stream, self._kind, self._columns, records(receipt))
            job = _Job(
                FORMAT_VERSION,
                self._recorded(),
                sha256=sha256_of(whole),
                container_rows=containers,
                notes=notes(),
            )
            receipt.write(b'",' + msgspec.json.encode(job)[1:] + b"\n")
            receipt.flush()
            atomic.publish(whole, self.path)
        self._job.unlink()

    def _recorded(self) -> dict[str, Any]:
        backend = {BACKEND: self.backend} if self.backend else {}
        return self._settings | {PRECISION: self.precision} | backend

    def _open(self) -> None:
        job = None
        if self._job.exists() and not self._overwrite:
            if not self._resume:
                raise InputError(
                    f"{self.path} is unfinished: --resume carries on, and --overwrite starts again"
                )
            job = self._load(self._job)
            if job.format_version == 1:
                job.first_checked = next_number(self.folder)
        else:
            reopening = self.path.exists() and not self._overwrite
            if reopening and not self._resume:
                raise InputError(f"{self.path} exists: pass --overwrite to replace it")
            self._job.unlink(missing_ok=True)
            for entry in self._own_files():
                entry.unlink()
            if reopening and self.path.stat().st_size:  # A file to be mounted is first made empty.
                job = self._reopen()
        self._first_checked = job.first_checked if job else 0
        self.journal = Journal(self.folder, self._columns, self._first_checked)
        try:
            if job and len(self.journal.done):  # Errors bind no precision: a NaN may need another.
                self._keep_precision(job.settings.get(PRECISION))
                self.backend = job.settings.get(BACKEND)
        except InputError:
            self.journal.close()
            raise

    def _keep_precision(self, before: object) -> None:
        if before == "auto":  # Version 1 recorded what was asked for, and not what ran.
            self.has_grades_of_unknown_precision = True
        elif self.precision in ("auto", before):
            self.precision = str(before)
        else:
            raise self._begun_with(f"{PRECISION} {before}, not {self.precision}")

    def _reopen(self) -> _Job:
        """Turn a finished output back into a journal, to retry its failures and add new files."""
        if not self._receipt.exists():
            raise InputError(f"{self.path} can't be resumed, since {self._receipt.name} is missing")
        job = self._load(self._receipt)
        if job.sha256 != sha256_of(self.path):
            raise InputError(f"{self.path} can't be resumed, since it has been changed")
        segment, dangerous = SegmentWriter(self.folder, 0), []
        try:
            for entry in self._entries_of(job):
                segment.append(entry)
                if suspects.failed_its_trial(entry[2]):
                    dangerous.append(entry[2]["id"])
        finally:
            segment.close()
        suspects.remember(self.folder, dangerous)
        return msgspec.structs.replace(job, first_checked=0, places=None, notes=None)

    def _entries_of(self, job: _Job) -> Iterator[Entry]:
        containers = set(job.container_rows)
        places: Iterator[tuple[Any, ...]] = zip(count(), repeat(UNKNOWN))
        try:
            if job.places is not None:
                places = _PLACE.iter_unpack(bytes.fromhex(job.places))
            for record in tables.read(self.path):
                position, stamp = next(places)
                yield position, record["id"] in containers, record, stamp
        except (ValueError, struct.error, StopIteration) as error:
            raise InputError(f"{self._receipt} is damaged: its places don't fit") from error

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
                raise self._begun_with(change)
        return job

    def _begun_with(self, change: str) -> InputError:
        return InputError(f"{self.path} can't be resumed, since it was begun with {change}")

    def _own_files(self) -> list[Path]:
        patterns = ("rows-*.jsonl", *suspects.FILES, "output", "job.new")
        return [entry for pattern in patterns for entry in self.folder.glob(pattern)]

    def _drop_what_cannot_resume(self) -> None:
        if not self._job.exists():
            for entry in self._own_files():
                entry.unlink(missing_ok=True)

    def _remove_empty_folder(self) -> None:
        with suppress(OSError):
            self.folder.rmdir()
