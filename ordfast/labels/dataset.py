"""Labelled images, however they were kept."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError
from .embedded import Embedded

SPLITS = ("train", "val", "test")
EVAL = "eval"  # Some tools mean validation by it, and others testing. See `with_eval_settled`.
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("eval", "evaluation"), EVAL),
}
SPLITS_FILE = "splits.jsonl"


class NoGradesError(InputError):
    """A file is not a table of these images' grades at all."""


class UnlabelledError(InputError):
    """Images with no sign of labels: no table of them, and no folder that is named for a grade."""


class UnknownSubjectsError(InputError):
    """A table has a column that may say who is pictured."""


class Labelled(NamedTuple):
    """A row of a label file, whose image is still just a name."""

    name: str
    grade: str
    split: str | None = None
    subject: str | None = None
    fold: int | None = None
    category: str | None = None
    folder: str | None = None  # Tells images of one name apart.
    where: str = ""  # The file and line.


@dataclass(frozen=True, slots=True)
class Example:
    path: Path
    grade: str
    split: str | None = None
    subject: str | None = None
    fold: int | None = None  # If the data came in folds.
    category: str | None = None  # Scores are also given for each.
    digest: str | None = None  # Of its bytes, if another image has the same.
    linked: str | None = None  # Shared by the subjects that such copies join.
    embedded: Embedded | None = field(default=None, compare=False)
    where: str = field(default="", compare=False)  # The label's file and line.

    @property
    def group(self) -> str:
        """Who is pictured: the subject, or just this file."""
        return self.subject or str(self.path)

    @property
    def image(self) -> Path | bytes:
        """What a grader or `preprocess` takes."""
        return self.embedded.read() if self.embedded else self.path


@dataclass
class Account:
    """Sentences for the user: `notes` on what was chosen, `problems` on what looks wrong."""

    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass
class Dataset:
    """`notes` and `problems` are an `Account`'s. `reading` is how labels became grades."""

    grades: tuple[str, ...]
    examples: list[Example]
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list, compare=False)
    reading: dict[str, Any] = field(default_factory=dict)

    def split(self, name: str) -> list[Example]:
        return [example for example in self.examples if example.split == name]

    def fingerprint(self, *, test: bool = False) -> str:
        """Of names and labels but not folders, so that a run can move to another machine."""
        used = [(e.path.name, e.grade, e.split) for e in self.examples if test or e.split != "test"]
        return hashlib.sha256(json.dumps([self.grades, used]).encode()).hexdigest()

    def record(self) -> dict[str, Any]:
        """What a model keeps, to read other labels in the same way and to know its own split."""
        return self.reading | {"fingerprint": self.fingerprint()}

    def check_subjects(self) -> None:
        if not any(example.subject for example in self.examples):
            raise InputError(
                "--by-subject needs to know who is pictured: pass --subject-column or --subjects"
            )

    def positions(self, examples: Sequence[Example]) -> list[int]:
        position = {grade: index for index, grade in enumerate(self.grades)}
        return [position[example.grade] for example in examples]


def problem(what: str, names: Sequence[object], shown: int = 5) -> list[str]:
    """One sentence that counts `names` and gives the first few; none if there are none."""
    if not names:
        return []
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    listed = ", ".join(str(name)[:500] for name in names[:shown])
    return [f"{what} ({len(names):,}): {listed}{more}"]
