"""`ordfast calibrate`."""

from __future__ import annotations

from typing import Annotated, Literal

import typer

from ..model.calibration import Rule
from . import label_options as labelled
from . import terminal
from .terminal import AsJson, Device, Frame, Threads, say


def command(
    model: Annotated[str, typer.Argument(help="A model folder.")],
    data: labelled.Data,
    out: labelled.Out,
    split: Annotated[
        str | None,
        typer.Option(
            help="The images to use: train, val, test or all. The default is every image that "
            "didn't train the model, and isn't for testing."
        ),
    ] = None,
    rule: Annotated[
        Rule | None, typer.Option(help="How a grade is chosen from the probabilities.")
    ] = None,
    coverage: Annotated[
        float | None,
        typer.Option(
            help="How often grade_low to grade_high should hold the true grade. The default is 0.9."
        ),
    ] = None,
    at_least: Annotated[
        str | None,
        typer.Option(
            metavar="GRADE",
            help="Store a threshold that flags this grade or higher. Give --sensitivity or "
            "--threshold too.",
        ),
    ] = None,
    sensitivity: labelled.Sensitivity = None,
    threshold: labelled.Threshold = None,
    by_subject: Annotated[
        Literal["worst", "mean", "none"] | None,
        typer.Option(help="Set the threshold for subjects: by their worst image, or their mean."),
    ] = None,
    offsets: Annotated[
        bool | None,
        typer.Option(
            "--offsets/--no-offsets",
            help="Let the probabilities follow how common each grade is in these images. That is "
            "the default, unless the model was trained with a balance between the grades.",
        ),
    ] = None,
    confidence: labelled.Confidence = None,
    overwrite: labelled.Overwrite = False,
    device: Device = "auto",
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
    """Set a referral threshold, or adapt a model to a new site.

    It fits the probabilities, the rule for the grade, the ranges and the threshold to labelled
    images that the model didn't train on. An option that you leave out stays as the model has it.

    Example: ordfast calibrate knee-model knees/ --out screener --at-least 2 --sensitivity 0.9
    """
    options = locals().copy()
    del options["as_json"]
    from ..calibration.calibrating import calibrate

    terminal.show(calibrate(**options, progress=True), as_json)
    say(f"Wrote {out}")
