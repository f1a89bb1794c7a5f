"""The page for `ordfast eval`: its warnings, figures and charts, and the images to look at."""

from __future__ import annotations

import heapq
from collections.abc import Sequence

from ..rows.columns import Record
from . import page, plots
from .cards import Referral, card, gallery
from .figures import BETTER, Scores, category_rows, figure_rows, lead, screenings, unit_of
from .thumbnails import Found, Pictures

_MISTAKES, _SUSPECTS = 24, 16
_UNLIKELY = 0.05


def evaluation_page(
    title: str, about: Sequence[str], scores: Scores, records: Sequence[Record], pictures: Pictures
) -> str:
    sections, unit = [page.warnings(scores["warnings"])], unit_of(scores)
    screened = [
        page.note(words) + (page.table(rows, BETTER) if rows else "")
        for words, rows in screenings(scores)
    ]
    if screened:
        sections.append(page.section("Screening", *screened))
    sections.append(page.section("Figures", page.table(figure_rows(scores), BETTER)))
    if parts := category_rows(scores):
        words = page.note("Brackets hold 95% intervals.")
        sections.append(page.section(f"By {parts[0][0]}", words, page.table(parts)))
    sections += [
        page.section(
            "Confusion matrix",
            page.note(
                f"Counts of {unit}: labels down, grades across. The shade is the share of the row."
            ),
            plots.matrix(scores["grades"], scores["confusion"]),
        ),
        _roc(scores),
        page.section(
            "Reliability",
            page.note("On the diagonal, a grade is right as often as its confidence says."),
            plots.reliability(scores["reliability"], unit),
        ),
        *_images(scores, records, pictures),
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


def _images(scores: Scores, records: Sequence[Record], pictures: Pictures) -> list[str]:
    grades, screening = scores["grades"], scores.get("screening")
    referral = Referral(screening["at_least"], screening["threshold"]) if screening else None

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
    unlikely = (record for record in familiar if plausibility(record) < _UNLIKELY)
    suspects = heapq.nsmallest(_SUSPECTS, unlikely, key=plausibility)
    found = pictures.find(dict.fromkeys(record["id"] for record in worst + suspects))

    def card_of(record: Record) -> str:
        label = (
            f"Labelled {record['label']}. Probability of a grade as far out as that: "
            f"{plausibility(record):.2%}"
        )
        return card(record, grades, referral, found.get(record["id"], Found()).url, [label])

    def section(title: str, words: str, shown: list[Record]) -> str:
        if scores["by_subject"]:
            words += " These are single images, though the figures above are of subjects."
        return page.section(
            title, page.note(words if shown else "None."), gallery(map(card_of, shown))
        )

    return [
        section(
            "Labels most likely to be wrong",
            f"Have these read again: the model gives each label under {_UNLIKELY:.0%}.",
            suspects,
        ),
        section("Worst mistakes", "The farthest from their labels.", worst),
    ]
