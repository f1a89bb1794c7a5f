"""What the commands that train share."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

from ..resources import keep_freed_memory
from .terminal import Interrupted

_FLAGS = (
    "preset backbone pretrained weights init calibrate_on head cig image_size fit trim frame "
    "epochs seed test_share"
)


def options_of(given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those for reading labels; and the settings from `--config`, then `--set`, then the flags."""
    from ordfast.train.recipe import read_settings

    from ..labels.options import NAMES

    if given["resume"] and given["overwrite"]:
        raise typer.BadParameter("pass either --resume or --overwrite, not both")
    settings = read_settings(given["config"] and Path(given["config"]), given["assignments"] or [])
    try:
        settings |= {"tree": json.loads(given["tree"])} if given.get("tree") else {}
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter("must be JSON, such as [[0,1],2]", param_hint="--tree") from error
    flags = {name: given[name] for name in _FLAGS.split() if given.get(name) is not None}
    return {name: given[name] for name in NAMES}, settings | flags


@contextmanager
def training() -> Iterator[None]:
    """A process that is given over to training."""
    from ordfast.train import require_training

    require_training()
    keep_freed_memory()
    try:
        yield
    except Interrupted as stop:
        stop.add_note("Run the command again with --resume to carry on from the last checkpoint")
        raise
