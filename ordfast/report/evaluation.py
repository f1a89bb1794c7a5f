"""The page for `ordfast eval`: its figures, the confusion matrix, reliability and mistakes."""

from __future__ import annotations

import heapq
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..rows.columns import Record
from . import page
from .thumbnails import thumbnails

_MISTAKES = 24
_FIGURES = (
    "accuracy within_one mae mae_expected qwk minority_accuracy minority_mae ece log_loss"
).split()


def figure_rows(scores: Mapping[str, Any]) -> list[list[str]]:
    """A header, then each figure that is defined, with its interval."""
    ends, screening = scores["intervals"], scores.get("screening", {})
    figures = [(name, scores[name], ends[name]) for name in _FIGURES]
    recalls = (f"recall of {grade}" for grade in scores["grades"])
    figures += zip(recalls, scores["recall"], ends["recall"], strict=True)
    figures += [(n, screening[n], ends[n]) for n in ("sensitivity", "specificity") if screening]
    return [["figure", "value", "95% interval"]] + [
        [name, f"{value:.4f}", "{:.4f} to {:.4f}".format(*interval)]
        for name, value, interval in figures
        if value is not None
    ]


def lead(scores: Mapping[str, Any]) -> str:
    words = (
        f"Split {scores['split']}: {scores['count']:,} images of {scores['subjects']:,} subjects"
    )
    words += f", and {scores['errors']:,} that can't be read." if scores["errors"] else "."
    words += f" Minority grades: {', '.join(scores['minority']) or 'none'}."
    if screening := scores.get("screening"):
        words += " To screen: --at-least {at_least} --threshold {threshold:.6f}".format(**screening)
    return words


def evaluation_page(title: str, scores: Mapping[str, Any], records: Sequence[Record]) -> str:
    grades = scores["grades"]

    def severity(record: Record) -> tuple[int, float]:
        return abs(record["grade_index"] - grades.index(record["label"])), record["confidence"]

    wrong = (r for r in records if not r["error"] and r["grade"] != r["label"])
    worst = heapq.nlargest(_MISTAKES, wrong, key=severity)
    pictures = thumbnails((record["id"] for record in worst), [Path()], remote=False)
    cards = [
        (
            pictures.get(r["id"]),
            f"{r['label']}, graded {r['grade']} ({r['confidence']:.0%})",
            r["id"],
        )
        for r in worst
    ]
    header, *rows = figure_rows(scores)
    sections = [
        page.section("Figures", page.table(header, rows)),
        page.section(
            "Confusion matrix",
            page.note("Labels down, grades across. The shade is the share of the row."),
            _matrix(grades, scores["confusion"]),
        ),
        page.section(
            "Reliability",
            page.note("On the diagonal, a grade is right as often as its confidence says."),
            _reliability(scores["reliability"]),
        ),
        page.section(
            "Worst mistakes",
            page.note(
                "The farthest from their labels, the most confident first." if cards else "None."
            ),
            page.gallery(cards),
        ),
    ]
    return page.page(title, lead(scores), sections)


def _matrix(grades: Sequence[str], confusion: Sequence[Sequence[int]]) -> str:
    rows = [f"<tr><th></th>{''.join(f'<th>{page.text(grade)}</th>' for grade in grades)}</tr>"]
    for grade, counts in zip(grades, confusion, strict=True):
        cells = (
            f'<td style="background:rgb(59 118 196/{0.8 * n / sum(counts):.0%})">{n:,}</td>'
            if n
            else "<td></td>"
            for n in counts
        )
        rows.append(f"<tr><th>{page.text(grade)}</th>{''.join(cells)}</tr>")
    return f'<div class="matrix"><table>{"".join(rows)}</table></div>'


def _reliability(bins: Sequence[Mapping[str, float]]) -> str:
    """One dot for each bin of confidence, whose area is its share of the images."""
    most = max(one["count"] for one in bins)
    dots = "".join(
        f'<circle cx="{100 * b["confidence"]:.1f}" cy="{100 - 100 * b["accuracy"]:.1f}" '
        f'r="{0.5 + 2.5 * (b["count"] / most) ** 0.5:.1f}">'
        f"<title>{b['count']:,} images</title></circle>"
        for b in bins
    )
    ticks = "".join(
        f'<text x="{n}" y="107">{n}%</text><text x="-8" y="{101 - n}">{n}%</text>'
        for n in (0, 50, 100)
    )
    return (
        '<svg class="plot" viewBox="-22 -5 130 122" role="img" aria-label="Reliability plot">'
        f'<path d="M0 0V100H100M0 100L100 0"/>{ticks}{dots}<text x="50" y="114">confidence</text>'
        '<text transform="translate(-17 50) rotate(-90)">right</text></svg>'
    )
