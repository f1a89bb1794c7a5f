"""One card for an image, on all three pages: the referral first, and every figure named."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..rows.columns import Record
from .page import data, text

SURE = 0.6  # A grade that is less likely is uncertain.


class Referral(NamedTuple):
    """The rule that flagged a row."""

    at_least: str
    threshold: float


def reasons_for(record: Record, grades: Sequence[str]) -> list[str]:
    """Why a person should look at it, the most pressing first."""
    if record["error_code"]:
        return ["failed"]
    holds = {
        "unfamiliar": record.get("unfamiliar"),
        "referred": record.get("flagged"),
        "uncertain": chance_of_being_near(record, grades) < SURE,
    }
    return [reason for reason, does in holds.items() if does]


def slack(grades: Sequence[str]) -> int:
    """How many grades off still count as right. On a long scale, no single one is likely."""
    return len(grades) // 10


def chance_of_being_near(record: Record, grades: Sequence[str]) -> float:
    position, either_way = record["grade_index"], slack(grades)
    if not either_way or record[f"p_{grades[0]}"] is None:
        return float(record["confidence"])
    near = grades[max(0, position - either_way) : position + either_way + 1]
    return float(sum(record[f"p_{grade}"] for grade in near))


def card(
    record: Record,
    grades: Sequence[str],
    referral: Referral | None,
    picture: str | None,
    facts: Iterable[str] = (),
    *,
    more: str = "",
    enlarges: bool = True,
    **values: str | None,
) -> str:
    """`picture` is a data URL, `more` is markup, and `values` are for the scripts."""
    lead, *own = _words(record, grades, referral)
    name, tag = text(record["id"]), "button" if enlarges else "div"
    shown = f'<img alt="The picture {name}" src="{picture}">' if picture else "No picture"
    lines = "".join(f"<p>{text(line, 600)}</p>" for line in (*own, *facts))
    reasons = " ".join(reasons_for(record, grades))
    attributes = data(reasons=reasons, grade=record.get("grade_index"), **values)
    return (
        f'<article class="card"{attributes}><{tag} class="picture">{shown}</{tag}>'
        f'<div><p class="lead">{text(lead)}</p>{lines}<p class="name">{name}</p>'
        f'<p class="reviewed"></p></div>{more}</article>\n'
    )


def gallery(cards: Iterable[str]) -> str:
    return f'<div class="cards">{"".join(cards)}</div>'


def _words(record: Record, grades: Sequence[str], referral: Referral | None) -> Iterator[str]:
    """The first line leads the card."""
    if record["error_code"]:
        yield from ("Not graded", f"{record.get('error')} ({record['error_code']})")
        return
    flagged = record.get("flagged")
    if record.get("unfamiliar"):
        yield "Unfamiliar, so referred" if flagged else "Unfamiliar"
        yield "It is unlike the images that the model knows. Don't rely on its grade."
    elif flagged is not None:
        yield "Referred" if flagged else "Not referred"
    if flagged is not None:
        yield _referral_figure(record["at_least"], referral)
    yield f"Grade {grades[record['grade_index']]}, with a confidence of {record['confidence']:.1%}"
    if record.get("grade_low") != record.get("grade_high"):
        yield f"Range of likely grades: {record['grade_low']} to {record['grade_high']}"
    if "uncertain" in reasons_for(record, grades):
        yield "The model is uncertain of this grade."


def _referral_figure(chance: float, referral: Referral | None) -> str:
    if referral is None:
        return f"Probability of a grade to refer: {chance:.1%}"
    grade, threshold = referral
    digits = next((n for n in range(1, 6) if f"{chance:.{n}%}" != f"{threshold:.{n}%}"), 1)
    return (
        f"Probability of at least grade {grade}: {chance:.{digits}%} "
        f"(the threshold is {threshold:.{digits}%})"
    )
