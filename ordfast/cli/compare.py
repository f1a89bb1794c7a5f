"""`ordfast compare`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from . import label_options as labelled
from . import recipe_options as recipe
from .terminal import Frame, Threads, print_table
from .training import options_of, training


def command(
    data: labelled.Data,
    out: Annotated[
        Path,
        typer.Option(metavar="DIR", help="The folder to write each method's model and scores in."),
    ],
    suite: Annotated[
        str,
        typer.Option(
            help="What to compare: methods, losses, ord2seq-ablation, alpha, cig-ablation or "
            "cig-variants."
        ),
    ] = "methods",
    only: Annotated[
        str | None, typer.Option(metavar="a,b", help="Train only these methods of the suite.")
    ] = None,
    preset: recipe.Preset = None,
    backbone: recipe.Backbone = None,
    pretrained: recipe.Pretrained = None,
    weights: recipe.Weights = None,
    head: recipe.Head = None,
    image_size: recipe.ImageSize = None,
    fit: recipe.Fit = None,
    trim: recipe.Trim = None,
    frame: Frame = None,
    epochs: recipe.Epochs = None,
    seed: recipe.Seed = None,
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
    """Train several methods on the same data, and compare their scores.

    Each has the same backbone and number of steps, and is scored once on the test split.

    Example: ordfast compare knees/ --out knee-methods --image-size 112 --resume
    """
    labelling, settings = options_of(locals())
    from ordfast.train.planning import Planner

    from ..evaluation.comparisons import SUITES, table

    if suite not in SUITES:
        raise typer.BadParameter(f"must be one of {', '.join(SUITES)}", param_hint="--suite")
    methods = SUITES[suite]
    names = only.split(",") if only else list(methods)
    if not set(names) <= methods.keys():
        raise typer.BadParameter(f"must be among {', '.join(methods)}", param_hint="--only")
    planner = Planner(data, labelling, out, resume)
    trials = planner.methods({name: settings | methods[name] for name in names})
    with training():
        from ordfast.train.trials import run_trials

        if results := run_trials(trials, out, resume=resume, overwrite=overwrite, threads=threads):
            print_table(table(results))
