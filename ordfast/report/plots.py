"""The evaluation page's charts, as HTML and SVG."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from . import page

_COLOURS = "#3b76c4 #d9622b #2e9e6b #b04fb8 #c4a016 #d0456b #19a3b5 #888".split()


def matrix(grades: Sequence[str], confusion: Sequence[Sequence[int]]) -> str:
    rows = [f"<tr><td></td>{''.join(f'<th>{page.text(grade)}</th>' for grade in grades)}</tr>"]
    for grade, counts in zip(grades, confusion, strict=True):
        cells = (
            f'<td style="background:rgb(59 118 196/{0.55 * n / sum(counts):.0%})">{n:,}</td>'
            if n
            else "<td></td>"
            for n in counts
        )
        rows.append(f"<tr><th>{page.text(grade)}</th>{''.join(cells)}</tr>")
    return (
        '<div class="matrix" tabindex="0" role="group" aria-label="Confusion matrix">'
        f"<table>{''.join(rows)}</table></div>"
    )


def reliability(bins: Sequence[Mapping[str, float]], unit: str) -> str:
    """One dot for each bin of confidence, whose area is its share of the cases."""
    most = max(one["count"] for one in bins)
    dots = "".join(
        f'<circle cx="{100 * b["confidence"]:.1f}" cy="{100 - 100 * b["accuracy"]:.1f}" '
        f'r="{0.5 + 2.5 * (b["count"] / most) ** 0.5:.1f}">'
        f"<title>{b['count']:,} {unit}</title></circle>"
        for b in bins
    )
    return _square("Reliability plot", "Confidence", "Share that is right", dots)


def roc(
    curves: Mapping[str, Sequence[Sequence[float]]], marks: Sequence[tuple[str, float, float]]
) -> str:
    """`curves` are by their names. Each mark is a name, 1 - specificity, and a sensitivity."""
    drawn, key = [], []
    for (name, points), colour in zip(curves.items(), _COLOURS, strict=False):
        corners = " ".join(f"{100 * x:.1f},{100 - 100 * y:.1f}" for x, y in points)
        drawn.append(f'<polyline points="{corners}" stroke="{colour}"/>')
        line = f'<svg width="16" height="10"><rect width="16" height="4" fill="{colour}"/></svg>'
        key.append(f"<li>{line} {page.text(name)}</li>")
    for name, x, y in marks:
        left, top = 100 * x, 100 - 100 * y
        drawn.append(
            f'<rect x="{left - 1.2:.1f}" y="{top - 1.2:.1f}" width="2.4" height="2.4"/>'
            f'<text class="mark" x="{left + 2.5:.1f}" y="{top + 5:.1f}">{page.text(name)}</text>'
        )
    plot = _square("ROC curve", "1 - specificity", "Sensitivity", "".join(drawn))
    return f'{plot}<ul class="key">{"".join(key)}</ul>'


def _square(title: str, across: str, up: str, content: str) -> str:
    """Axes from 0 to 100%, with their diagonal."""
    ticks = "".join(
        f'<text x="{n}" y="107">{n}%</text><text x="-8" y="{101 - n}">{n}%</text>'
        for n in (0, 50, 100)
    )
    return (
        f'<svg class="plot" viewBox="-22 -5 130 122" role="img" aria-label="{title}">'
        f'<path d="M0 0V100H100M0 100L100 0"/>{ticks}{content}<text x="50" y="114">{across}</text>'
        f'<text transform="translate(-17 50) rotate(-90)">{up}</text></svg>'
    )
