"""The options of the commands that train."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from ..model import spec

Preset = Annotated[
    str | None,
    typer.Option(
        help="accurate (a larger backbone), frozen (only the head learns: for few images or "
        "no GPU), or a paper's recipe: paper-vgg, paper-pvt, cig-vgg or cig-pvt."
    ),
]
Weights = Annotated[
    str | None,
    typer.Option(
        metavar="FILE",
        help="Start the backbone from your own weights: a checkpoint file, or "
        "local-dir:FOLDER as timm saves it. --set weights_key=KEY chooses among copies in the "
        "file, and --set mean=[R,G,B] and std=[R,G,B] the pixels' normalisation.",
    ),
]
Init = Annotated[
    str | None,
    typer.Option(metavar="MODEL", help="Fine-tune this ordfast model on new or corrected labels."),
]
Tree = Annotated[
    str | None,
    typer.Option(
        metavar="JSON",
        help="How Ord2Seq splits the scale, as nested pairs of positions: "
        "[[0,1],[[2,3],4]]. The default is by halves.",
    ),
]
Trim = Annotated[
    bool | None,
    typer.Option(
        "--trim/--no-trim",
        help="Cut borders of one colour off every image, in training and in grading.",
    ),
]
Backbone = Annotated[
    str | None,
    typer.Option(
        help="The network that extracts features, by its name in timm. The default is ResNet-18."
    ),
]
Pretrained = Annotated[
    bool | None,
    typer.Option(
        "--pretrained/--no-pretrained",
        help="Start from the backbone's published weights (the default), or from random ones.",
    ),
]
Head = Annotated[
    spec.Head | None,
    typer.Option(help="The method that turns features into a grade. The default is ord2seq."),
]
ImageSize = Annotated[
    str | None,
    typer.Option(
        metavar="SIDE|HEIGHTxWIDTH",
        help="The pixels that images are resized to. The default is 224.",
    ),
]
Fit = Annotated[
    spec.Fit | None,
    typer.Option(
        help="How an image is given that shape: stretched (the default), cropped or padded."
    ),
]
Epochs = Annotated[
    int | None,
    typer.Option(
        min=0,
        help="Passes over the training images. By default it depends on their number. 0 "
        "writes an untrained model.",
    ),
]
Seed = Annotated[
    int | None,
    typer.Option(min=0, help="The random seed for the validation split and the training."),
]
TestShare = Annotated[
    float | None,
    typer.Option(
        metavar="S",
        help="Keep this share of the subjects out of everything, for `ordfast eval`.",
    ),
]
Resume = Annotated[
    bool, typer.Option("--resume", help="Continue an interrupted run from its last checkpoint.")
]
Config = Annotated[
    Path | None,
    typer.Option(help="A TOML file of training settings, as listed in docs/training.md."),
]
Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change one training setting, such as --set flip=false. It can be repeated.",
    ),
]
