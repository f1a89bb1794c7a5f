"""The pieces of a page. Each takes plain text and escapes it, and only our own scripts may run."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from .. import atomic
from ..errors import OptionError

STATIC = Path(__file__).with_name("static")

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{}'"
_WIDE = 4  # A table with as many columns becomes a list on a narrow screen.


def check_page(path: Path) -> None:
    """A page is replaced without asking, so it must not be named as other data is."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise OptionError(f"a page's name must end in .html, and {path} doesn't")
    atomic.check_file(path)


def text(value: object, limit: int = 300) -> str:
    shown = str(value)
    shown = shown if len(shown) <= limit else f"{shown[: limit // 2]}…{shown[-limit // 2 :]}"
    if not shown.isprintable():
        shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in shown)
    return escape(shown)


def data(**values: object) -> str:
    """Attributes for the scripts, which get each value exactly."""
    given = {name: value for name, value in values.items() if value is not None}
    return "".join(f' data-{name}="{escape(str(value))}"' for name, value in given.items())


def page(title: str, leads: Iterable[str], sections: Iterable[str]) -> str:
    style, viewer, *scripts = (
        (STATIC / name).read_text(encoding="utf-8")
        for name in ("page.css", "viewer.html", "viewer.js", "review.js")
    )
    script = "".join(scripts)
    policy = _POLICY.format(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode())
    return (
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        f'<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{text(title)}</title><style>{style}</style></head>\n"
        f"<body><main><h1>{text(title)}</h1>{''.join(map(note, leads))}\n"
        f"{''.join(sections)}{viewer}</main><script>{script}</script></body></html>\n"
    )


def section(title: str, *parts: str, anchor: str = "", **values: object) -> str:
    opening = f'<section id="{anchor}"' if anchor else "<section"
    return f"{opening}{data(**values)}><h2>{text(title)}</h2>{''.join(parts)}</section>\n"


def links(titles: dict[str, str], label: str) -> str:
    """`titles` are by anchor."""
    items = "".join(f'<li><a href="#{to}">{text(title)}</a></li>' for to, title in titles.items())
    return f'<nav aria-label="{text(label)}"><ul>{items}</ul></nav>'


def warnings(texts: Sequence[str]) -> str:
    items = "".join(f"<li>Warning: {text(words, 4000)}</li>" for words in texts)
    return f'<ul class="warnings">{items}</ul>\n' if texts else ""


def heading(title: str) -> str:
    return f"<h3>{text(title)}</h3>"


def note(words: str) -> str:
    return f'<p class="note">{text(words, 1000)}</p>'


def bars(caption: str, rows: Sequence[tuple[str, float, str]]) -> str:
    """Each row is a name, a length from 0 to 1, and its figure. A background wouldn't print."""
    body = "".join(
        f'<tr><th scope="row">{text(name)}</th>'
        '<td class="bar"><svg aria-hidden="true">'
        f'<rect width="{length:.1%}" height="100%"/></svg></td>'
        f'<td class="number">{text(figure)}</td></tr>'
        for name, length, figure in rows
    )
    return f'<table class="bars" aria-label="{text(caption)}">{body}</table>'


def table(rows: Sequence[Sequence[str]], marked: str | None = None) -> str:
    """The first row is the header. One that has a cell in the column `marked` stands out."""
    header, *body = rows
    lines = []
    for name, *cells in body:
        own = list(zip(header[1:], cells, strict=True))
        opening = '<tr class="clear">' if marked and dict(own).get(marked) else "<tr>"
        figures = "".join(f'<td data-title="{text(t)}">{text(cell)}</td>' for t, cell in own)
        lines.append(f'{opening}<th scope="row">{text(name)}</th>{figures}</tr>')
    head = "".join(f'<th scope="col">{text(name)}</th>' for name in header)
    kind = "list wide" if len(header) >= _WIDE else "list"
    parts = f"<thead><tr>{head}</tr></thead><tbody>{''.join(lines)}</tbody>"
    return f'<table class="{kind}">{parts}</table>'
