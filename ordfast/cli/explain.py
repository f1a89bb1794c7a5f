"""`ordfast explain`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from .. import atomic
from ..explaining.explanation import Explanation, named
from ..explaining.picture import sheet
from ..grader import Grader, open_model
from ..meter import Meter
from ..model.folder import DEFAULT_MODEL, ModelFolder
from ..rows.wording import RULES
from ..text import harmless
from .terminal import Backend, Device, Frame, Model, Precision, Threads, say

_MOST_GRADES_LISTED = 12


def command(
    image: Annotated[str, typer.Argument(help="One image file.")],
    model: Model = DEFAULT_MODEL,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="PICTURE.png", help="Draw where the model looked."),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the picture.")] = False,
    device: Device = "auto",
    backend: Backend = "auto",
    precision: Precision = "auto",
    threads: Threads = None,
    frame: Frame = None,
) -> None:
    """Show how one image got its grade, and where the model looked.

    Example: ordfast explain knee.png --model knee-model -o why.png
    """
    if output:
        if output.suffix.lower() != ".png":
            raise typer.BadParameter("must end in .png", param_hint="-o")
        atomic.check_output(output, overwrite)  # It may be somebody's scan.
    choice = {"device": device, "backend": backend, "precision": precision}
    grader = open_model(ModelFolder(model), Meter(), threads=threads, frame=frame, **choice)
    explanation = grader.explain(image)
    for line in _lines(explanation, grader):
        print(harmless(line))
    if output:
        with atomic.writing(output) as stream:
            sheet(explanation).save(stream, "PNG")
        say(f"Wrote {output}")


def _lines(explanation: Explanation, grader: Grader) -> Iterator[str]:
    row, spec = explanation.row, grader.spec
    assert row.probabilities is not None
    for number, step in enumerate(explanation.steps, 1):
        yield f"Step {number}: among {named(step.lower + step.higher)}"
        lower = round(step.probabilities[0], 3)  # So that the two printed figures sum to 1.
        for group, share in ((step.lower, lower), (step.higher, 1 - lower)):
            yield f"  {share:.3f}  {named(group)}" + ("  <- chosen" if group == step.chosen else "")
    if not explanation.steps:
        yield f"The {spec.head} head decides in one step."
    if len(spec.grades) <= _MOST_GRADES_LISTED or not explanation.steps:
        yield "Probabilities:"
        for grade, share in zip(spec.grades, row.probabilities, strict=True):
            yield f"  {share:.3f}  grade {grade}"
    yield f"Grade: {row.grade} (confidence {row.confidence:.3f}), {RULES[spec.rule]}"
    if spec.calibration:
        coverage = f"{100 * spec.calibration.coverage:g}%"
        yield f"Range: {row.grade_low} to {row.grade_high} (such ranges hold {coverage} of labels)"
    if screening := grader.row_maker.screening:
        yield (
            f"Flagged: {'yes' if row.flagged else 'no'} (the probability of at least "
            f"{spec.grades[screening.first]} is {row.at_least:.3f}, and the threshold "
            f"{screening.threshold:g})"
        )
    if row.unfamiliar:
        yield (
            "Unfamiliar: it is unlike the calibration images, so don't rely on its grade"
            + (". That alone flags it" if screening else "")
        )
