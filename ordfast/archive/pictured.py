"""Whose each row of a job is, from its id and from the inputs that it was found under."""

from __future__ import annotations

import functools
import glob
import os
from collections.abc import Callable, Iterable
from itertools import chain, islice, takewhile
from pathlib import Path

from ..errors import InputError
from ..labels.dataset import Account, Example
from ..labels.subjects import may_be_dicom, patient_of, subject_finder
from ..sources import names, packed, parquet
from ..sources.listing import is_glob, is_url
from .job import Job
from .selection import Selection, lines

_TO_CHOOSE_A_RULE = 20_000
_FEW_INPUTS = 4  # More than this may each be a subject's folder.
_DICOM = (".dcm", ".dic", ".dicom", ".ima")


def check_rule(selection: Selection, rule: str) -> None:
    """Refuse, before the images are graded, what their inputs' names already show."""
    for text in _inputs(selection) if rule == "dicom" else ():
        if is_url(text) or _is_packed(text):
            raise _no_patient(text)


class Pictured:
    """`ids` lists the images' ids each time that it is called."""

    def __init__(
        self, job: Job, ids: Callable[[], Iterable[str]], rule: str, account: Account
    ) -> None:
        self._grades = {grade for scale in job.scales for grade in scale.spec.grades}
        self._roots = set(filter(None, map(_root_of, _inputs(job.selection))))
        self._root = functools.lru_cache(maxsize=2**15)(self._root_above)
        is_inside = functools.lru_cache(maxsize=2**15)(_is_inside_a_file)
        depths, has_named_files, has_subfolders = set(), False, False
        unread: dict[bool, str] = {}  # An image with no file of its own, by whether it is a .dcm.
        for item_id in ids():
            path = path_of(item_id)
            root = self._root(path.parent)
            depths.add(len((root or path.parent).parts))
            has_named_files |= root is None
            has_subfolders |= root not in (None, path.parent)
            if may_be_dicom(path) and (is_url(item_id) or is_inside(path.parent)):
                unread.setdefault(names.extension(path.name) in _DICOM, item_id)
        self._is_uneven = len(depths) > 1

        first = list(map(self._example, islice(ids(), _TO_CHOOSE_A_RULE)))
        self.rule, self._find = subject_finder(
            first, self._levels, rule if first else "none", account
        )
        if (self.rule == "dicom" and unread) or (rule == "auto" and True in unread):
            raise _no_patient(unread[max(unread)])
        if rule == "auto" and not any(map(self._find, first)):
            raise InputError("--by-subject needs to know who is pictured: pass --subjects")
        is_unclear = has_named_files or (has_subfolders and len(self._roots) > _FEW_INPUTS)
        if self.rule == "folders" and self._is_uneven and is_unclear:
            raise InputError(
                "the inputs are at different depths, so no level of folders is surely the "
                "subjects': give the folders that hold the subjects' folders, or choose another "
                "rule with --subjects"
            )

    def subject_of(self, item_id: str, *, failed: bool) -> str | None:
        example = self._example(item_id)
        # A file's name is no stand-in for the PatientID that its damage hides.
        by_patient = failed and self.rule == "dicom" and may_be_dicom(example.path)
        subject = patient_of(example) if by_patient else self._find(example)
        return names.printable(subject) if subject else None

    def owner_of(self, container: str) -> str | None:
        """Whose images would be in a folder or an archive that gave none."""
        by_folders = self.rule == "folders"
        return self.subject_of(f"{container}/image", failed=True) if by_folders else None

    def _example(self, item_id: str) -> Example:
        """With no labels, only its name tells that a folder is a grade's and not a subject's."""
        path = Path(names.original(item_id))
        return Example(path, next((part for part in path.parts[:-1] if part in self._grades), ""))

    def _root_above(self, folder: Path) -> Path | None:
        """The outermost input that holds it. An image that was named by itself has none."""
        return next((p for p in (*reversed(folder.parents), folder) if p in self._roots), None)

    def _levels(self, folder: Path) -> tuple[str, ...]:
        """Where the inputs are at different depths, each one's levels start at its own name."""
        if folder == Path():
            return ()
        folder = Path(os.path.abspath(folder))
        start = len((self._root(folder) or folder).parts) - 1 if self._is_uneven else 0
        return folder.parts[start:]


def path_of(item_id: str) -> Path:
    """The same for an absolute id and a relative one."""
    return Path(os.path.abspath(names.original(item_id)))


def _inputs(selection: Selection) -> Iterable[str]:
    """A pipe's lines can't be read again."""
    return chain(selection.inputs, *map(lines, filter(os.path.isfile, selection.lists)))


def _root_of(text: str) -> Path | None:
    """The folder or archive that an input names, or that its glob starts in."""
    if is_glob(text) and not text.lower().startswith(("http://", "https://")):
        fixed = takewhile(lambda part: glob.escape(part) == part, Path(text).parts)
        return Path(os.path.abspath(Path(*fixed)))
    if is_url(text):
        is_image = names.is_image_name(text) or names.extension(text) in _DICOM
        return None if is_image else Path(os.path.abspath(text))
    return Path(os.path.abspath(text)) if os.path.isdir(text) or _is_packed(text) else None


def _is_packed(text: str) -> bool:
    return bool(packed.kind_by_name(text) or parquet.is_parquet(text)) and not os.path.isdir(text)


def _is_inside_a_file(folder: Path) -> bool:
    return not os.path.isdir(folder) and any(map(os.path.isfile, (folder, *folder.parents)))


def _no_patient(name: str) -> InputError:
    return InputError(
        f"{name}: DICOM's PatientID is read only from local files, and not from an archive or a "
        "URL. Unpack or download them, or pass --subjects folders or --subjects names"
    )
