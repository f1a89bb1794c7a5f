"""Who is pictured, where no column says: from DICOM's patient, from folders, or from names."""

from __future__ import annotations

import io
import os
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ordfast.errors import InputError, require
from ordfast.images import formats
from ordfast.images.files import open_file
from ordfast.sources import names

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


def with_subjects(
    examples: list[Example], root: Path, rule: str, account: Account, version: int
) -> list[Example]:
    if rule == "none":
        account.notes.append("Each image is its own subject")
        return [replace(example, subject=None) for example in examples]
    if version == 1:
        return [replace(e, subject=e.subject or _less_side(e.path)) for e in examples]
    if rule == "auto" and any(example.subject for example in examples):
        pairs = zip(examples, _from_names(examples), strict=True)
        return [replace(e, subject=e.subject or named) for e, named in pairs]
    rule, found = _find(examples, root, rule, account)
    known = [(e, subject) for e, subject in zip(examples, found, strict=True) if subject]
    if known:
        count, (first, subject) = len({subject for _, subject in known}), known[0]
        account.notes.append(
            f"{len(known):,} images are of {count:,} subjects, by {_WORDS[rule]}: "
            f"{first.path} is of {subject}. --subjects chooses another rule"
        )
    else:
        account.notes.append("Each image is its own subject, since nothing says who is pictured")
    return [replace(e, subject=subject) for e, subject in zip(examples, found, strict=True)]


def _find(
    examples: Sequence[Example], root: Path, rule: str, account: Account
) -> tuple[str, _Subjects]:
    named = _from_names(examples)
    if rule == "names":
        return rule, named
    if rule != "folders":
        patients = [_patient(example) for example in examples]
        [(commonest, count)] = Counter(patients).most_common(1)
        if rule == "auto" and commonest and count > len(examples) / 2:
            account.notes.append(f"DICOM's PatientID is passed over, since most are {commonest}")
        elif rule == "dicom" or any(patients):
            return "dicom", [patient or name for patient, name in zip(patients, named, strict=True)]
    folders = _from_folders(examples, root, asked=rule == "folders")
    if rule == "folders" or (any(folders) and not _names_cross(examples, named, folders)):
        return "folders", [folder or name for folder, name in zip(folders, named, strict=True)]
    return "names", named


def _less_side(path: Path) -> str | None:
    """The 77 of `77_left`."""
    found = _SIDE.fullmatch(path.stem)
    return found and (found[1] or found[2])


def _from_names(examples: Sequence[Example]) -> _Subjects:
    """A name such as `knee_left`, in one folder after another, is no one's."""
    stems = Counter(path.stem for path in {example.path for example in examples})
    for pattern in _IN_LONGER_NAMES:
        starts = {stem: start[1] for stem in stems if (start := pattern.match(stem))}
        count = len(set(starts.values()))
        if 2 * len(starts) > len(stems) and _FEWEST_SUBJECTS <= count < len(starts):
            break
    else:
        starts = {}
    found: _Subjects = []
    for example in examples:
        name = starts.get(example.path.stem) or _less_side(example.path)
        if name and stems[example.path.stem] > 1 and not re.search(r"\d", name):
            name = str(example.path.with_name(name))
        found.append(name)
    return found


def _from_folders(examples: Sequence[Example], root: Path, *, asked: bool) -> _Subjects:
    """The first level of folders that is neither of splits, nor of grades, nor of a few batches.

    If they are `asked` for and no level is like that, it is the last.
    """
    base = os.path.abspath(root)
    folders = {
        folder: Path(os.path.relpath(folder, base)).parts
        for folder in {example.path.parent for example in examples if not example.embedded}
    }
    paths = [folders.get(example.path.parent, ()) for example in examples]
    for level in range(max(map(len, paths))):
        found = [parts[level] if level < len(parts) else None for parts in paths]
        count = len(set(found) - {None})
        of_batches = count < _MANY_FOLDERS and len(examples) > _LARGE_FOLDER * count
        if count >= _FEWEST_SUBJECTS and not of_batches and not are_grades(found, examples):
            return found
    return [parts[-1] if asked and parts else None for parts in paths]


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


def _patient(example: Example) -> str | None:
    if names.extension(example.path.name) in _NOT_DICOM:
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
