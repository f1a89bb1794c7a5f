"""The page for a grades file. It opens with the images that a person should look at."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path

from ..jobs.notes import read_notes
from ..rows.columns import Record
from ..rows.drift import drift_warning
from . import page
from .digest import ERRORS_A_CODE, EXAMPLES, Digest
from .thumbnails import thumbnails

_MOST_EXAMPLES = 256


def grades_page(file: Path, *, remote: bool = False) -> str:
    digest, notes = Digest(file), read_notes(file)
    each = max(1, min(EXAMPLES, _MOST_EXAMPLES // max(1, len(digest.counts))))
    examples = {g: digest.examples[g][:each] for g in digest.grades if digest.counts[g]}
    worklist = list(_worklist(digest))
    listed = {record["id"] for _, _, records in worklist for record in records}
    sampled = {record["id"] for records in examples.values() for record in records}
    large = thumbnails(listed, (Path(), file.parent), remote=remote, large=True)
    small = thumbnails(sampled, (Path(), file.parent), remote=remote)

    warnings = list(notes.warnings)
    drift = digest.unfamiliar and drift_warning(digest.unfamiliar.count, digest.counts.total())
    if drift and drift not in warnings:
        warnings.append(drift)
    if missing := (listed - large.keys()) | (sampled - small.keys()):
        warnings.append(
            f"{len(missing)} pictures weren't found: make the report in the folder where the "
            "grading ran, with --remote for URLs"
        )
    sections = [page.warnings(warnings)]
    if digest.counts:
        lists = (
            page.heading(title) + page.note(words) + _gallery(records, large, digest)
            for title, words, records in worklist
        )
        sections.append(
            page.section("Worklist", page.note("Click a picture to enlarge it."), *lists)
        )
    sections.append(
        page.section("Grades", page.bars([(g, digest.counts[g]) for g in digest.grades]))
    )
    if digest.counts:
        galleries = (
            page.heading(g) + _gallery(shown, small, digest) for g, shown in examples.items()
        )
        words = page.note("A random sample of each grade, with the model's confidence.")
        sections.append(page.section("Examples", words, *galleries))
    sections.append(page.section("Errors", *list(_errors(digest)) or [page.note("None.")]))
    return page.page(file.name, [_lead(digest), *notes.about], sections)


def _lead(digest: Digest) -> str:
    parts = [f"{digest.counts.total():,} graded", f"{digest.error_counts.total():,} with errors"]
    if digest.flagged:
        parts.append(f"{digest.flagged.count:,} flagged")
    if digest.unfamiliar:
        parts.append(f"{digest.unfamiliar.count:,} unfamiliar")
    return ", ".join(parts) + "."


def _worklist(digest: Digest) -> Iterator[tuple[str, str, list[Record]]]:
    """Each list's title, what it means, and its rows."""
    for name, shortlist, meaning in (
        (
            "Unfamiliar",
            digest.unfamiliar,
            "Unlike the calibration images: don't rely on the grade.",
        ),
        ("Flagged", digest.flagged, "Over the screening threshold, the likeliest first."),
    ):
        if shortlist:
            records = shortlist.records
            if shortlist.count > len(records):
                meaning += f" {len(records)} are shown: the file's column marks them all."
            yield f"{name}: {shortlist.count:,}", meaning if records else "None.", records
    if records := digest.uncertain.records:
        order = "The widest ranges first." if digest.has_ranges else "The lowest confidence first."
        yield "Least confident", order, records


def _gallery(records: list[Record], pictures: Mapping[str, str], digest: Digest) -> str:
    def caption(record: Record) -> str:
        words = f"Grade {digest.grades[record['grade_index']]}, {record['confidence']:.0%}"
        if record.get("grade_low") != record.get("grade_high"):
            words += f", range {record['grade_low']} to {record['grade_high']}"
        marks = [name for name in ("flagged", "unfamiliar") if record.get(name)]
        return ", ".join([words, *marks])

    return page.gallery((pictures.get(r["id"]), caption(r), r["id"]) for r in records)


def _errors(digest: Digest) -> Iterator[str]:
    for code, count in digest.error_counts.most_common(8):
        title = f"{code}: {count:,}"
        if count > ERRORS_A_CODE:
            title += f" (the first {ERRORS_A_CODE})"
        rows = ((record["id"], record.get("error")) for record in digest.errors[code])
        yield page.heading(title) + page.table(("id", "error"), rows)
