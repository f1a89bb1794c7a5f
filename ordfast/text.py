"""Lines and tables for people: on a terminal, and in a notebook."""

from __future__ import annotations

import html
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

Table = Sequence[Sequence[str]]  # The first row is the header.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")  # A spreadsheet runs a cell that starts so.


def harmless(text: str) -> str:
    """A file's name can't move the cursor, recolour the terminal or start a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def table_lines(table: Table) -> Iterator[str]:
    """Aligned, and also Markdown."""
    rows = [[harmless(cell) for cell in row] for row in table]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    for row in (rows[0], ["-" * width for width in widths], *rows[1:]):
        yield f"| {' | '.join(map(str.ljust, row, widths))} |"


class Printable(ABC):
    """A result whose `str` is what its command prints. A notebook shows its warnings too."""

    warnings: list[str]

    @abstractmethod
    def _blocks(self) -> Iterator[str | Table]: ...

    def __str__(self) -> str:
        parts = (
            harmless(block) if isinstance(block, str) else "\n".join(["", *table_lines(block), ""])
            for block in self._blocks()
        )
        return "\n".join(parts).strip("\n")

    def __repr__(self) -> str:
        return "\n".join([*(harmless(f"Warning: {text}") for text in self.warnings), str(self)])

    def _repr_html_(self) -> str:
        def tagged(tag: str, texts: Sequence[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        parts = [tagged("p", [f"Warning: {text}" for text in self.warnings])]
        for block in self._blocks():
            if isinstance(block, str):
                parts.append(tagged("p", [block]))
            else:
                rows = [tagged("th", block[0]), *(tagged("td", row) for row in block[1:])]
                parts.append(f"<table><tr>{'</tr><tr>'.join(rows)}</tr></table>")
        return "".join(parts)
