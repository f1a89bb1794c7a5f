"""`ordfast quantize`."""

from __future__ import annotations

import random
from collections.abc import Iterator
from itertools import islice
from statistics import mean
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import InputError
from ..grader import Grader
from ..images import Pixels
from ..meter import Meter
from ..model.folder import locate
from . import labelled, terminal
from .terminal import Threads, say, warn

if TYPE_CHECKING:
    from ordfast.train.data.labels import Example


@labelled.reads_labels
def command(
    context: typer.Context,
    model: Annotated[str, typer.Argument(help="A model folder.")],
    data: labelled.Images,
    out: labelled.Out,
    max_changed: Annotated[
        float,
        typer.Option(
            min=0,
            max=1,
            metavar="FRACTION",
            help="The share of grades that may differ from those in full precision.",
        ),
    ] = 0.02,
    images: Annotated[
        int, typer.Option(min=20, help="Use at most this many of the images, drawn at random.")
    ] = 800,
    gpu: Annotated[
        bool,
        typer.Option("--gpu", help="Also prepare int8 for NVIDIA GPUs. This step needs no GPU."),
    ] = False,
    openvino: Annotated[
        bool | None,
        typer.Option(
            "--openvino/--no-openvino",
            help="Whether a transformer also gets int8 for OpenVINO, which takes minutes. By "
            "default it does if the int8 extra is installed.",
        ),
    ] = None,
    overwrite: labelled.Overwrite = False,
    threads: Threads = None,
) -> None:
    """Make a model faster with 8-bit arithmetic (int8).

    It checks how many grades change. The new model can still run in floating point.

    Example: ordfast quantize knee-model knees/ --out knee-model-int8
    """
    from ordfast.train.data.labels.recorded import carry_splits
    from ordfast.train.exporting.quantisation import Wishes, quantize, quantize_cascade

    exact = terminal.load(model, device="cpu", precision="fp32", threads=threads)
    shuffled = _shuffled(context, exact)
    with Meter() as meter:
        stage, chosen = meter.begin("Reading images", min(images, len(shuffled))), []
        for pair in islice(_readable(exact, shuffled), images):
            chosen.append(pair)
            stage.advance()
        wishes = Wishes(max_changed, gpu, openvino, say, meter)
        make = quantize_cascade if exact.spec.cascade else quantize
        found = make(exact, [image for image, _ in chosen], out.resolve(), wishes, overwrite)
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


def _shuffled(context: typer.Context, grader: Grader) -> list[tuple[Example, int | None]]:
    """Each image with its label's position. A test split is left for `eval`."""
    dataset, has_labels = labelled.images_of(context, grader.spec)
    examples = [e for e in dataset.examples if e.split != "test"] or dataset.examples
    labels = dataset.positions(examples) if has_labels else [None] * len(examples)
    found: list[tuple[Example, int | None]] = list(zip(examples, labels, strict=True))
    return random.Random(0).sample(found, len(found))


def _readable(
    grader: Grader, images: list[tuple[Example, int | None]]
) -> Iterator[tuple[Pixels, int | None]]:
    for example, label in images:
        try:
            yield grader.preprocess(example.image), label
        except InputError as error:
            warn(f"left out {example.path}: {error}")
