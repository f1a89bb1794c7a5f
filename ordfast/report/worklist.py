"""The section of the images to review: cards for one part of them, and the rest by name."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from itertools import groupby, islice

from ..archive.tables import csv_cell
from . import page
from .cards import SURE, gallery, slack
from .digest import REASONS, Digest

TITLES = dict(zip(REASONS, ("Not graded", "Unfamiliar", "Referred", "Uncertain"), strict=True))
_NAMES_IN_A_LIST = 2000  # A browser lays out a whole list when it is opened.


def worklist(
    digest: Digest,
    title: str,
    anchor: str,
    cards: Sequence[tuple[str, str]],
    first: int,
    most_bytes: int,
    **saving: str,
) -> str:
    """`cards` have their reasons, and start at `first`. `most_bytes` are for the names."""
    total, titles, groups = digest.listed.total(), {}, []
    for reason, own in groupby(cards, key=lambda pair: pair[0]):
        titles[f"{anchor}-{reason}"] = heading = f"{TITLES[reason]}: {digest.listed[reason]:,}"
        groups.append(
            f'<div class="group" id="{anchor}-{reason}">{page.heading(heading)}'
            f"{page.note(_meaning(reason, digest))}{gallery(card for _, card in own)}</div>"
        )
    if rest := total - first - len(cards):
        titles[f"{anchor}-names"] = heading = f"By name only: {rest:,}"
        names = "".join(_names(digest, first + len(cards), most_bytes))
        groups.append(f'<div id="{anchor}-names">{page.heading(heading)}{names}</div>')
    if not total:
        return page.section(title, page.note("No image needs a review."), anchor=anchor)
    words = f"To review: {total:,}, each under the first of its reasons."
    if not cards:
        words += " Earlier parts have them all."
    elif len(cards) < total:
        words += (
            f" This page has the pictures of {first + 1:,} to {first + len(cards):,}. "
            "For another part, make the report with --part."
        )
    grades = json.dumps([(grade, csv_cell(grade)) for grade in digest.grades])
    parts = page.note(words), page.links(titles, title), _controls(digest), *groups
    return page.section(title, *parts, anchor=anchor, grades=grades, **saving)


def _meaning(reason: str, digest: Digest) -> str:
    within = f", give or take {slack(digest.grades)}," if slack(digest.grades) else ""
    causes = ", ".join(f"{code}: {count:,}" for code, count in digest.errors.most_common(8))
    return {
        "failed": f"These have no grade, so nothing has cleared them ({causes}).",
        "unfamiliar": "These are unlike the images that the model was calibrated on.",
        "referred": "These are over the threshold, the likeliest first. Unfamiliar ones are above.",
        "uncertain": f"The grade{within} has a probability under {SURE:.0%}, the lowest first. "
        "Those with another reason too are above.",
    }[reason]


def _controls(digest: Digest) -> str:
    """The script shows them."""

    def select(label: str, options: Sequence[tuple[object, str]]) -> str:
        inner = "".join(f'<option value="{v}">{page.text(name)}</option>' for v, name in options)
        return (
            f'<label>{label} <select class="{label.lower()}"><option value="">All</option>'
            f"{inner}</select></label>"
        )

    reasons = [(r, f"{TITLES[r]} ({digest.reasons[r]:,})") for r in REASONS if digest.reasons[r]]
    return (
        f'<div class="controls" hidden>{select("Reason", reasons)}'
        f"{select('Grade', list(enumerate(digest.grades)))}"
        '<button class="start">Review</button><button class="save">Save the labels</button>'
        '<p class="progress" role="status"></p></div>'
    )


def _names(digest: Digest, after: int, most_bytes: int) -> Iterator[str]:
    left = digest.listed.total() - after
    for (reasons, grade), alike in groupby(digest.names_after(after), key=lambda one: one[:2]):
        title = ", ".join(TITLES[reason].lower() for reason in reasons.split()).capitalize()
        if grade is not None:
            title += f", grade {digest.grades[grade]}"
        while names := [page.text(name) for *_, name in islice(alike, _NAMES_IN_A_LIST)]:
            lines = "\n".join(names)
            listed = (
                f"<details{page.data(reasons=reasons, grade=grade)}>"
                f"<summary>{page.text(title)}: {len(names):,}</summary><pre>{lines}</pre></details>"
            )
            if (most_bytes := most_bytes - len(listed.encode())) < 0:
                yield page.warnings(
                    [f"{left:,} more don't fit on this page. Later parts have them"]
                )
                return
            left -= len(names)
            yield listed
