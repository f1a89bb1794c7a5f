"""`ordfast train`."""

from __future__ import annotations

from enum import StrEnum
from typing import Annotated

import typer

from ..model.folder import ModelFolder
from . import labelled

ProtocolName = StrEnum("ProtocolName", ["adience", "hci", "retinopathy", "aesthetics", "aptos"])


@labelled.reads_labels
def command(
    context: typer.Context,
    data: labelled.Data,
    out: labelled.Out,
    preset: labelled.Preset = None,
    backbone: labelled.Backbone = None,
    pretrained: labelled.Pretrained = None,
    weights: labelled.Weights = None,
    init: labelled.Init = None,
    head: labelled.Head = None,
    tree: labelled.Tree = None,
    cig: Annotated[
        bool | None,
        typer.Option(
            "--cig/--no-cig",
            help="Also train on generated images of neighbouring grades (the CIG method).",
        ),
    ] = None,
    image_size: labelled.ImageSize = None,
    fit: labelled.Fit = None,
    trim: labelled.Trim = None,
    epochs: labelled.Epochs = None,
    seed: labelled.Seed = None,
    folds: Annotated[
        int | None,
        typer.Option(
            min=2, metavar="K", help="Cross-validate: train and score K models, inside --out."
        ),
    ] = None,
    protocol: Annotated[
        ProtocolName | None,
        typer.Option(help="Split and score a public benchmark data set as published work does."),
    ] = None,
    resume: labelled.Resume = False,
    overwrite: labelled.Overwrite = False,
    config: labelled.Config = None,
    assignments: labelled.Assignments = None,
) -> None:
    """Train a model on labelled images.

    Example: ordfast train knees/ --out knee-model
    """
    from ordfast.train import require_training
    from ordfast.train.assessing.protocols import PROTOCOLS, Protocol
    from ordfast.train.recipe import make_recipe

    if folds and protocol:
        raise typer.BadParameter("pass either --folds or --protocol, not both")
    plan = PROTOCOLS[protocol] if protocol else Protocol(folds) if folds else None
    settings = labelled.settings_of(context)
    if plan and make_recipe(settings).head == "ord2seq" and not settings.get("init"):
        settings.setdefault("tree", plan.tree)
    recipe = make_recipe(settings)
    dataset = labelled.dataset_of(context, ModelFolder(recipe.init).spec if recipe.init else None)
    splits = plan.splits(dataset, recipe.seed) if plan else {}
    require_training()  # Only now, so that a mistake is told before torch's slow import.
    from ordfast.train.fitting import fit_dataset
    from ordfast.train.trials import Trial, run_trials

    with labelled.training():
        if plan is None:
            fit_dataset(dataset, recipe, out, resume=resume, overwrite=overwrite)
            return
        trials = [Trial(name, part, recipe) for name, part in splits.items()]
        if results := run_trials(trials, out, resume=resume, overwrite=overwrite):
            labelled.print_rows(plan.table(results))
