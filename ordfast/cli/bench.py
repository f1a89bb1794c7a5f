"""`ordfast bench`."""

from __future__ import annotations

from typing import Annotated

import typer

from ..images import MAX_PIXELS
from ..model.folder import DEFAULT_MODEL
from . import terminal


def command(
    images: Annotated[
        list[str] | None,
        typer.Argument(help="Whatever `grade` takes. By default, generated JPEGs of web size."),
    ] = None,
    model: terminal.Model = DEFAULT_MODEL,
    seconds: Annotated[
        int, typer.Option(min=0, max=3600, help="About how long to measure, once all is loaded.")
    ] = 24,
    device: terminal.Device = "auto",
    backend: terminal.Backend = "auto",
    precision: terminal.Precision = "auto",
    threads: terminal.Threads = None,
    batch_size: terminal.BatchSize = None,
    max_pixels: terminal.MaxPixels = MAX_PIXELS,
    frame: terminal.Frame = None,
    as_json: terminal.AsJson = False,
) -> None:
    """Measure a model's speed on your images and this machine.

    There is a row for each back end and precision that can run it. --device, --backend and
    --precision narrow them.

    Example: ordfast bench scans/ --model knee-model
    """
    options = locals().copy()
    del options["as_json"], options["images"]
    from ..benchmarking.benchmark import benchmark

    terminal.show(benchmark(images or [], say=terminal.say, **options), as_json)
