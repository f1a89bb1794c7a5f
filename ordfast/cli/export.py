"""`ordfast export`."""

from __future__ import annotations

from typing import Annotated

import typer

from .terminal import say


def command(
    model: Annotated[str, typer.Argument(help="A model folder.")],
    out: Annotated[
        str, typer.Option("--out", "-o", metavar="FILE.onnx", help="Where to write it.")
    ],
    resize: Annotated[
        bool,
        typer.Option(
            "--resize/--no-resize",
            help="Take images of any size. Without it, they must have the model's own.",
        ),
    ] = True,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the file if it exists.")
    ] = False,
) -> None:
    """Write a model as one ONNX graph, for other runtimes.

    The graph goes from RGB pixels to the grade, its range and the referral. It is checked against
    ordfast before it is written.

    Example: ordfast export knee-model -o knee.onnx
    """
    from ..exporting.exporting import export_onnx

    exported = export_onnx(model, out, resize=resize, overwrite=overwrite)
    for warning in exported.warnings:
        say(f"Warning: {warning}")
    print(exported)
