"""The page for grades files. It opens with the images that a person should review."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from ..archive import tables
from ..archive.notes import Receipt
from ..errors import InputError, OptionError
from ..rows.columns import prefixes_in
from ..rows.drift import drift_warning
from ..sources.listing import is_url
from . import page
from .cards import Referral, card, gallery, reasons_for
from .digest import EXAMPLES, Digest, Entry
from .thumbnails import Found, Pictures
from .worklist import worklist

MOST_CARDS = 500  # On a worklist. These limits are shared among a file's models.
_MOST_EXAMPLES = 60
_BYTES_OF_PICTURES, _BYTES_OF_NAMES = 15_000_000, 8_000_000


def grades_page(
    files: Sequence[Path], *, remote: bool = False, part: int = 1
) -> tuple[str, list[str]]:
    """The page of a job's output, or of its shards', and the warnings that stand on it."""
    files = list({os.path.realpath(file): file for file in files}.values())
    receipts = [Receipt(file) for file in files]
    prefixes = prefixes_in(_common_columns(receipts)) or [""]
    report = _Report(receipts, remote, part, len(prefixes))
    leads, titles, sections, longest = [], {}, [], 0
    for number, prefix in enumerate(prefixes):
        with closing(Digest(files, prefix)) as digest:
            name, longest = prefix and f"{prefix[:-1]}: ", max(longest, digest.listed.total())
            leads.append(name + _lead(digest))
            for anchor, title, section in report.sections(digest, prefix, name, f"m{number}"):
                titles[anchor] = title
                sections.append(section)
    if part > (parts := max(1, -(-longest // report.most_cards))):
        raise OptionError(f"--part must be from 1 to {parts} for these rows")
    title = files[0].name if len(files) == 1 else f"{files[0].name} and {len(files) - 1} more"
    if parts > 1:
        title += f", part {part} of {parts}"
    warnings = list(dict.fromkeys(report.warnings))
    first = [page.warnings(warnings), page.links(titles, "Sections")]
    return page.page(title, [*leads, *_about(receipts)], [*first, *sections]), warnings


def _common_columns(receipts: Sequence[Receipt]) -> list[str]:
    columns: list[str] = []
    for receipt in receipts:
        with closing(tables.read(receipt.output)) as records:
            own = list(next(records, columns))
        is_known = receipt.rule == receipts[0].rule and (receipt.rule[0] or len(receipts) == 1)
        if (columns and own != columns) or not is_known:
            raise InputError(
                f"{receipts[0].output} and {receipt.output} aren't known to be of one model and "
                "threshold: make a report for each"
            )
        columns = own
    return columns


def _about(receipts: Sequence[Receipt]) -> list[str]:
    """Of several files, what isn't said of all is said of its own."""
    every = [receipt.notes.about for receipt in receipts]
    shared = [line for line in every[0] if all(line in own for own in every)]
    own = (
        f"{r.output.name}: {line}" for r in receipts for line in r.notes.about if line not in shared
    )
    return [*shared, *own]


def _lead(digest: Digest) -> str:
    parts = [f"{digest.counts.total():,} graded", f"{digest.errors.total():,} with errors"]
    if digest.screens:
        parts.append(f"{digest.reasons['referred']:,} referred")
    if digest.knows_familiar:
        parts.append(f"{digest.reasons['unfamiliar']:,} unfamiliar")
    return ", ".join([*parts, f"{digest.reasons['uncertain']:,} uncertain."])


@dataclass
class _Report:
    receipts: Sequence[Receipt]
    remote: bool
    part: int
    models: int

    def __post_init__(self) -> None:
        self.most_cards = max(1, MOST_CARDS // self.models)
        self.warnings = [text for receipt in self.receipts for text in receipt.notes.warnings]

    def sections(
        self, digest: Digest, prefix: str, name: str, anchor: str
    ) -> Iterator[tuple[str, str, str]]:
        """Each one's anchor, title and markup. It adds to the `warnings`."""
        first = min((self.part - 1) * self.most_cards, digest.listed.total())
        listed = digest.to_review(first, self.most_cards)
        each = min(EXAMPLES, _MOST_EXAMPLES // self.models // max(1, len(digest.counts)))
        examples = [
            e for grade in sorted(digest.counts) for e in digest.examples[grade][: each or 1]
        ]
        cards = self._cards(digest, prefix, name, listed, examples)
        drift = drift_warning(digest.reasons["unfamiliar"], digest.counts.total())
        self.warnings += [name + drift] if drift else []

        job = "".join(sorted(receipt.sha256 for receipt in self.receipts)) + prefix
        saving = {
            "key": f"ordfast {hashlib.sha256(job.encode(errors='replace')).hexdigest()}",
            "file": f"{self.receipts[0].output.stem}-{prefix.replace('.', '-')}reviewed.csv",
        }
        reasons = (reasons_for(entry.record, digest.grades)[0] for entry in listed)
        pairs, most = list(zip(reasons, cards, strict=False)), _BYTES_OF_NAMES // self.models
        title = f"{name}Worklist"
        yield anchor, title, worklist(digest, title, anchor, pairs, first, most, **saving)
        if not (total := digest.counts.total()):
            return
        counts = [(grade, digest.counts[place]) for place, grade in enumerate(digest.grades)]
        most = max(digest.counts.values())
        bars = page.bars(
            "Images by grade", [(g, n / most, f"{n:,} ({n / total:.1%})") for g, n in counts]
        )
        sample = page.note("A random sample of each grade.") + gallery(cards[len(listed) :])
        for title, content in (("Grades", bars), ("Examples", sample)):
            own = f"{anchor}-{title.lower()}"
            yield own, name + title, page.section(name + title, content, anchor=own)

    def _cards(
        self, digest: Digest, prefix: str, name: str, listed: list[Entry], examples: list[Entry]
    ) -> list[str]:
        entries, cards = listed + examples, []
        found = self._pictures(entries)
        for place, (record, file, row) in enumerate(entries):
            picture, image = found[file].get(record["id"], Found()), None
            if place < len(listed) and not (record["error_code"] or picture.has_changed):
                path = picture.path or ""
                image = tables.csv_cell(path if path and path.isprintable() else record["id"])
            referral = self.receipts[file].notes.referrals.get(prefix)
            rule = Referral(*referral) if referral else None
            key = f"{self.receipts[file].sha256[:16]} {row}"
            remarks = [picture.remark] if picture.remark else []
            cards.append(
                card(record, digest.grades, rule, picture.url, remarks, row=key, image=image)
            )
        graded = {(e.file, e.record["id"]) for e in entries if not e.record["error_code"]}
        lost = [item_id for file, item_id in graded if item_id not in found[file]]
        changed = sum(one.has_changed for own in found for one in own.values())
        for count, what in (
            (changed, "the file has changed, or was copied, since it was graded"),
            (
                sum(map(is_url, lost)),
                "it is remote: pass --remote" if not self.remote else "it is gone",
            ),
            (sum(not is_url(item_id) for item_id in lost), "it isn't where it was graded"),
        ):
            self.warnings += [f"{name}no picture, since {what} ({count:,})"] if count else []
        return cards

    def _pictures(self, entries: Sequence[Entry]) -> list[dict[str, Found]]:
        """For each file, by id."""
        most_bytes, found = _BYTES_OF_PICTURES // self.models // max(1, len(entries)), []
        for place, receipt in enumerate(self.receipts):
            graded = [e for e in entries if e.file == place and not e.record["error_code"]]
            stamps = receipt.stamps({entry.record["id"]: entry.row for entry in graded})
            pictures = Pictures(receipt.folders, receipt.notes.frame, self.remote, most_bytes)
            found.append(pictures.find(stamps))
        return found
