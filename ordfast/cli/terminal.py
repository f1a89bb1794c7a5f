"""What the commands share: their messages, and the options that load a model."""

from __future__ import annotations

import json
import sys
from typing import Annotated, Any

import typer

from ..engine import choice
from ..model import spec
from ..resources import MOST_THREADS
from ..text import Table, harmless, table_lines

EXIT_SOME_ERRORS = 3


def _check_device(name: str) -> str:
    if not choice.DEVICE.fullmatch(name):
        raise typer.BadParameter("must be auto, cpu, cuda or cuda:N")
    return name


Model = Annotated[
    str,
    typer.Option(
        metavar="DIR",
        help="A folder that `ordfast train` wrote, here or at s3://, or builtin:NAME.",
    ),
]
Device = Annotated[
    str,
    typer.Option(callback=_check_device, help="auto, cpu, cuda (every GPU) or cuda:N (one GPU)."),
]
Backend = Annotated[
    choice.Backend,
    typer.Option(
        help="The library that runs the network. auto chooses for the model and the machine."
    ),
]
Precision = Annotated[
    choice.Precision,
    typer.Option(
        help="The number format. auto takes the fastest that passes the model's self-check."
    ),
]
Threads = Annotated[
    int | None,
    typer.Option(
        min=1, max=MOST_THREADS, help="CPU threads. By default, all that the process may use."
    ),
]
BatchSize = Annotated[
    int | None, typer.Option(min=1, help="The most images that go through the network together.")
]
MaxPixels = Annotated[
    int,
    typer.Option(
        min=1, help="An image with more pixels than this gets an error, and isn't decoded."
    ),
]
Frame = Annotated[
    spec.Frame | None,
    typer.Option(
        help="Which frame of a volume or a cine loop to use. Without it, such a file gets an "
        "error, unless the model was trained with one."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class Interrupted(BaseException):
    """Ctrl-C or SIGTERM. Not a KeyboardInterrupt, which the command-line library would swallow."""

    def __init__(self, signal: int) -> None:
        self.signal = signal


def say(message: str) -> None:
    print(harmless(message), file=sys.stderr, flush=True)


def show(result: Any, as_json: bool) -> None:
    print(json.dumps(result.scores) if as_json else result)


def print_table(table: Table) -> None:
    print(*table_lines(table), sep="\n")
