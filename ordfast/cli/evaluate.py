"""`ordfast eval`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from ..archive import tables
from ..archive.output import write_whole
from ..errors import InputError
from ..results import columns
from . import terminal
from .terminal import AUTO, AsJson, Backend, Device, Model, Precision, Threads, harmless, say


def command(
    data: Annotated[
        Path, typer.Argument(help="Class folders, a label file, or a folder of images.")
    ],
    model: Model,
    labels: Annotated[
        Path | None, typer.Option(help="A table with image and label columns.")
    ] = None,
    split: Annotated[
        str | None, typer.Option(help="train, val, test or all. By default test, val or else all.")
    ] = None,
    as_json: AsJson = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write each row, with its label.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the output.")] = False,
    device: Device = "auto",
    backend: Backend = AUTO,
    precision: Precision = AUTO,
    threads: Threads = None,
) -> None:
    """Score a model on labelled images.

    Example: ordfast eval knees/ --model knee-model --split test
    """
    from ordfast.train.evaluation import evaluate

    kind = output and tables.format_of(output)
    if output and output.exists() and not overwrite:
        raise InputError(f"{output} exists: pass --overwrite to replace it")
    grader = terminal.load(
        model, device=device, backend=backend, precision=precision, threads=threads
    )
    scores, records = evaluate(grader, data, labels, split, say)
    if output and kind:
        kinds = columns(grader.grades) | {"label": str}
        write_whole(output, lambda stream: tables.write(stream, kind, kinds, records))
    if as_json:
        print(json.dumps(scores))
    else:
        _print_scores(scores, grader.grades)
    if scores["errors"]:
        raise typer.Exit(terminal.EXIT_SOME_ERRORS)


def _print_scores(scores: dict[str, Any], grades: tuple[str, ...]) -> None:
    for name, value in scores.items():
        if isinstance(value, int | float | str):
            print(f"{name:<14}{value:.4f}" if isinstance(value, float) else f"{name:<14}{value}")
    if len(grades) <= 16:
        width = max(6, *map(len, grades))
        print("\nLabels down, grades across:")
        for name, cells in [("", grades), *zip(grades, scores["confusion"], strict=True)]:
            print(harmless(" ".join(f"{cell:>{width}}" for cell in (name, *cells))))
