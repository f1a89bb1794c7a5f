"""The page for `ordfast eval`: its warnings, figures and charts, and the images to look at."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from pathlib import Path

from ..rows.columns import Record
from . import page, plots
from .figures import Scores, figure_rows, lead, screenings
from .thumbnails import thumbnails

_MISTAKES, _SUSPECTS = 24, 16


def evaluation_page(
    title: str, about: Sequence[str], scores: Scores, records: Sequence[Record]
) -> str:
    header, *rows = figure_rows(scores)
    sections = [page.warnings(scores["warnings"])]
    screened = [page.note(words) + page.table(t[0], t[1:]) for words, t in screenings(scores)]
    if screened:
        sections.append(page.section("Screening", *screened))
    sections += [
        page.section("Figures", page.table(header, rows)),
        page.section(
            "Confusion matrix",
            page.note("Labels down, grades across. The shade is the share of the row."),
            plots.matrix(scores["grades"], scores["confusion"]),
        ),
        _roc(scores),
        page.section(
            "Reliability",
            page.note("On the diagonal, a grade is right as often as its confidence says."),
            plots.reliability(scores["reliability"]),
        ),
        *_images(scores["grades"], records),
    ]
    return page.page(title, [*about, lead(scores)], sections)


def _roc(scores: Scores) -> str:
    if not scores["roc"]:
        return ""
    areas = dict(zip(scores["grades"][1:], scores["auc_at_least"], strict=True))
    curves = {f"At least {g}: AUC {areas[g]:.3f}": points for g, points in scores["roc"].items()}
    sections = (scores.get(name) for name in ("screening", "stored_screening"))
    marks = [
        (section["source"], 1 - section["specificity"], section["sensitivity"])
        for section in sections
        if section and section["at_least"] in scores["roc"]
    ]
    words = (
        "Each threshold is a point on its curve. A lower one finds more, and flags more in error."
    )
    return page.section("ROC curve", page.note(words), plots.roc(curves, marks))


def _images(grades: Sequence[str], records: Sequence[Record]) -> list[str]:
    def severity(record: Record) -> tuple[int, float]:
        return abs(record["grade_index"] - grades.index(record["label"])), record["confidence"]

    def plausibility(record: Record) -> float:
        """The probability of the label, or of a grade still farther from the one given."""
        label = grades.index(record["label"])
        beyond = grades[label:] if label > record["grade_index"] else grades[: label + 1]
        return float(sum(record[f"p_{grade}"] for grade in beyond))

    wrong = [r for r in records if not r["error"] and r["grade"] != r["label"]]
    worst = heapq.nlargest(_MISTAKES, wrong, key=severity)
    # On an unfamiliar image, the model is the likelier one to be wrong.
    familiar = (record for record in wrong if not record.get("unfamiliar"))
    suspects = heapq.nsmallest(_SUSPECTS, familiar, key=plausibility)
    pictures = thumbnails({r["id"] for r in worst + suspects}, [Path()], remote=False, large=True)

    def gallery(title: str, words: str, shown: list[Record], figures: list[str]) -> str:
        cards = [
            (pictures.get(r["id"]), f"Labelled {r['label']}, graded {r['grade']} ({f})", r["id"])
            for r, f in zip(shown, figures, strict=True)
        ]
        return page.section(title, page.note(words if cards else "None."), page.gallery(cards))

    return [
        gallery(
            "Labels most likely to be wrong",
            "Have these read again. The figure is the model's probability of a grade as far out as "
            "the label. Click a picture to enlarge it.",
            suspects,
            [f"{plausibility(record):.2%}" for record in suspects],
        ),
        gallery(
            "Worst mistakes",
            "The farthest from their labels, with the model's confidence.",
            worst,
            [f"{record['confidence']:.0%}" for record in worst],
        ),
    ]
