"""Running a job, here or on Ray: to a file that can be resumed, or as a stream of records."""

from __future__ import annotations

import threading
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import BackendError, InputError, OrdfastError
from ..meter import Meter
from ..model.calibration import Pooling
from ..rows.columns import Record
from .ids import IdSet
from .job import Job, LocalRunner, Runner, Tally, watched
from .models import Models
from .output import Output
from .segments import Entry
from .selection import Listed
from .subjects_file import check_table, outdate_table, table_beside
from .summary import notes_on

_SECONDS_BEFORE_COUNTING = 2  # A short job is over by then.


@dataclass
class JobRun:
    """`loading` holds the options of `ordfast.load`. `ray` is "local", or a cluster's address.

    With `by_subject`, a file gets a table of subjects beside it, found by the rule `subjects`.
    """

    job: Job
    models: Models
    loading: dict[str, Any]
    ray: str | None
    meter: Meter
    by_subject: Pooling | None = None
    subjects: str = "auto"
    tally: Tally = field(default_factory=Tally)
    notes: list[str] = field(default_factory=list)  # On that table, to follow the summary.

    def records(self) -> Generator[Record, None, None]:
        with (
            self._runner(self.loading) as runner,
            closing(runner.run(self.job, IdSet(), self.tally, None)) as entries,
        ):
            for _, _, record, _ in self._tracked(watched(entries, self.tally.listed, IdSet()), 0):
                self.tally.see(record)
                yield record

    def to_file(self, path: Path, *, resume: bool, overwrite: bool) -> None:
        settings = self.job.settings(path, self.models.model_id, self.loading["precision"])
        if self.by_subject:
            from .pictured import check_rule  # Only now, so that other jobs start sooner.

            check_rule(self.job.selection, self.subjects)
        with Output(path, self.job.columns, settings, resume=resume, overwrite=overwrite) as output:
            wanted = bool(self.by_subject)
            check_table(table_beside(path), wanted=wanted, resume=resume, overwrite=overwrite)
            self._grade_into(output)
            if self.by_subject:
                from .subjects import write_subjects

                self.notes, warnings = write_subjects(
                    self.job, path, set(output.containers), self.by_subject, self.subjects
                )
                self.meter.warn(*warnings)

    def _grade_into(self, output: Output) -> None:
        with self._runner_for(output) as runner:
            journal = output.journal
            if len(journal.done):
                self.meter.say(f"Resuming: {len(journal.done):,} rows are done")
            if len(journal.failed_before):
                self.meter.say("Trying again the inputs that had errors")
            try:
                self._write(runner, output)
            except BaseException as error:
                if self.tally.count or len(journal.done) or not isinstance(error, Exception):
                    error.add_note(
                        f"The rows so far are saved in {output.folder}: run the command again "
                        "with --resume, and without --overwrite, to carry on"
                    )
                raise

    def _write(self, runner: Runner, output: Output) -> None:
        job, tally, journal = self.job, self.tally, output.journal
        entries = runner.run(job, journal.done, tally, output.folder)
        checked = watched(entries, tally.listed, journal.failed_before)
        with closing(entries), closing(self._tracked(checked, len(journal.done))) as tracked:
            for entry in tracked:
                with tally.clock("writing"):
                    journal.append(entry)
        notes = partial(
            notes_on, job, self.models, runner.precision, tally, self.meter.warnings, output.path
        )
        with tally.clock("writing"):
            self.notes = outdate_table(table_beside(output.path), wanted=bool(self.by_subject))
            output.finish(tally.see, notes, tally.listed.tables.is_gone)

    @contextmanager
    def _runner(self, loading: dict[str, Any]) -> Iterator[Runner]:
        models = self.models
        if self.ray is None:
            grader = models.load(report=self.meter.say, **loading)
            self.meter.say(f"Model {grader.description}")
            yield LocalRunner(grader)
            return
        from .ray import on_ray

        address = None if self.ray == "local" else self.ray
        with on_ray(address, models, loading, self.meter.say) as runner:
            where = f"on Ray ({self.ray}), {runner.description}"
            self.meter.say(f"Model {models.name} ({models.model_id}) {where}")
            yield runner

    @contextmanager
    def _runner_for(self, output: Output) -> Iterator[Runner]:
        """One in the precision of the output's earlier grades, so that no output mixes two.

        Each back end has an int8 of its own, so that is kept too.
        """
        with ExitStack() as stack:
            try:
                pinned = self.loading | {"precision": output.precision}
                runner = stack.enter_context(self._runner(pinned))
                if output.backend not in (None, "auto", runner.backend):
                    if self.loading["backend"] != "auto":
                        raise InputError(
                            f"{output.path} can't be resumed, since it was begun in int8 with "
                            f"--backend {output.backend}, not {runner.backend}"
                        )
                    stack.close()
                    runner = stack.enter_context(self._runner(pinned | {"backend": output.backend}))
            except BackendError as error:
                if output.precision != self.loading["precision"]:
                    error.add_note(
                        f"{output.path} was begun in {output.precision}, and must go on in it"
                    )
                raise
            if output.has_grades_of_unknown_precision:
                self.meter.warn(
                    f"the ordfast that began {output.path} didn't record its precision; "
                    f"it goes on in {runner.precision}"
                )
            output.begin(runner.precision, runner.backend)
            yield runner

    def _tracked(self, entries: Iterable[Entry], done: int) -> Generator[Entry, None, None]:
        selection, errors = self.job.selection, 0
        stage = self.tally.stage = self.meter.begin("Grading", None, done, unit="images")

        def count_inputs() -> None:
            with suppress(OrdfastError):  # The job itself meets the same error, and reports it.
                stage.total = sum(1 for _ in selection.items(IdSet(), Listed()))

        counter = threading.Timer(_SECONDS_BEFORE_COUNTING, count_inputs)
        counter.daemon = True
        if selection.is_cheap_to_count:
            counter.start()
        try:
            for entry in entries:
                stage.advance()
                if entry[2]["error"] is not None:
                    errors += 1
                    stage.note = f"{errors:,} errors"
                self.tally.now.see(entry[2])
                yield entry
        finally:
            counter.cancel()
