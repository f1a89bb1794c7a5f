"""`ordfast grade`."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import BackendError, InputError
from ..images import MAX_PIXELS
from ..jobs import tables
from ..jobs.ids import IdSet
from ..jobs.job import Job, LocalRunner, Runner, Tally, watched
from ..jobs.notes import Notes
from ..jobs.output import Output
from ..jobs.selection import Selection
from ..model.folder import DEFAULT_MODEL, ModelFolder
from ..rows.columns import Record
from ..rows.screening import screening_of
from . import terminal
from .progress import Progress, print_table
from .summary import notes_on, print_summary
from .terminal import (
    AUTO,
    Backend,
    BatchSize,
    Device,
    MaxPixels,
    Model,
    Precision,
    Threads,
    Warnings,
    say,
)

_RAY_ADDRESS = re.compile(r"auto|local|ray://.+|[\w.\-\[\]:]+:\d+")


def command(
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="INPUT...",
            help="Images, folders, globs, zips, tars, s3:// or https:// URLs; - reads them from "
            "standard input, one on each line.",
        ),
    ] = None,
    model: Model = DEFAULT_MODEL,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="Write the rows to a .csv, .jsonl or .parquet file, instead of printing them.",
        ),
    ] = None,
    lists: Annotated[
        list[str] | None,
        typer.Option("--list", metavar="FILE", help="A text file with an input on each line."),
    ] = None,
    resume: Annotated[
        bool,
        typer.Option(
            "--resume",
            help="Skip the images that the output already has. It is safe on a first run too.",
        ),
    ] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the output.")] = False,
    greedy: Annotated[
        bool,
        typer.Option(
            "--greedy",
            help="Give only the grade and its confidence. It is faster for an uncalibrated "
            "model with many grades.",
        ),
    ] = False,
    at_least: Annotated[
        str | None,
        typer.Option(
            metavar="GRADE",
            help="Add the columns at_least (the probability of this grade or higher) and flagged.",
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="P",
            help="Flag a row if at_least reaches P. The default is the model's threshold, or "
            "else 0.5.",
        ),
    ] = None,
    shard: Annotated[
        str | None,
        typer.Option(
            metavar="I/N",
            help="Split the inputs into N parts, and grade only part I, counted from 0.",
        ),
    ] = None,
    ray: Annotated[
        str | None,
        typer.Option(metavar="[ADDRESS]", help="Run on Ray: a new local cluster, or this one."),
    ] = None,
    device: Device = "auto",
    backend: Backend = AUTO,
    precision: Precision = AUTO,
    batch_size: BatchSize = None,
    threads: Threads = None,
    max_pixels: MaxPixels = MAX_PIXELS,
) -> None:
    """Grade images. Exit status 3 means that some inputs have error rows.

    Example: ordfast grade scans/ --model knee-model -o grades.csv --resume
    """
    inputs, lists = inputs or [], lists or []
    for wrong, why in (
        (not inputs and not lists, "give at least one INPUT, or --list"),
        (resume and overwrite, "pass either --resume or --overwrite, not both"),
        (resume and not output, "--resume needs -o, the file to carry on"),
        (
            output and output.suffix.lower() not in tables.FORMATS,
            "-o must end in .csv, .jsonl or .parquet",
        ),
        (at_least is not None and greedy, "--at-least needs probabilities, which --greedy lacks"),
        (shard and ray, "pass either --shard or --ray, not both"),
    ):
        if wrong:
            raise typer.BadParameter(why)
    terminal.check_screening(None, threshold)
    # A text file can't be an image, so it can only be meant as a list.
    listing = [text for text in inputs if text == "-" or _is_list(text)]
    typed = tuple(text for text in inputs if text not in listing)
    selection = Selection(typed, (*listing, *lists), _parse_shard(shard))
    selection.check()

    folder = ModelFolder(model)
    try:
        screening_of(folder.spec, at_least, threshold)
    except InputError as error:
        raise typer.BadParameter(str(error)) from error
    job = Job(selection, folder.spec, greedy, at_least, threshold, max_pixels)
    loading = {"device": device, "backend": str(backend), "precision": str(precision)}
    sizes = {"batch_size": batch_size, "threads": threads, "max_pixels": max_pixels}

    tally, warn = Tally(), Warnings()
    if output is None:
        with _runner(folder, loading | sizes, ray) as runner:
            progress = _to_standard_output(job, runner, tally)
    else:
        settings = job.settings(output, folder.model_id, str(precision))
        with (
            Output(output, job.columns, settings, resume=resume, overwrite=overwrite) as target,
            _runner_for(target, folder, loading | sizes, ray, warn) as runner,
        ):
            notes = partial(notes_on, job, folder, runner.precision, tally, warn.said)
            progress = _to_file(job, runner, tally, target, notes)
    print_summary(job, tally, progress)
    if tally.errors:
        raise typer.Exit(terminal.EXIT_SOME_ERRORS)


def with_ray_address(arguments: list[str]) -> list[str]:
    """`--ray` may come without its value, which the command-line library can't express."""
    following = [*arguments[1:], ""]
    return [
        "--ray=local" if word == "--ray" and not _RAY_ADDRESS.fullmatch(after) else word
        for word, after in zip(arguments, following, strict=False)
    ]


def _is_list(text: str) -> bool:
    return text.lower().endswith((".txt", ".lst", ".list")) and os.path.isfile(text)


def _parse_shard(text: str | None) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", "0/1" if text is None else text)
    if not found or int(found[1]) >= int(found[2]):
        raise typer.BadParameter("must be I/N, with I from 0 to N-1", param_hint="--shard")
    return int(found[1]), int(found[2])


@contextmanager
def _runner(folder: ModelFolder, loading: dict[str, Any], ray: str | None) -> Iterator[Runner]:
    if ray is None:
        grader = terminal.load(folder.name, **loading)
        if grader.model_id != folder.model_id:
            raise InputError(f"{folder.name} changed while it was being loaded")
        yield LocalRunner(grader)
        return
    from ..jobs.ray import on_ray

    with on_ray(None if ray == "local" else ray, folder, loading, say) as runner:
        say(f"Model {folder.name} ({folder.model_id}) on Ray ({ray}), {runner.description}")
        yield runner


@contextmanager
def _runner_for(
    target: Output, folder: ModelFolder, loading: dict[str, Any], ray: str | None, warn: Warnings
) -> Iterator[Runner]:
    """One in the precision of the output's earlier grades, so that no output mixes two."""
    with ExitStack() as stack:
        try:
            pinned = loading | {"precision": target.precision}
            runner = stack.enter_context(_runner(folder, pinned, ray))
        except BackendError as error:
            if target.precision != loading["precision"]:
                error.add_note(
                    f"{target.path} was begun in {target.precision}, and must go on in it"
                )
            raise
        if target.has_grades_of_unknown_precision:
            warn(
                f"the ordfast that began {target.path} didn't record its precision; "
                f"it goes on in {runner.precision}"
            )
        target.begin(runner.precision)
        yield runner


def _to_standard_output(job: Job, runner: Runner, tally: Tally) -> Progress:
    progress = Progress(job.selection, 0, shown=not sys.stdout.isatty())

    def records() -> Iterator[Record]:
        with closing(runner.run(job, IdSet(), tally, None)) as entries:
            for _, _, record, _ in progress.track(watched(entries, tally.listed, IdSet())):
                tally.see(record)
                yield record

    if sys.stdout.isatty():
        print_table(job, records())
    else:
        for line in tables.csv_lines(job.columns, records()):
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()
    return progress


def _to_file(
    job: Job, runner: Runner, tally: Tally, target: Output, notes: Callable[[], Notes]
) -> Progress:
    journal = target.journal
    if len(journal.done):
        say(f"Resuming: {len(journal.done):,} rows are done")
    if len(journal.failed_before):
        say("Trying again the inputs that had errors")
    progress = Progress(job.selection, len(journal.done))
    try:
        entries = runner.run(job, journal.done, tally, target.folder)
        tracked = progress.track(watched(entries, tally.listed, journal.failed_before))
        with closing(entries), closing(tracked):
            for entry in tracked:
                with tally.clock("writing"):
                    journal.append(entry)
        with tally.clock("writing"):
            target.finish(tally.see, notes)
    except BaseException as error:
        if progress.count or len(journal.done) or isinstance(error, terminal.Interrupted):
            error.add_note(
                f"The rows so far are saved in {target.folder}: run the command again with "
                "--resume, and without --overwrite, to carry on"
            )
        raise
    return progress
