"""What the commands share: their messages, and the options that load a model."""

from __future__ import annotations

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import atomic
from ..engine.choice import BACKENDS, DEVICE, PRECISIONS
from ..errors import InputError
from ..grader import Grader

EXIT_SOME_ERRORS = 3

BackendName = StrEnum("BackendName", BACKENDS)  # type: ignore[misc]
PrecisionName = StrEnum("PrecisionName", PRECISIONS)  # type: ignore[misc]


def _check_device(name: str) -> str:
    if not DEVICE.fullmatch(name):
        raise typer.BadParameter("must be auto, cpu, cuda or cuda:N")
    return name


Model = Annotated[
    str, typer.Option(metavar="DIR", help="A folder that `ordfast train` wrote, or builtin:NAME.")
]
Device = Annotated[
    str,
    typer.Option(callback=_check_device, help="auto, cpu, cuda (every GPU) or cuda:N (one GPU)."),
]
Backend = Annotated[
    BackendName,
    typer.Option(
        help="The library that runs the network. auto chooses for the model and the machine."
    ),
]
Precision = Annotated[
    PrecisionName,
    typer.Option(
        help="The number format. auto takes the fastest that passes the model's self-check."
    ),
]
Threads = Annotated[
    int | None, typer.Option(min=1, help="CPU threads. By default, all that the process may use.")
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
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AUTO: Any = "auto"


class Interrupted(BaseException):
    """Ctrl-C or SIGTERM. Not a KeyboardInterrupt, which the command-line library would swallow."""

    def __init__(self, signal: int) -> None:
        self.signal = signal


def harmless(text: str) -> str:
    """A file's name can't move the cursor, recolour the terminal or start a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(message: str) -> None:
    print(harmless(message), file=sys.stderr, flush=True)


def warn(message: str) -> None:
    say(f"Warning: {message}")


class Warnings:
    """Says each warning once, and keeps them for a report."""

    def __init__(self) -> None:
        self.said: list[str] = []

    def __call__(self, message: str) -> None:
        if message not in self.said:
            self.said.append(message)
            warn(message)


def check_output(output: Path, overwrite: bool) -> None:
    if output.exists() and not overwrite:
        raise InputError(f"{output} exists: pass --overwrite to replace it")
    atomic.check_file(output)


def check_screening(sensitivity: float | None, threshold: float | None) -> None:
    if sensitivity is not None and threshold is not None:
        raise typer.BadParameter("pass either --sensitivity or --threshold, not both")
    if sensitivity is not None and not 0 < sensitivity <= 1:
        raise typer.BadParameter("--sensitivity must be above 0 and at most 1, such as 0.9")
    if threshold is not None and not 0 <= threshold <= 1:
        raise typer.BadParameter("--threshold must be a probability from 0 to 1")


def check_page(page: Path | None) -> Path | None:
    """A page is replaced without asking, so it must not be named as other data is."""
    if page and page.suffix.lower() not in (".html", ".htm"):
        raise typer.BadParameter("must end in .html")
    return page


def load(model: str, **loading: Any) -> Grader:
    """Load a model, and say which it is, so that a forgotten --model is noticed."""
    loading = {k: str(v) if isinstance(v, StrEnum) else v for k, v in loading.items()}
    grader = Grader(model, lone_images=False, report=say, **loading)
    say(f"Model {grader.description}")
    return grader
