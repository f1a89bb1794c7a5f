"""The options of the commands that read labelled images."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

import typer

Data = Annotated[
    Path,
    typer.Argument(
        help="Labelled images: a folder with a subfolder for each grade, a table of "
        "labels, or a folder that holds images and such a table."
    ),
]
Images = Annotated[Path, typer.Argument(help="Images like those to be graded, labelled or not.")]
Labels = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE",
        help="A table (CSV, xlsx, JSON or Parquet) of images and their grades. Repeat it "
        "if each split has its own.",
    ),
]
Grades = Annotated[
    str | None,
    typer.Option(
        metavar="a,b,c",
        help="The grades, from lowest to highest. Write 0=none,1=mild to give names to "
        "numeric labels.",
    ),
]
Ignore = Annotated[
    list[str] | None,
    typer.Option(
        metavar="a,b",
        callback=lambda given: given and [label for text in given for label in text.split(",")],
        help="Leave out the images that have these labels, such as 'ungradable'.",
    ),
]
Bins = Annotated[
    str | None,
    typer.Option(
        metavar="N|EDGES",
        help="Turn numeric scores into grades: N grades of equal size, or cut at edges "
        "such as 18,35,60.",
    ),
]
Votes = Annotated[
    Literal["median", "lowest", "highest"] | None,
    typer.Option(
        help="Which grade to use when several people graded an image. The default is the median."
    ),
]
Subjects = Annotated[
    Literal["auto", "dicom", "folders", "names", "none"] | None,
    typer.Option(
        help="How to tell which images are of one patient, if no column says so. They stay "
        "in one split."
    ),
]
Column = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The column's name or number in the table, if ordfast doesn't find it by itself.",
    ),
]
Sensitivity = Annotated[
    float | None,
    typer.Option(
        metavar="S",
        help="Choose a threshold that flags this share of the images that are truly "
        "--at-least or worse.",
    ),
]
Threshold = Annotated[
    float | None,
    typer.Option(
        metavar="P", help="Flag an image if its probability of --at-least or worse reaches P."
    ),
]
Confidence = Annotated[
    float | None,
    typer.Option(
        metavar="C", help="How sure it must be that a promise holds on new subjects: 0.95."
    ),
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace a model that is already in --out.")
]
