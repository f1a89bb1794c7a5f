"""`ordfast eval`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import atomic
from ..errors import InputError
from ..jobs import tables
from ..model.folder import locate
from ..rows.columns import Schema
from . import labelled, terminal
from .terminal import AUTO, AsJson, Backend, Device, Model, Precision, Threads, harmless, warn


@labelled.reads_labels
def command(
    context: typer.Context,
    data: labelled.Data,
    model: Model,
    split: Annotated[
        str | None, typer.Option(help="train, val, test or all. By default test, val or else all.")
    ] = None,
    as_json: AsJson = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write each row, with its label.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the output.")] = False,
    report: Annotated[
        Path | None,
        typer.Option(metavar="PAGE.html", callback=terminal.check_page, help="Write a page too."),
    ] = None,
    at_least: Annotated[
        str | None, typer.Option(metavar="GRADE", help="Screen for this grade or higher.")
    ] = None,
    sensitivity: Annotated[
        float | None, typer.Option(metavar="S", help="The share of those that must be flagged.")
    ] = None,
    minority: Annotated[
        str | None, typer.Option(metavar="a,b", help="By default, grades with under an even share.")
    ] = None,
    device: Device = "auto",
    backend: Backend = AUTO,
    precision: Precision = AUTO,
    threads: Threads = None,
) -> None:
    """Score a model on labelled images.

    Example: ordfast eval knees/ --model knee-model --split test --report knees.html
    """
    from ordfast.train.assessing.evaluation import evaluate
    from ordfast.train.data.labels.choosing import choose_examples

    from ..report.evaluation import evaluation_page

    if (at_least is None) != (sensitivity is None):
        raise typer.BadParameter("--at-least and --sensitivity go together")
    if sensitivity is not None and not 0 < sensitivity <= 1:
        raise typer.BadParameter("--sensitivity is above 0, and at most 1")
    kind = output and tables.format_of(output)
    if output and output.exists() and not overwrite:
        raise InputError(f"{output} exists: pass --overwrite to replace it")
    for destination in filter(None, (output, report)):
        atomic.check_file(destination)
    grader = terminal.load(
        model, device=device, backend=backend, precision=precision, threads=threads
    )
    dataset = labelled.dataset_of(context, grader.spec)
    split, dataset = choose_examples(dataset, split, locate(model).resolve(), warn)
    found = evaluate(
        grader,
        dataset,
        warn,
        minority=None if minority is None else minority.split(","),
        screening=(at_least, sensitivity) if at_least is not None and sensitivity else None,
    )
    scores = {"split": split, **found.scores}
    if output and kind:
        kinds = Schema(grader.grades).columns | {"label": str}
        with atomic.writing(output) as stream:
            tables.write(stream, kind, kinds, found.records)
    if report:
        page = evaluation_page(f"{model} on {data}", scores, found.records)
        atomic.write_bytes(report, page.encode(errors="backslashreplace"))
    if as_json:
        print(json.dumps(scores))
    else:
        _print_scores(scores)
    if scores["errors"]:
        raise typer.Exit(terminal.EXIT_SOME_ERRORS)


def _print_scores(scores: dict[str, Any]) -> None:
    from ..report.evaluation import figure_rows, lead

    print(harmless(lead(scores)), end="\n\n")
    labelled.print_rows(figure_rows(scores))
    if len(grades := scores["grades"]) <= 16:
        print("\nLabels down, grades across:\n")
        rows = zip(grades, scores["confusion"], strict=True)
        labelled.print_rows([["", *grades], *([grade, *map(str, row)] for grade, row in rows)])
