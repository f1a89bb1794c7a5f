"""`ordfast distil`."""

from __future__ import annotations

from typing import Annotated

import typer

from . import label_options as labelled
from . import recipe_options as recipe
from .terminal import Frame, Threads
from .training import options_of, training


def command(
    teacher: Annotated[str, typer.Argument(help="The folder of the model to learn from.")],
    data: labelled.Images,
    out: labelled.Out,
    max_changed: Annotated[
        float | None,
        typer.Option(
            metavar="FRACTION",
            help="Write a cascade: the teacher grades what the small model is unsure of, so that "
            "at most this share of grades, and of referrals, differ from its own.",
        ),
    ] = None,
    confidence: labelled.Confidence = None,
    preset: recipe.Preset = None,
    backbone: recipe.Backbone = None,
    pretrained: recipe.Pretrained = None,
    weights: recipe.Weights = None,
    init: recipe.Init = None,
    head: recipe.Head = None,
    tree: recipe.Tree = None,
    image_size: recipe.ImageSize = None,
    fit: recipe.Fit = None,
    trim: recipe.Trim = None,
    frame: Frame = None,
    epochs: recipe.Epochs = None,
    seed: recipe.Seed = None,
    test_share: recipe.TestShare = None,
    resume: recipe.Resume = False,
    overwrite: labelled.Overwrite = False,
    config: recipe.Config = None,
    assignments: recipe.Assignments = None,
    threads: Threads = None,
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
    """Train a small, fast model to grade as a larger one does. The images need no labels.

    Example: ordfast distil knee-model archive/ --out knee-fast --max-changed 0.05
    """
    labelling, settings = options_of(locals())
    running = {"resume": resume, "overwrite": overwrite, "threads": threads, "progress": True}
    with training():
        from ordfast.train.distilling import distil

        limits = {"max_changed": max_changed, "confidence": confidence}
        distil(teacher, data, out, **limits | running | labelling | settings)
