"""`ordfast compare`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from . import labelled

_TEST_SHARE = 0.2


@labelled.reads_labels
def command(
    context: typer.Context,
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
    preset: labelled.Preset = None,
    backbone: labelled.Backbone = None,
    pretrained: labelled.Pretrained = None,
    weights: labelled.Weights = None,
    head: labelled.Head = None,
    image_size: labelled.ImageSize = None,
    fit: labelled.Fit = None,
    trim: labelled.Trim = None,
    epochs: labelled.Epochs = None,
    seed: labelled.Seed = None,
    resume: labelled.Resume = False,
    overwrite: labelled.Overwrite = False,
    config: labelled.Config = None,
    assignments: labelled.Assignments = None,
) -> None:
    """Train several methods on the same data, and compare their scores.

    Each has the same backbone and number of steps, and is scored once on the test split.

    Example: ordfast compare knees/ --out knee-methods --image-size 112 --resume
    """
    from ordfast.train import require_training
    from ordfast.train.assessing import comparisons
    from ordfast.train.data.labels.splits import hold_out
    from ordfast.train.recipe import make_recipe

    if suite not in comparisons.SUITES:
        raise typer.BadParameter(
            f"must be one of {', '.join(comparisons.SUITES)}", param_hint="--suite"
        )
    methods = comparisons.SUITES[suite]
    names = only.split(",") if only else list(methods)
    if not set(names) <= methods.keys():
        raise typer.BadParameter(f"must be among {', '.join(methods)}", param_hint="--only")
    settings = labelled.settings_of(context)
    recipes = {name: make_recipe(settings | methods[name]) for name in names}
    dataset = labelled.dataset_of(context)
    if not dataset.split("test"):
        dataset = hold_out(dataset, {"test": _TEST_SHARE}, recipes[names[0]].seed)
    require_training()
    from ordfast.train.trials import Trial, run_trials

    with labelled.training():
        trials = [Trial(name, dataset, recipe) for name, recipe in recipes.items()]
        if results := run_trials(trials, out, resume=resume, overwrite=overwrite):
            labelled.print_rows(comparisons.table(results))
