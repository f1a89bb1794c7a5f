"""Who is pictured, where no column says: from DICOM's patient, from folders, or from names."""

from __future__ import annotations

import functools
import io
import os
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import InputError, require
from ..images import formats
from ..images.files import open_file
from ..sources import names
from .dataset import Account, Example
from .folders import are_grades

RULES = ("auto", "dicom", "folders", "names", "none")
_SIDE = re.compile(r"(.+)[_\- ](?:left|right)|(\d+)[_\- ]?(?:l|r|od|os)", re.IGNORECASE)
# Where a name holds more than that. Each gives the start of the name that is the subject.
_IN_LONGER_NAMES = (
    re.compile(r"(?i)((?:patient|subject|participant|person|case|sub|pat|pid|p)[_\- ]?\d+)[_\- ]"),
    re.compile(r"(?i)(.*?\d[a-z]*)[_\- ](?:left|right|l|r|od|os)(?![a-z])"),
    re.compile(r"(.+)\.rf\.[0-9a-f]{32}$"),  # Roboflow's augmented copies of one image.
)
_WORDS = {
    "dicom": "DICOM's PatientID",
    "folders": "their folders",
    "names": "their names",
}
_NOT_DICOM = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp")
_DICOM_HEADER_BYTES = 2**18
_PATIENT_ID = 0x0010_0020
# Fewer than this, or not many more folders that are large, are sites or batches.
_FEWEST_SUBJECTS, _MANY_FOLDERS, _LARGE_FOLDER = 5, 20, 100

_Subjects = list[str | None]
Finder = Callable[[Example], str | None]
Levels = Callable[[Path], tuple[str, ...]]  # The names that lead to a folder, outermost first.


def with_subjects(
    examples: list[Example], root: Path, rule: str, account: Account
) -> list[Example]:
    if rule == "auto" and any(example.subject for example in examples):
        named = _by_names(examples)
        return [replace(e, subject=e.subject or named(e)) for e in examples]
    base = os.path.abspath(root)
    _, find = subject_finder(
        examples, lambda folder: Path(os.path.relpath(folder, base)).parts, rule, account
    )
    return [replace(example, subject=find(example)) for example in examples]


def subject_finder(
    examples: Sequence[Example], levels: Levels, rule: str, account: Account
) -> tuple[str, Finder]:
    """The rule that suits these examples, which serves for others like them too."""
    if rule == "none":
        account.notes.append("Each image is its own subject")
        return rule, lambda example: None
    rule, find = _choose(examples, levels, rule, account)
    if known := [(example, subject) for example in examples if (subject := find(example))]:
        count, (first, subject) = len({subject for _, subject in known}), known[0]
        account.notes.append(
            f"{len(known):,} images are of {count:,} subjects, by {_WORDS[rule]}: "
            f"{first.path} is of {subject}. --subjects chooses another rule"
        )
    else:
        account.notes.append("Each image is its own subject, since nothing says who is pictured")
    return rule, find


def _choose(
    examples: Sequence[Example], levels: Levels, rule: str, account: Account
) -> tuple[str, Finder]:
    named = _by_names(examples)
    if rule == "names":
        return rule, named
    if rule != "folders":
        read = {example.path: patient_of(example) for example in examples}
        [(commonest, count)] = Counter(read[e.path] for e in examples).most_common(1)
        if rule == "auto" and commonest and count > len(examples) / 2:
            account.notes.append(f"DICOM's PatientID is passed over, since most are {commonest}")
        elif rule == "dicom" or any(read.values()):
            return (
                "dicom",
                lambda e: (read[e.path] if e.path in read else patient_of(e)) or named(e),
            )
    in_folder = _by_folders(examples, levels, asked=rule == "folders")
    folders, given = list(map(in_folder, examples)), list(map(named, examples))
    if rule == "folders" or (any(folders) and not _names_cross(examples, given, folders)):
        return "folders", lambda example: in_folder(example) or named(example)
    return "names", named


def _less_side(path: Path) -> str | None:
    """The 77 of `77_left`."""
    found = _SIDE.fullmatch(path.stem)
    return found and (found[1] or found[2])


def _by_names(examples: Sequence[Example]) -> Finder:
    """A name such as `knee_left`, in one folder after another, is no one's."""
    stems = Counter(path.stem for path in {example.path for example in examples})

    def fits(pattern: re.Pattern[str]) -> bool:
        starts = [start[1] for stem in stems if (start := pattern.match(stem))]
        return 2 * len(starts) > len(stems) and _FEWEST_SUBJECTS <= len(set(starts)) < len(starts)

    pattern = next(filter(fits, _IN_LONGER_NAMES), None)

    def find(example: Example) -> str | None:
        stem = example.path.stem
        name = start[1] if pattern and (start := pattern.match(stem)) else _less_side(example.path)
        if name and stems[stem] != 1 and not re.search(r"\d", name):
            return str(example.path.with_name(name))
        return name

    return find


def _by_folders(examples: Sequence[Example], levels: Levels, *, asked: bool) -> Finder:
    """The first level of folders that is neither of splits, nor of grades, nor of a few batches.

    If they are `asked` for and no level is like that, it is the last.
    """
    parts_of = functools.lru_cache(maxsize=2**15)(levels)

    def at(level: int, example: Example) -> str | None:
        parts = () if example.embedded else parts_of(example.path.parent)
        return parts[level] if -len(parts) <= level < len(parts) else None

    for level in range(max(len(parts_of(example.path.parent)) for example in examples)):
        found = [at(level, example) for example in examples]
        count = len(set(found) - {None})
        of_batches = count < _MANY_FOLDERS and len(examples) > _LARGE_FOLDER * count
        if count >= _FEWEST_SUBJECTS and not of_batches and not are_grades(found, examples):
            return functools.partial(at, level)
    return functools.partial(at, -1) if asked else lambda example: None


def _names_cross(examples: Sequence[Example], named: _Subjects, folders: _Subjects) -> bool:
    """True if the names are each one subject's, and the folders would part its two sides."""
    paths = {example.path for example in examples}
    if len({path.stem for path in paths}) < len(paths):
        return False
    homes = defaultdict(set)
    for name, folder in zip(named, folders, strict=True):
        if name:
            homes[name].add(folder)
    return any(len(found) > 1 for found in homes.values())


def may_be_dicom(path: Path) -> bool:
    return names.extension(path.name) not in _NOT_DICOM


def patient_of(example: Example) -> str | None:
    if not may_be_dicom(example.path):
        return None
    try:
        if example.embedded:
            start = example.embedded.read()[:_DICOM_HEADER_BYTES]
        else:
            with open_file(example.path, limited=False) as stream:
                start = stream.read(_DICOM_HEADER_BYTES)
    except InputError:  # Reading the image will report it.
        return None
    if formats.sniff(start[: formats.HEAD_BYTES]) != "DICOM":
        return None
    pydicom = require("pydicom", "dicom", "reading DICOM")
    if pydicom.uid.DeflatedExplicitVRLittleEndian.encode() in start[:2048]:
        return None  # pydicom would inflate all of it, with no limit.
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tags = pydicom.filereader.read_partial(
                io.BytesIO(start), lambda tag, *_: tag > _PATIENT_ID, force=True
            )
            return str(tags.get("PatientID") or "").strip() or None
    except Exception:  # A damaged header can raise anything, and reading the image will report it.
        return None
