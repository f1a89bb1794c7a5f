"""`ordfast distil`."""

from __future__ import annotations

from typing import Annotated

import typer

from ..model.folder import ModelFolder
from . import labelled, terminal
from .terminal import say


@labelled.reads_labels
def command(
    context: typer.Context,
    teacher: Annotated[str, typer.Argument(help="The folder of the model to learn from.")],
    data: labelled.Images,
    out: labelled.Out,
    max_changed: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=1,
            metavar="FRACTION",
            help="Write a cascade: the teacher grades what the small model is unsure of, so that "
            "at most this share of grades differ from its own.",
        ),
    ] = None,
    preset: labelled.Preset = None,
    backbone: labelled.Backbone = None,
    pretrained: labelled.Pretrained = None,
    weights: labelled.Weights = None,
    init: labelled.Init = None,
    head: labelled.Head = None,
    tree: labelled.Tree = None,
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
    """Train a small, fast model to grade as a larger one does. The images need no labels.

    Example: ordfast distil knee-model archive/ --out knee-fast --max-changed 0.05
    """
    from ordfast.train import require_training

    folder, settings = ModelFolder(teacher), labelled.settings_of(context)
    folder.check_single()
    if out.resolve() == folder.path.resolve():
        raise typer.BadParameter("would replace the teacher", param_hint="--out")
    dataset, has_labels = labelled.images_of(context, folder.spec)
    require_training()
    from ordfast.train.distilling import distil, student_recipe
    from ordfast.train.fitting import check_start

    recipe = student_recipe(folder.spec, settings, cascade=max_changed is not None)
    check_start(out.resolve(), resume=resume, overwrite=overwrite)
    with labelled.training():
        distil(
            terminal.load(teacher),
            dataset,
            recipe,
            out.resolve(),
            labelled=has_labels,
            max_changed=max_changed,
            resume=resume,
            overwrite=overwrite,
            say=say,
        )
