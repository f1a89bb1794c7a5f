"""Labelled images, however they were kept."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

SPLITS = ("train", "val", "test")
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_SIDE = re.compile(r"(.+)[_\- ](?:left|right)|(\d+)[_\- ]?(?:l|r|od|os)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Example:
    path: Path
    grade: str
    split: str | None = None
    subject: str | None = None
    fold: int | None = None  # If the data came in folds.
    category: str | None = None  # Scores are also given for each.

    @property
    def group(self) -> str:
        """Who is pictured: the given subject, or the 77 of `77_left`, or just this file."""
        side = _SIDE.fullmatch(self.path.stem)
        return self.subject or (side and (side[1] or side[2])) or str(self.path)


@dataclass
class Dataset:
    """`problems` are sentences on what was left out or looks wrong."""

    grades: tuple[str, ...]
    examples: list[Example]
    problems: list[str] = field(default_factory=list)
    label_file: Path | None = None

    def split(self, name: str) -> list[Example]:
        return [example for example in self.examples if example.split == name]

    def fingerprint(self, *, test: bool = False) -> str:
        """Of names and labels but not folders, so that a run can move to another machine."""
        used = [(e.path.name, e.grade, e.split) for e in self.examples if test or e.split != "test"]
        return hashlib.sha256(json.dumps([self.grades, used]).encode()).hexdigest()

    def positions(self, examples: Sequence[Example]) -> list[int]:
        position = {grade: index for index, grade in enumerate(self.grades)}
        return [position[example.grade] for example in examples]


def problem(what: str, names: Sequence[object]) -> list[str]:
    """One sentence that counts `names` and gives the first few; none if there are none."""
    if not names:
        return []
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return [f"{what} ({len(names):,}): {', '.join(map(str, names[:5]))}{more}"]
