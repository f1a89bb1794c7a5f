"""`ordfast eval`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

import typer

from . import label_options as labelled
from . import terminal
from .terminal import AsJson, Backend, Device, Frame, Model, Precision, Threads


def command(
    data: labelled.Data,
    model: Model,
    split: Annotated[
        str | None,
        typer.Option(
            help="The images to score: train, val, test or all. The default is test, or else "
            "those that didn't train the model."
        ),
    ] = None,
    as_json: AsJson = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="Also write each image's row, with its label, to a .csv, .jsonl or .parquet file.",
        ),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the output.")] = False,
    report: Annotated[
        Path | None,
        typer.Option(
            metavar="PAGE.html",
            help="Also write a web page, with plots and the worst mistakes.",
        ),
    ] = None,
    at_least: Annotated[
        str | None,
        typer.Option(
            metavar="GRADE",
            help="Also give the sensitivity and specificity for this grade or higher.",
        ),
    ] = None,
    sensitivity: labelled.Sensitivity = None,
    threshold: labelled.Threshold = None,
    by_subject: Annotated[
        Literal["worst", "mean"] | None,
        typer.Option(help="Score each subject once: by the worst of its images, or their mean."),
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="Also score each value of this column of the labels, such as a site or a camera.",
        ),
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Compare with this model, image by image.")
    ] = None,
    minority: Annotated[
        str | None,
        typer.Option(
            metavar="a,b",
            help="The rare grades, to score apart. By default, those with under an even share "
            "of the images.",
        ),
    ] = None,
    device: Device = "auto",
    backend: Backend = "auto",
    precision: Precision = "auto",
    threads: Threads = None,
    frame: Frame = None,
    labels: labelled.Labels = None,
    grades: labelled.Grades = None,
    ignore: labelled.Ignore = None,
    bins: labelled.Bins = None,
    votes: labelled.Votes = None,
    subjects: labelled.Subjects = None,
    image_column: labelled.Column = None,
    label_column: labelled.Column = None,
    split_column: labelled.Column = None,
    subject_column: labelled.Column = None,
) -> None:
    """Score a model on labelled images.

    Example: ordfast eval knees/ --model knee-model --split test --report knees.html
    """
    options = locals().copy()
    del options["as_json"]
    from ..evaluation.evaluating import evaluate

    found = evaluate(**options, progress=True)
    terminal.show(found, as_json)
    if found.scores["errors"]:
        raise typer.Exit(terminal.EXIT_SOME_ERRORS)
