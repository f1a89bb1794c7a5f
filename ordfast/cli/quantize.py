"""`ordfast quantize`."""

from __future__ import annotations

from typing import Annotated

import typer

from . import label_options as labelled
from . import terminal
from .terminal import AsJson, Frame, Threads, say


def command(
    model: Annotated[str, typer.Argument(help="A model folder.")],
    images: labelled.Images,
    out: labelled.Out,
    max_changed: Annotated[
        float,
        typer.Option(
            metavar="FRACTION",
            help="The share of grades, and of referrals, that may differ from full precision.",
        ),
    ] = 0.02,
    max_images: Annotated[
        int,
        typer.Option("--max-images", "--images", help="Use at most this many, drawn at random."),
    ] = 2000,
    confidence: labelled.Confidence = None,
    gpu: Annotated[
        bool,
        typer.Option("--gpu", help="Also prepare int8 for NVIDIA GPUs. This step needs no GPU."),
    ] = False,
    openvino: Annotated[
        bool,
        typer.Option(
            "--openvino/--no-openvino",
            help="Give int8 for OpenVINO to a model that the native encoder runs, too. It takes "
            "minutes, and the int8 extra.",
        ),
    ] = False,
    overwrite: labelled.Overwrite = False,
    threads: Threads = None,
    frame: Frame = None,
    as_json: AsJson = False,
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
    """Make a model faster with 8-bit arithmetic (int8).

    It checks how many grades change. The new model can still run in the other precisions.

    Example: ordfast quantize knee-model knees/ --out knee-model-int8
    """
    options = locals().copy()
    del options["as_json"]
    from ..quantization.quantizing import quantize

    terminal.show(quantize(**options, progress=True), as_json)
    say(f"Wrote {out}")
