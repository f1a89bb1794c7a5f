"""`ordfast report`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from .. import atomic
from .terminal import say


def command(
    grades_files: Annotated[
        list[Path],
        typer.Argument(help="The file of grades that `ordfast grade -o` wrote, or each shard's."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The .html page to write.")],
    remote: Annotated[
        bool, typer.Option("--remote", help="Download thumbnails for s3:// and https:// rows.")
    ] = False,
    part: Annotated[
        int, typer.Option(min=1, help="Which 500 images of a long worklist get their pictures.")
    ] = 1,
) -> None:
    """Make a web page for reviewing a file of grades.

    A reviewer can confirm or correct each grade on it, and save the result as labels.

    Example: ordfast report grades.csv -o grades.html
    """
    from ..report.grades import grades_page
    from ..report.page import check_page

    check_page(output)
    page, warnings = grades_page(grades_files, remote=remote, part=part)
    atomic.write_bytes(output, page.encode(errors="backslashreplace"))
    for warning in warnings:
        say(f"Warning: {warning}")
    say(f"Wrote {output}")
