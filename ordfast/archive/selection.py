"""Which inputs a job grades: all that its arguments list, less other shards' and those done."""

from __future__ import annotations

import hashlib
import os
import re
import sys
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from ..errors import InputError, one_line
from ..sources import folders, names, packed
from ..sources.item import Item
from ..sources.listing import Sources, is_glob, is_url
from .changes import TableRows, with_current_stamps
from .ids import IdSet, digest, stamp_file

_DIFFER_BY_MACHINE = ("unreachable", "missing_extra")


@dataclass
class Listed:
    """What a listing has met so far."""

    found: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    tables: TableRows = field(default_factory=TableRows)  # In a job that resumes.


@dataclass(frozen=True)
class Selection:
    """`lists` are text files with an input on each line; `-` is standard input."""

    inputs: tuple[str, ...]
    lists: tuple[str, ...] = ()
    shard: tuple[int, int] = (0, 1)

    def check(self) -> None:
        """A mistyped argument fails now, not in the morning. A line of a list gets an error row."""
        for name in filter(_is_a_table, self.lists):
            raise InputError(
                f"{name} is a table, and --list takes one input on each line, with no header: "
                "save its column of paths as a text file"
            )
        for text in (*self.inputs, *(name for name in self.lists if name != "-")):
            if is_url(text) or os.path.exists(text):
                continue
            if re.match(r"\w+://", text):
                raise InputError(f"{text}: a URL must start with s3://, https:// or http://")
            if not is_glob(text):
                raise InputError(f"{text} doesn't exist", "unreachable")
            if next(folders.matches(names.normalise(text)), None) is None:
                raise InputError(f"nothing matches {text}", "unreachable")

    def items(self, done: IdSet, listed: Listed, *, stamped: bool = False) -> Iterator[Item]:
        """With `stamped`, local files get their stamps, at the cost of a look at each."""
        mine = with_current_stamps(self._mine(done, listed, stamped), done)
        return (item for item in mine if not done.has_unchanged(item))

    def _mine(self, done: IdSet, listed: Listed, stamped: bool) -> Iterator[Item]:
        sources = Sources(
            wanted=lambda name: self._is_my_id(name) and name not in done,
            on_table=listed.tables.begin if len(done) else lambda table: None,
        )
        sources.skipped = listed.skipped
        for text in chain(self.inputs, *map(lines, self.lists)):
            for item in sources.expand(text):
                item.position = listed.found
                listed.found += 1
                if len(done):
                    listed.tables.see(item)
                if not self._is_mine(item):
                    continue
                if stamped:
                    stamp_file(item)
                yield item

    def fingerprint(self, output: Path) -> str:
        """Changes with the ids and with what they point to, but not if all of it moves together."""
        home = output.absolute().parent
        parts = [
            text if is_url(text) or text == "-" else names.normalise(text)
            for text in (*self.inputs, "", *self.lists)
        ]
        if self.lists or not all(is_url(text) or os.path.isabs(text) for text in self.inputs):
            parts.append(os.path.relpath(os.getcwd(), os.path.realpath(home)))
        return hashlib.sha256(os.fsencode("\0".join(parts))).hexdigest()[:32]

    @property
    def is_cheap_to_count(self) -> bool:
        """Whether listing it twice costs little: no download, no inflating, no pipe."""
        compressed = (
            packed.kind_by_name(t) == "tar" and not t.endswith(".tar") for t in self.inputs
        )
        remote = map(is_url, self.inputs)
        return not any(chain(remote, compressed)) and all(map(os.path.isfile, self.lists))

    @property
    def may_block(self) -> bool:
        """Whether the next input may be long in coming, as from a pipe."""
        return not all(map(os.path.isfile, self.lists))

    def _is_mine(self, item: Item) -> bool:
        # A folder that this shard couldn't list may hold any shard's files.
        local = isinstance(item.content, InputError) and item.content.code in _DIFFER_BY_MACHINE
        if item.is_container and local:
            return True
        return self._is_my_id(item.id)

    def _is_my_id(self, item_id: str) -> bool:
        index, count = self.shard
        return count == 1 or int.from_bytes(digest(item_id)[:8], "big") % count == index


def _is_a_table(name: str) -> bool:
    """One column of paths with no header is a list, whatever its file is called."""
    if names.extension(name) not in (".csv", ".tsv", ".jsonl") or not os.path.isfile(name):
        return False
    with closing(lines(name)) as entries:
        first = next(entries, "")
    is_input = is_url(first) or names.extension(first)
    return (
        bool(first)
        and not os.path.lexists(first)
        and (not is_input or bool(re.search('[,;\t"]', first)))
    )


def lines(name: str) -> Generator[str, None, None]:
    source = sys.stdin.fileno() if name == "-" else name
    try:
        with open(
            source, encoding="utf-8-sig", errors="surrogateescape", closefd=name != "-"
        ) as text:
            while line := text.readline(2**16):
                if "\0" in line:
                    raise InputError(f"{name} isn't UTF-8 text with one input on each line")
                if (
                    entry := line.rstrip("\n")
                    if os.path.lexists(line.rstrip("\n"))
                    else line.strip()
                ):
                    yield entry
    except OSError as error:
        raise InputError(f"{name} can't be read: {one_line(error)}", "unreachable") from error
