"""What `ordfast grade` is to read, and where it runs, from its arguments."""

from __future__ import annotations

import os
import re

import typer

from ..archive.selection import Selection

_RAY_ADDRESS = re.compile(r"auto|local|ray://.+|[\w.\-\[\]:]+:\d+")


def selection_of(inputs: list[str], lists: list[str], shard: str | None) -> Selection:
    if not inputs and not lists:
        raise typer.BadParameter("give at least one INPUT, or --list")
    # A text file can't be an image, so it can only be meant as a list.
    listing = [text for text in inputs if text == "-" or _is_list(text)]
    typed = tuple(text for text in inputs if text not in listing)
    selection = Selection(typed, (*listing, *lists), _parse_shard(shard))
    selection.check()
    return selection


def with_ray_address(arguments: list[str]) -> list[str]:
    """`--ray` may come without its value, which the command-line library can't express."""
    following = [*arguments[1:], ""]
    return [
        "--ray=local" if word == "--ray" and not _RAY_ADDRESS.fullmatch(after) else word
        for word, after in zip(arguments, following, strict=False)
    ]


def _is_list(text: str) -> bool:
    return text.lower().endswith((".txt", ".lst", ".list")) and os.path.isfile(text)


def _parse_shard(text: str | None) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", "0/1" if text is None else text)
    if not found or int(found[1]) >= int(found[2]):
        raise typer.BadParameter("must be I/N, with I from 0 to N-1", param_hint="--shard")
    return int(found[1]), int(found[2])
