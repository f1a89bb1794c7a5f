"""The papers' data sets, as they are downloaded. HCI's are class folders, and need nothing here."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from ..errors import InputError
from .cells import plain_rows
from .dataset import Labelled
from .votes import VOTES

_AGES = ("0-2", "4-6", "8-12", "15-20", "25-32", "38-43", "48-53", "60-100")
_AGE_LISTS = ("age_train.txt", "age_val.txt", "age_test.txt")
_LABEL_FILES = ("fold_0_data.txt", _AGE_LISTS[0], "trainLabels.csv", "train.csv", "labels.csv")
_FOLD = re.compile(r"fold_\d_data\.txt")
_VOTES = "beauty_scores"
_HCI = Path("data/imgs/decade_database")


def find_label_file(root: Path) -> Path | None:
    """The file that one of the data sets keeps its labels in, if `root` has one."""
    named = [root / name for name in _LABEL_FILES if (root / name).is_file()]
    if not (root / "train_images").is_dir():  # Without APTOS's folder, it may be just one split.
        named = [file for file in named if file.name != "train.csv"]
    return next(iter(named), None) or next(filter(_has_votes, sorted(root.glob("*.tsv"))), None)


def class_folders(root: Path) -> Path:
    """HCI keeps its decades some levels down."""
    inside = (root.joinpath(*_HCI.parts[skipped:]) for skipped in range(3))
    return next((folder for folder in inside if folder.is_dir()), root)


def is_special(file: Path) -> bool:
    return bool(_FOLD.fullmatch(file.name)) or file.name in _AGE_LISTS or _has_votes(file)


def read_layout(file: Path, votes: str) -> Iterator[Labelled]:
    """The rows of a file that `is_special`, and of its siblings."""
    if _FOLD.fullmatch(file.name):
        return _adience_folds(file.parent)
    if file.name in _AGE_LISTS:
        return _adience_lists(file.parent)
    return _aesthetics(file, votes)


def _adience_folds(folder: Path) -> Iterator[Labelled]:
    """An age that isn't one of the eight groups is no grade, as in the papers."""
    for fold in range(5):
        wanted = ("user_id", "face_id", "original_image", "age")
        for user, face, image, age in _tab_separated(folder / f"fold_{fold}_data.txt", wanted):
            group = "-".join(re.findall(r"\d+", age))
            name = f"{user}/landmark_aligned_face.{face}.{image}"
            yield Labelled(name, group if group in _AGES else "", subject=user, fold=fold)


def _adience_lists(folder: Path) -> Iterator[Labelled]:
    for file in filter(Path.exists, (folder / name for name in _AGE_LISTS)):
        for row in plain_rows(file, " "):
            if len(row) < 2 or row[1] not in list("01234567"):
                raise InputError(f"{file}: {' '.join(row)} isn't an image and a group from 0 to 7")
            split, user = file.stem.removeprefix("age_"), row[0].partition("/")[0]
            yield Labelled(row[0], _AGES[int(row[1])], split, user)


def _has_votes(file: Path) -> bool:
    with file.open("rb") as stream:
        return _VOTES.encode() in stream.readline(4096)


def _aesthetics(file: Path, votes: str) -> Iterator[Labelled]:
    for photo, category, listed in _tab_separated(file, ("flickr_photo_id", "category", _VOTES)):
        scores = [int(score) for score in re.findall(r"\d+", listed)]
        grade = str(VOTES[votes](scores)) if scores else ""
        yield Labelled(photo, grade, category=category, where=str(file))


def _tab_separated(file: Path, wanted: tuple[str, ...]) -> Iterator[list[str]]:
    header, *rows = plain_rows(file, "\t") or [[]]
    header = [name.lstrip("#") for name in header]
    if missing := [name for name in wanted if name not in header]:
        raise InputError(f"{file} needs a tab-separated column {missing[0]}")
    for row in rows:
        named = dict(zip(header, row, strict=False))
        yield [named.get(name, "") for name in wanted]
