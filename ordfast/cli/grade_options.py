"""The options of `ordfast grade` that no other command has."""

from __future__ import annotations

from typing import Annotated

import typer

from ..model.calibration import Pooling

Models = Annotated[
    list[str] | None,
    typer.Option(
        "--model",
        metavar="DIR",
        help="A folder that `ordfast train` wrote, or builtin:NAME. Repeat it to grade with "
        "several in one pass. The default is builtin:sharpness-v1.",
    ),
]
BySubject = Annotated[
    Pooling | None,
    typer.Option(
        help="Also write a row for each subject beside the output: by its worst image, or by the "
        "mean of its images."
    ),
]
AtLeast = Annotated[
    str | None,
    typer.Option(
        metavar="GRADE",
        help="Add the columns at_least (the probability of this grade or higher) and flagged.",
    ),
]
Threshold = Annotated[
    float | None,
    typer.Option(
        metavar="P",
        help="Flag a row if at_least reaches P. The default is the model's threshold, or else 0.5.",
    ),
]
Shard = Annotated[
    str | None,
    typer.Option(
        metavar="I/N",
        help="Split the inputs into N parts, and grade only part I, counted from 0.",
    ),
]
Greedy = Annotated[
    bool,
    typer.Option(
        "--greedy",
        help="Give only the grade and its confidence. It is faster for an uncalibrated "
        "model with many grades.",
    ),
]
