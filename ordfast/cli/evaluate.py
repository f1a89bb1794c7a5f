"""`ordfast eval`."""

from __future__ import annotations

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from .. import atomic
from ..jobs import tables
from ..meter import Meter
from ..model.folder import locate
from ..rows.wording import about_model, passed_on_line
from . import labelled, terminal
from .terminal import AUTO, AsJson, Backend, Device, Model, Precision, Threads, Warnings, harmless

if TYPE_CHECKING:
    from ordfast.train.assessing.cases import Pooling
    from ordfast.train.data.labels import Dataset

PoolingName = StrEnum("PoolingName", ["worst", "mean"])


@labelled.reads_labels
def command(
    context: typer.Context,
    data: labelled.Data,
    model: Model,
    split: Annotated[
        str | None,
        typer.Option(
            help="The images to score: train, val, test or all. The default is test, or else "
            "val, or else all."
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
            callback=terminal.check_page,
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
        PoolingName | None,
        typer.Option(help="Score each subject once: by the worst of its images, or their mean."),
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
    backend: Backend = AUTO,
    precision: Precision = AUTO,
    threads: Threads = None,
) -> None:
    """Score a model on labelled images.

    Example: ordfast eval knees/ --model knee-model --split test --report knees.html
    """
    from ordfast.train.assessing.evaluation import Plan, evaluate
    from ordfast.train.assessing.scoring import Asked
    from ordfast.train.data.labels.choosing import choose_examples

    from ..report.evaluation import evaluation_page

    terminal.check_screening(sensitivity, threshold)
    kind = output and tables.format_of(output)
    if output:
        terminal.check_output(output, overwrite)
    if report:
        atomic.check_file(report)
    loading = {"device": device, "backend": backend, "precision": precision, "threads": threads}
    grader, warn = terminal.load(model, **loading), Warnings()
    rival = None if against is None else terminal.load(against, **loading)
    dataset = labelled.dataset_of(context, grader.spec)
    split, dataset = choose_examples(dataset, split, locate(model).resolve(), warn)
    about = [about_model(model, grader.model_id, grader.spec)]
    if against is not None and rival:
        _warn_of_the_rivals_images(dataset, against, warn)
        about.append(f"Against: {about_model(against, rival.model_id, rival.spec)}")
    plan = Plan(
        Asked(at_least, sensitivity, threshold),
        None if minority is None else minority.split(","),
        cast("Pooling | None", by_subject and str(by_subject)),
        rival,
    )
    with Meter() as meter:
        found = evaluate(grader, dataset, warn, plan, meter.track)
    if grader.spec.cascade:
        graded = sum(record["error"] is None for record in found.records)
        about.append(f"{passed_on_line(found.scores['passed_on'], graded)}.")
    scores = {"split": split, **found.scores, "warnings": warn.said}
    if output and kind:
        schema = grader.row_maker.schema._replace(screening="screening" in scores)
        with atomic.writing(output) as stream:
            tables.write(stream, kind, schema.columns | {"label": str}, found.records)
    if report:
        page = evaluation_page(f"{model} on {data}", about, scores, found.records)
        atomic.write_bytes(report, page.encode(errors="backslashreplace"))
    if as_json:
        print(json.dumps(scores))
    else:
        _print_scores(about, scores)
    if scores["errors"]:
        raise typer.Exit(terminal.EXIT_SOME_ERRORS)


def _warn_of_the_rivals_images(dataset: Dataset, rival: str, warn: Warnings) -> None:
    from ordfast.train.data.labels.choosing import choose_examples

    def of_the_rival(text: str) -> None:
        if text not in warn.said:
            warn(f"for {rival}, {text}")

    choose_examples(dataset, "all", locate(rival).resolve(), of_the_rival)


def _print_scores(about: list[str], scores: dict[str, Any]) -> None:
    from ..report.figures import figure_rows, lead, screenings

    for line in (*about, lead(scores)):
        print(harmless(line))
    print()
    labelled.print_rows(figure_rows(scores))
    for words, rows in screenings(scores):
        print(f"\n{harmless(words)}\n")
        labelled.print_rows(rows)
    if len(grades := scores["grades"]) <= 16:
        print("\nLabels down, grades across:\n")
        counts = zip(grades, scores["confusion"], strict=True)
        labelled.print_rows([["", *grades], *([grade, *map(str, row)] for grade, row in counts)])
