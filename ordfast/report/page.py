"""The pieces of a page. Each takes plain text and escapes it, and the page allows no script."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def text(value: object, limit: int = 300) -> str:
    shown = str(value)
    shown = shown if len(shown) <= limit else f"{shown[: limit // 2]}…{shown[-limit // 2 :]}"
    return escape("".join(c if c.isprintable() else ascii(c)[1:-1] for c in shown))


def page(title: str, leads: Iterable[str], sections: Iterable[str]) -> str:
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    return (
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{text(title)}</title><style>{style}</style></head>\n"
        f"<body><h1>{text(title)}</h1>{''.join(map(note, leads))}\n"
        f"{''.join(sections)}</body></html>\n"
    )


def section(title: str, *parts: str) -> str:
    return f"<section><h2>{text(title)}</h2>{''.join(parts)}</section>\n"


def warnings(texts: Sequence[str]) -> str:
    items = "".join(f"<li>Warning: {text(words, 4000)}</li>" for words in texts)
    return f'<ul class="warnings">{items}</ul>\n' if texts else ""


def heading(title: str) -> str:
    return f"<h3>{text(title)}</h3>"


def note(words: str) -> str:
    return f'<p class="note">{text(words, 1000)}</p>'


def bars(counts: Sequence[tuple[str, int]]) -> str:
    most, total = max([1, *(n for _, n in counts)]), max(1, sum(n for _, n in counts))
    rows = (
        f"<tr><th>{text(name)}</th>"
        f'<td class="bar"><div style="width:{count / most:.1%}"></div></td>'
        f'<td class="number">{count:,}</td><td class="number">{count / total:.1%}</td></tr>'
        for name, count in counts
    )
    return f'<table class="bars">{"".join(rows)}</table>'


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    head = "".join(f"<th>{text(name)}</th>" for name in header)
    body = "".join(f"<tr>{''.join(f'<td>{text(cell)}</td>' for cell in row)}</tr>" for row in rows)
    return f'<table class="list"><tr>{head}</tr>{body}</table>'


def gallery(cards: Iterable[tuple[str | None, str, str]]) -> str:
    """Each card is a thumbnail's data URL (or None), a caption and an id.

    A hidden checkbox enlarges a picture, by a click or the space bar, with no script.
    """
    figures = []
    for picture, caption, name in cards:
        image = '<div class="none">no picture</div>'
        if picture:
            switch = f'<input type="checkbox" aria-label="Enlarge {text(name, 70)}">'
            image = f'<label>{switch}<img alt="" src="{picture}"></label>'
        figures.append(
            f"<figure>{image}<figcaption><b>{text(caption)}</b><br>"
            f'<span title="{text(name)}">{text(name, 70)}</span></figcaption></figure>'
        )
    return f'<div class="gallery">{"".join(figures)}</div>'
