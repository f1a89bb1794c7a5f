"""`ordfast quantize`."""

from __future__ import annotations

import random
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import mean
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import InputError
from ..grader import Grader
from ..images import Pixels
from ..model.folder import locate
from . import labelled, terminal
from .terminal import Threads, say, warn

if TYPE_CHECKING:
    from ordfast.train.data.labels import Example


@labelled.reads_labels
def command(
    context: typer.Context,
    model: Annotated[str, typer.Argument(help="A model folder.")],
    data: Annotated[Path, typer.Argument(help="Images like those to be graded, labelled or not.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write.")],
    max_changed: Annotated[
        float, typer.Option(min=0, max=1, metavar="FRACTION", help="Of grades, against fp32.")
    ] = 0.02,
    images: Annotated[int, typer.Option(min=20, help="The most to use, drawn at random.")] = 800,
    gpu: Annotated[bool, typer.Option("--gpu", help="Also for TensorRT. It needs no GPU.")] = False,
    openvino: Annotated[
        bool,
        typer.Option("--openvino", help="For that back end, even if the native one could run it."),
    ] = False,
    overwrite: labelled.Overwrite = False,
    threads: Threads = None,
) -> None:
    """Add an int8 encoder. The new folder still runs in floating point.

    Example: ordfast quantize knee-model knees/ --out knee-model-int8
    """
    from ordfast.train.data.labels.recorded import carry_splits
    from ordfast.train.exporting.quantisation import quantize

    exact = terminal.load(model, device="cpu", precision="fp32", threads=threads)
    chosen = list(islice(_readable(exact, _shuffled(context, exact, data)), images))
    pixels = [image for image, _ in chosen]
    found = quantize(
        exact,
        pixels,
        out.resolve(),
        max_changed=max_changed,
        overwrite=overwrite,
        report=say,
        gpu=gpu,
        for_openvino=openvino,
    )
    carry_splits(locate(model), out)
    truth = [label for _, label in chosen[found.first :]]
    rows = [["precision", "images/s", "int8's speed over it", "accuracy"]]
    for precision, speed in found.speeds.items():
        right = mean(
            grade == label for grade, label in zip(found.grades[precision], truth, strict=True)
        )
        accuracy = "no labels" if None in truth else f"{right:.1%}"
        rows.append([precision, f"{speed:,.1f}", f"{found.speeds['int8'] / speed:.2f}", accuracy])
    print(f"int8 changes {found.changed:.1%} of the grades of {len(truth)} images held back.\n")
    labelled.print_rows(rows)
    say(f"Wrote {out}")


def _shuffled(
    context: typer.Context, grader: Grader, data: Path
) -> list[tuple[Example, int | None]]:
    """Each image with its label's position. A test split is left for `eval`."""
    from ordfast.train.data.labels.folders import unlabelled

    found: list[tuple[Example, int | None]]
    try:
        dataset = labelled.dataset_of(context, grader.spec)
        examples = [e for e in dataset.examples if e.split != "test"] or dataset.examples
        found = list(zip(examples, dataset.positions(examples), strict=True))
    except InputError:
        found = [] if labelled.names_labels(context) else [(e, None) for e in unlabelled(data)]
        if not found:
            raise
    return random.Random(0).sample(found, len(found))


def _readable(
    grader: Grader, images: list[tuple[Example, int | None]]
) -> Iterator[tuple[Pixels, int | None]]:
    for example, label in images:
        try:
            yield grader.preprocess(example.image), label
        except InputError as error:
            warn(f"left out {example.path}: {error}")
