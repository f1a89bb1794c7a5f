"""`ordfast grade`."""

from __future__ import annotations

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from ..archive.job import Job
from ..archive.models import Models
from ..archive.running import JobRun
from ..archive.summary import summary_lines
from ..errors import InputError
from ..images import MAX_PIXELS
from ..meter import Meter
from ..model.folder import DEFAULT_MODEL
from ..rows.screening import check_screening
from . import grade_options as options
from . import terminal
from .inputs import selection_of
from .label_options import Subjects
from .rows import print_rows


def command(
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="INPUT...",
            help="Images, folders, globs, zips, tars, s3:// or https:// URLs; - reads them from "
            "standard input, one on each line.",
        ),
    ] = None,
    models: options.Models = None,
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
    greedy: options.Greedy = False,
    at_least: options.AtLeast = None,
    threshold: options.Threshold = None,
    by_subject: options.BySubject = None,
    subjects: Subjects = None,
    shard: options.Shard = None,
    ray: Annotated[
        str | None,
        typer.Option(metavar="[ADDRESS]", help="Run on Ray: a new local cluster, or this one."),
    ] = None,
    device: terminal.Device = "auto",
    backend: terminal.Backend = "auto",
    precision: terminal.Precision = "auto",
    batch_size: terminal.BatchSize = None,
    threads: terminal.Threads = None,
    max_pixels: terminal.MaxPixels = MAX_PIXELS,
    frame: terminal.Frame = None,
) -> None:
    """Grade images. Exit status 3 means that some inputs have error rows.

    Example: ordfast grade scans/ --model knee-model -o grades.csv --resume
    """
    for wrong, why in (
        (resume and overwrite, "pass either --resume or --overwrite, not both"),
        (resume and not output, "--resume needs -o, the file to carry on"),
        (at_least is not None and greedy, "--at-least needs probabilities, which --greedy lacks"),
        (shard and ray, "pass either --shard or --ray, not both"),
        (by_subject and (shard or not output), "--by-subject needs -o, and all images: no --shard"),
        (subjects and not by_subject, "--subjects needs --by-subject"),
        (by_subject and greedy, "--by-subject needs probabilities, which --greedy lacks"),
        (
            len(models or ()) > 1 and (at_least, threshold) != (None, None),
            "several models each have their own threshold: set it with `ordfast calibrate`",
        ),
    ):
        if wrong:
            raise typer.BadParameter(why)
    check_screening(None, threshold)
    selection = selection_of(inputs or [], lists or [], shard)
    chosen = Models.of(models or [DEFAULT_MODEL])
    specs = {name: folder.spec.with_frame(frame) for name, folder in chosen.folders.items()}
    job = Job(selection, specs, greedy, at_least, threshold, max_pixels)
    try:
        _ = job.scales
    except InputError as error:
        raise typer.BadParameter(str(error)) from error
    loading = {"device": device, "backend": backend, "precision": precision, "frame": frame}
    sizes = {"batch_size": batch_size, "threads": threads, "max_pixels": max_pixels}
    with Meter(bar=bool(output) or not sys.stdout.isatty()) as meter:
        run = JobRun(job, chosen, loading | sizes, ray, meter, by_subject, subjects or "auto")
        if output:
            run.to_file(output, resume=resume, overwrite=overwrite)
        else:
            with closing(run.records()) as records:
                print_rows(job, records)
    meter.say(*summary_lines(job, run.tally), *run.notes)
    if run.tally.errors:
        raise typer.Exit(terminal.EXIT_SOME_ERRORS)
