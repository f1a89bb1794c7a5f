"""`ordfast report`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from .. import atomic
from .terminal import check_page, say


def command(
    grades_file: Annotated[
        Path, typer.Argument(help="The file of grades that `ordfast grade -o` wrote.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", callback=check_page, help="The .html page to write.")
    ],
    remote: Annotated[
        bool, typer.Option("--remote", help="Download thumbnails for s3:// and https:// rows.")
    ] = False,
) -> None:
    """Make a web page for reviewing a file of grades.

    Run it in the folder where the grading ran, so that it finds the images.

    Example: ordfast report grades.csv -o grades.html
    """
    from ..report.grades import grades_page

    atomic.check_file(output)
    page = grades_page(grades_file, remote=remote)
    atomic.write_bytes(output, page.encode())
    say(f"Wrote {output}")
