"""`ordfast train`."""

from __future__ import annotations

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from .terminal import Interrupted

FitName = StrEnum("FitName", ["squash", "crop", "pad"])


def command(
    data: Annotated[
        Path, typer.Argument(help="Class folders, a label file, or a folder of images.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write.")],
    labels: Annotated[
        Path | None, typer.Option(help="A table with image and label columns.")
    ] = None,
    grades: Annotated[
        str | None, typer.Option(metavar="a,b,c", help="The grades, from lowest to highest.")
    ] = None,
    preset: Annotated[str | None, typer.Option(help="default, paper-vgg or paper-pvt.")] = None,
    backbone: Annotated[str | None, typer.Option(help="A timm model's name.")] = None,
    pretrained: Annotated[
        bool | None, typer.Option("--pretrained/--no-pretrained", help="Download its weights.")
    ] = None,
    head: Annotated[str | None, typer.Option(help="ord2seq.")] = None,
    tree: Annotated[
        str | None, typer.Option(metavar="JSON", help="Nested positions: [[0,1],[[2,3],4]].")
    ] = None,
    image_size: Annotated[int | None, typer.Option(help="The side that the model sees.")] = None,
    fit: Annotated[FitName | None, typer.Option(help="How a picture is made square.")] = None,
    epochs: Annotated[int | None, typer.Option(min=0, help="0 writes an untrained model.")] = None,
    seed: Annotated[int | None, typer.Option(min=0)] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Carry on from the checkpoint.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the model.")] = False,
    config: Annotated[Path | None, typer.Option(help="A TOML file of settings.")] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Any one setting.")
    ] = None,
) -> None:
    """Train a grader on labelled images.

    Example: ordfast train knees/ --out knee-model
    """
    import ordfast.train
    from ordfast.train.recipe import make_recipe, read_settings

    if resume and overwrite:
        raise typer.BadParameter("--resume and --overwrite exclude each other")
    try:
        nested = None if tree is None else json.loads(tree)
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter("must be JSON, such as [[0,1],2]", param_hint="--tree") from error
    flags: dict[str, Any] = {
        "preset": preset,
        "backbone": backbone,
        "pretrained": pretrained,
        "head": head,
        "tree": nested,
        "image_size": image_size,
        "fit": fit and str(fit),
        "epochs": epochs,
        "seed": seed,
    }
    settings = read_settings(config, assignments or [])
    settings |= {name: value for name, value in flags.items() if value is not None}
    chosen = str(settings.pop("preset", "default"))
    make_recipe(chosen, settings)  # A wrong setting fails before torch's slow import.
    try:
        ordfast.train.fit(
            data,
            out,
            labels=labels,
            grades=None if grades is None else grades.split(","),
            preset=chosen,
            resume=resume,
            overwrite=overwrite,
            **settings,
        )
    except Interrupted as stop:
        stop.add_note("Run the command again with --resume to carry on from the last checkpoint")
        raise
