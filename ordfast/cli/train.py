"""`ordfast train`."""

from __future__ import annotations

from typing import Annotated, Literal

import typer

from . import label_options as labelled
from . import recipe_options as recipe
from .terminal import Frame, Threads, print_table
from .training import options_of, training


def command(
    data: labelled.Data,
    out: labelled.Out,
    preset: recipe.Preset = None,
    backbone: recipe.Backbone = None,
    pretrained: recipe.Pretrained = None,
    weights: recipe.Weights = None,
    init: recipe.Init = None,
    calibrate_on: Annotated[
        str | None,
        typer.Option(
            metavar="DATA",
            help="With --init: validate and calibrate on those of these labelled images that "
            "didn't train that model, such as its own validation split.",
        ),
    ] = None,
    head: recipe.Head = None,
    tree: recipe.Tree = None,
    cig: Annotated[
        bool | None,
        typer.Option(
            "--cig/--no-cig",
            help="Also train on generated images of neighbouring grades (the CIG method).",
        ),
    ] = None,
    image_size: recipe.ImageSize = None,
    fit: recipe.Fit = None,
    trim: recipe.Trim = None,
    frame: Frame = None,
    epochs: recipe.Epochs = None,
    seed: recipe.Seed = None,
    test_share: recipe.TestShare = None,
    folds: Annotated[
        int | None,
        typer.Option(
            min=2, metavar="K", help="Cross-validate: train and score K models, inside --out."
        ),
    ] = None,
    protocol: Annotated[
        Literal["adience", "hci", "retinopathy", "aesthetics", "aptos"] | None,
        typer.Option(help="Split and score a public benchmark data set as published work does."),
    ] = None,
    resume: recipe.Resume = False,
    overwrite: labelled.Overwrite = False,
    config: recipe.Config = None,
    assignments: recipe.Assignments = None,
    threads: Threads = None,
    labels: labelled.Labels = None,
    grades: Annotated[
        list[str] | None,
        typer.Option(
            metavar="a,b,c",
            help="The grades, from lowest to highest. Write 0=none,1=mild to give names to "
            "numeric labels. With several --label-column, repeat it for each in turn.",
        ),
    ] = None,
    ignore: labelled.Ignore = None,
    bins: labelled.Bins = None,
    votes: labelled.Votes = None,
    subjects: labelled.Subjects = None,
    image_column: labelled.Column = None,
    label_column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="The column of grades, if ordfast doesn't find it by itself. Repeat it to train "
            "a model for each, in OUT/NAME, with one encoder for all.",
        ),
    ] = None,
    split_column: labelled.Column = None,
    subject_column: labelled.Column = None,
) -> None:
    """Train a model on labelled images.

    Example: ordfast train knees/ --out knee-model
    """
    labelling, settings = options_of(locals())
    columns, scales = label_column or [], grades or []
    if len(columns) > 1 and len(scales) <= len(columns):
        labelling["grades"] = {c: g for c, g in zip(columns, scales, strict=False) if g}
    elif len(scales) > 1:
        raise typer.BadParameter("give at most one for each --label-column", param_hint="--grades")
    else:
        labelling |= {"label_column": next(iter(columns), None), "grades": next(iter(scales), None)}
    from ordfast.train.planning import Planner

    from ..evaluation.protocols import PROTOCOLS, Protocol

    if folds and protocol:
        raise typer.BadParameter("pass either --folds or --protocol, not both")
    scheme = PROTOCOLS[protocol] if protocol else Protocol(folds) if folds else None
    planner = Planner(data, labelling, out, resume)
    trials = planner.folds(settings, scheme) if scheme else [planner.one(settings)]
    with training():
        from ordfast.train.fitting import fit_dataset
        from ordfast.train.trials import run_trials

        if scheme is None:
            dataset, plan = trials[0].dataset, trials[0].recipe
            fit_dataset(dataset, plan, out, resume=resume, overwrite=overwrite, threads=threads)
        elif results := run_trials(
            trials, out, resume=resume, overwrite=overwrite, threads=threads
        ):
            print_table(scheme.table(results))
