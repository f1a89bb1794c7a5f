"""The `ordfast` command. A user's mistake gets one line and no traceback."""

from __future__ import annotations

import os
import signal
import sys
from types import FrameType
from typing import Any

import typer
import typer.core

from .. import __version__
from ..errors import OptionError, OrdfastError, one_line
from . import (
    bench,
    calibrate,
    compare,
    distil,
    evaluate,
    explain,
    export,
    grade,
    info,
    quantize,
    report,
    serve,
    train,
)
from .inputs import with_ray_address
from .terminal import Interrupted, say


class _Commands(typer.core.TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except OptionError as error:
            raise typer.BadParameter(str(error)) from error

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        """Otherwise the last of several would be taken, in silence."""
        for flag, command in (("--model", "grade"), ("--label-column", "train")):
            if args[0] != command and sum(word.partition("=")[0] == flag for word in args) > 1:
                raise typer.BadParameter(
                    f"give it once: only `{command}` takes more", param_hint=flag
                )
        return super().resolve_command(ctx, args)


app = typer.Typer(
    cls=_Commands,
    help="Put images on an ordered scale.\n\nExample: ordfast grade photos/ -o grades.csv",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("grade")(grade.command)
app.command("train")(train.command)
app.command("compare")(compare.command)
app.command("eval")(evaluate.command)
app.command("calibrate")(calibrate.command)
app.command("distil")(distil.command)
app.command("quantize")(quantize.command)
app.command("report")(report.command)
app.command("explain")(explain.command)
app.command("serve")(serve.command)
app.command("export")(export.command)
app.command("bench")(bench.command)
app.command("info")(info.command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"ordfast {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Print the version."
    ),
) -> None:
    pass


def _interrupt(number: int, frame: FrameType | None) -> None:
    signal.signal(number, signal.SIG_DFL)  # A second one ends the process at once.
    raise Interrupted(number)


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    try:
        app(with_ray_address(sys.argv[1:]), prog_name="ordfast")
    except Interrupted as stop:
        say(_with_advice("Stopped", stop))
        sys.stderr.flush()
        os._exit(128 + stop.signal)  # All is saved, and a thread may be waiting on a dead disk.
    except OrdfastError as error:
        say(_with_advice(f"Error: {error}", error))
        sys.exit(1)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        say(_with_advice(f"Error: {where}{one_line(error)}", error))
        sys.exit(1)


def _with_advice(message: str, error: BaseException) -> str:
    return ". ".join([message, *getattr(error, "__notes__", ())])
