"""Which of a table's columns hold the images, the grades and the rest: by names and by values."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Literal

from ..errors import InputError
from ..rows.columns import Schema
from .cells import is_blank, is_image_name
from .dataset import SPLIT_NAMES, NoGradesError
from .matching import Finder
from .order import number_in

ROLES = ("image", "label", "split", "subject")
# Among the chosen columns, those that the table may lack.
LIKELY_SUBJECT, LIKELY_LABEL = "likely subject", "likely label"
# The usual names, the most telling first.
_USUAL = {
    "image": "image imagepath imagename imagefile path filepath filename file imageid idcode img "
    "imgname imgpath imgfile imgid fname photo picture".split(),
    "label": "label grade level diagnosis class target".split(),
    "split": "split subset partition set".split(),
    "subject": "subject subjectid patient patientid patientno patientnumber pid participant "
    "participantid personid person patientcode mrn animalid caseid lesionid".split(),
    "fold": "fold kfold foldid cvfold".split(),
    "folder": "folder directory dir subfolder".split(),
    "rater": "rater annotator grader reader reviewer observer expert labeler labeller worker "
    "judge".split(),
}
_USUAL["rater"] += [name + end for name in _USUAL["rater"] for end in ("id", "name")]
_LABEL_WORDS = {*_USUAL["label"], *"labels score rating mos dmos severity stage choice kl".split()}
_OUTPUT_COLUMNS = Schema(screening=True, calibrated=True).columns.keys() - {"id"}
_ID_WORDS = {"id", "no", "nr", "num", "number", "uid", "code"}
_FEWEST_IDS = 10  # With fewer values, it is a site or a camera.
_ROW_NUMBERS = ("", "unnamed:0", "index", "row", "indexlevel0")
_SIDES = {
    **dict.fromkeys(("left", "l", "os", "le"), "left"),
    **dict.fromkeys(("right", "r", "od", "re"), "right"),
}
_TRUTHS = {
    **dict.fromkeys(("1", "1.0", "true", "yes", "x"), True),
    **dict.fromkeys(("0", "0.0", "false", "no", ""), False),
}
_SPLIT_FLAG = re.compile(r"(?:is|in|for)?(?P<split>[a-z]+?)(?:set|image|split)?")
_SAMPLE = 300

Shape = Literal["one", "one-hot", "sides", "votes"]


def plain(name: str) -> str:
    return re.sub(r"[\s_#-]", "", name.lower())


def usual_role(name: str) -> str | None:
    name = plain(name)
    return "image" if name == "id" else next((r for r in _USUAL if name in _USUAL[r]), None)


def words_in(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)]


def side_in(name: str) -> str | None:
    sides = {_SIDES[word] for word in words_in(name) if word in _SIDES}
    return sides.pop() if len(sides) == 1 else None


def is_set(cell: str) -> bool:
    return _TRUTHS.get(cell.lower(), False)


@dataclass(eq=False)
class Column:
    name: str
    values: list[str]

    @cached_property
    def distinct(self) -> list[str]:
        return [value for value in dict.fromkeys(self.values) if not is_blank(value)]

    @cached_property
    def sample(self) -> list[str]:
        return self.distinct[:: len(self.distinct) // _SAMPLE + 1]

    def mostly(self, test: Callable[[str], object]) -> bool:
        return 2 * sum(bool(test(value)) for value in self.sample) > len(self.sample)

    @property
    def is_binary(self) -> bool:
        return bool(self.distinct) and all(value.lower() in _TRUTHS for value in self.distinct)

    @property
    def counts_rows(self) -> bool:
        first = int(self.values[:1] == ["1"])
        return len(self.values) > 9 and all(v == str(n) for n, v in enumerate(self.values, first))


@dataclass
class Layout:
    """With two columns of images or of grades for the sides, the left comes first."""

    images: list[Column]
    labels: list[Column]
    shape: Shape
    guessed: bool  # No name says that `labels` are the grades.
    others: dict[str, Column]  # The split, subject, fold, folder and rater.
    flags: dict[str, Column]  # Or, for some splits, whether each row is in it.
    rivals: list[Column]  # Others that could be the grades.
    repeated_ids: list[Column]  # That could be the subjects.
    is_named: bool  # The user or the model chose `labels`.


def choose_columns(
    table: str, columns: Sequence[Column], chosen: Mapping[str, str], find: Finder
) -> Layout:
    chosen = dict(chosen)
    likely = chosen.pop(LIKELY_SUBJECT, None)
    if likely and _one_called(table, columns, likely):
        chosen.setdefault("subject", likely)
    likely = chosen.pop(LIKELY_LABEL, None)
    if likely and _has_all(table, columns, likely) and not is_output(columns):
        chosen.setdefault("label", likely)
    unwanted = {role for role in ("split", "subject") if chosen.get(role) == "none"}
    named = {r: _named(table, columns, name) for r, name in chosen.items() if r not in unwanted}
    category = {"category": named.pop("category")[0]} if "category" in named else {}
    free = [c for c in columns if not any(c in taken for taken in named.values())]
    others: dict[str, Column] = {r: named[r][0] for r in ("split", "subject") if r in named}
    flags: dict[str, Column] = {}
    if "split" not in unwanted:
        split, flags = _splits(table, free, others.pop("split", None))
        others |= {"split": split} if split else {}
    for role in ("subject", "fold", "folder", "rater"):
        found = [c for c in _usual(table, free, role) if c not in others.values()]
        if found and role not in (*others, *unwanted):
            others[role] = found[0]
    free = [c for c in free if c not in (*others.values(), *flags.values())]
    images = named.get("image") or _images(table, free, others.get("subject"), find)
    free = [column for column in free if column not in images]
    is_ours = is_output(columns) and "label" not in named
    if is_ours:
        free = [c for c in free if c.name not in _OUTPUT_COLUMNS and not c.name.startswith("p_")]
        if not any(map(_could_be_grades, free)):
            raise NoGradesError(
                f"{table} holds a model's own grades, and no labels. If people have corrected "
                "its column of grades, pass --label-column grade"
            )
    labels, guessed = (named["label"], False) if "label" in named else _labels(table, free)
    if is_ours and guessed:
        raise InputError(
            f"{table} holds a model's own grades. If the labels are in {labels[0].name[:40]}, "
            "name it with --label-column"
        )
    labels, shape = _shape(labels)
    rivals = _rivals(labels[0], free) if shape == "one" and "label" not in named else []
    if rivals and labels[0].name == "grade" and {"id", "confidence"} <= {c.name for c in columns}:
        raise _ambiguous(table, "grades", [*labels, *rivals], "label")  # Ours, cut down, or not.
    asked = "subject" in (*others, *unwanted)
    ids = [] if asked else [c for c in free if c not in labels and _repeats_ids(c, images[0])]
    images = _left_and_right(images) or images
    others |= category
    return Layout(images, labels, shape, guessed, others, flags, rivals, ids, "label" in named)


def is_output(columns: Sequence[Column]) -> bool:
    """Whether these are the columns of `ordfast grade`, even with some of them deleted."""
    named = {column.name: column for column in columns}
    if "grade" not in named:
        return "grade_index" in named and "id" in named
    shares = [f"p_{grade}" in named for grade in named["grade"].distinct]
    return bool({"grade_index", "grade_low"} & named.keys()) or (any(shares) and all(shares))


def _repeats_ids(column: Column, images: Column) -> bool:
    """Whether it is named like an id, and several images share one, as a patient's visits do."""
    words = words_in(column.name)
    is_id = bool(words) and (words[-1] in _ID_WORDS or words[-1].endswith("id"))
    if not is_id or _LABEL_WORDS & set(words) or len(column.distinct) < _FEWEST_IDS:
        return False
    pairs = {
        pair for pair in zip(column.values, images.values, strict=True) if not is_blank(pair[0])
    }
    return len(pairs) > len(column.distinct)


def _rivals(labels: Column, columns: Sequence[Column]) -> list[Column]:
    """The columns that are named like grades too, and aren't `labels` in other words."""
    return [
        column
        for column in columns
        if _LABEL_WORDS & set(words_in(column.name)) and len(column.distinct) > 1
        if len(set(zip(labels.values, column.values, strict=True))) > len(set(labels.values))
    ]


def _ambiguous(table: str, what: str, rivals: Sequence[Column], role: str) -> InputError:
    listed = " or ".join(column.name[:40] or "the unnamed column" for column in rivals[:8])
    message = f"the {what} in {table} could be {listed}: choose with --{role}-column"
    if role == "label":
        message += ", or list several there if they are one-hot or raters' votes"
    return InputError(message)


def _one_called(table: str, columns: Sequence[Column], name: str) -> Column | None:
    found = [column for column in columns if plain(column.name) == plain(name)]
    if len(found) > 1:
        raise InputError(f"{table} has two columns called {found[0].name}")
    return found[0] if found else None


def _has_all(table: str, columns: Sequence[Column], name: str) -> bool:
    """Whether it has the column of this name, or the several that it lists."""
    found = _one_called(table, columns, name)
    return bool(found) or all(_one_called(table, columns, part) for part in name.split(","))


def _named(table: str, columns: Sequence[Column], name: str) -> list[Column]:
    """The column that an option names or numbers, or the several that it lists."""
    if found := _one_called(table, columns, name):
        return [found]
    if "," in name:
        return [column for part in name.split(",") for column in _named(table, columns, part)]
    if name.isdecimal() and 1 <= int(name) <= len(columns):
        return [columns[int(name) - 1]]
    listed = ", ".join(column.name[:40] for column in columns[:20])
    raise InputError(f"{table} has no column {name}, only {listed}")


def _usual(table: str, columns: Sequence[Column], role: str) -> list[Column]:
    found = (_one_called(table, columns, name) for name in _USUAL[role])
    return [column for column in found if column]


def _splits(
    table: str, columns: Sequence[Column], named: Column | None
) -> tuple[Column | None, dict[str, Column]]:
    """A column of the splits' names, or else columns that each mark one split's rows."""
    if found := [named] if named else _usual(table, columns, "split")[:1]:
        flags = _split_flags(found)
        return (None if flags else found[0]), flags
    if found := [column for column in columns if _holds_splits(column)]:
        if any(other.values != found[0].values for other in found):
            raise _ambiguous(table, "splits", found, "split")
        return found[0], {}
    flags = _split_flags(columns)
    # Alone, `test` may be a test's result, and a `valid` that is mostly true is about quality.
    if len(flags) == 1:
        [(split, column)] = flags.items()
        is_most = 2 * sum(map(is_set, column.values)) > len(column.values)
        if plain(column.name) == "test" or (split == "val" and is_most):
            flags = {}
    return None, flags


def _holds_splits(column: Column) -> bool:
    """Whatever it is called. A stray value among them is then an error, with its line."""
    splits = [SPLIT_NAMES.get(value.lower()) for value in column.values]
    return "train" in splits and 2 * splits.count(None) < len(splits)


def _split_flags(columns: Sequence[Column]) -> dict[str, Column]:
    """Such as fastai's `is_valid`."""
    return {
        SPLIT_NAMES[found["split"]]: column
        for column in columns
        if (found := _SPLIT_FLAG.fullmatch(plain(column.name))) and found["split"] in SPLIT_NAMES
        if column.is_binary
    }


def _images(
    table: str, columns: Sequence[Column], subject: Column | None, find: Finder
) -> list[Column]:
    telling = _usual(table, columns, "image")
    if telling and telling[0].sample and all(map(find.as_written, telling[0].sample)):
        return telling[:1]
    columns = [column for column in columns if usual_role(column.name) != "label"]
    hits = {
        c: len(c.distinct) * sum(bool(find(v).paths) for v in c.sample) / max(1, len(c.sample))
        for c in columns
    }
    found = [column for column in columns if hits[column]]
    # Any column of numbers matches files that are numbered, so it counts for least.
    best = [c for c in found if c in telling or not c.mostly(str.isdecimal)]
    if not best:
        best = [column for column in found if plain(column.name) not in _ROW_NUMBERS]
        files = [column for column in columns if column.mostly(is_image_name)]
        if best and (telling or (files and best[0].counts_rows)):
            raise _ambiguous(table, "images", [*(telling or files), *best], "image")
    best = [column for column in best if 2 * hits[column] >= max(map(hits.__getitem__, best))]
    if pair := _left_and_right(best):
        return pair
    best = [c for c in best if c in telling or c.mostly(is_image_name)] or best
    if not all(_agree(best[0], other, find) for other in best[1:]):
        best = [c for c in best if c in telling and not c.mostly(str.isdecimal)] or best
        if len(best) > 1:
            raise _ambiguous(table, "images", best, "image")
    # With no image found, the rows can still be reported as missing, or be given a side.
    likely = [c for c in columns if c.mostly(is_image_name) or plain(c.name) == "id"]
    if candidates := [*best, *telling, *likely, *filter(None, [subject])]:
        return candidates[:1]
    raise NoGradesError(
        f"no column of {table} names an image under {find.images.root}: "
        "check the folder, or choose one with --image-column"
    )


def _agree(one: Column, other: Column, find: Finder) -> bool:
    step = len(one.values) // _SAMPLE + 1
    pairs = zip(one.values[::step], other.values[::step], strict=True)
    found = ((find(first).paths, find(second).paths) for first, second in pairs)
    return all(len(a) != 1 or len(b) != 1 or a == b for a, b in found)


def _left_and_right(columns: Sequence[Column]) -> list[Column]:
    """The one pair of columns whose names differ only in a side."""

    def rest(column: Column) -> list[str]:
        return [word for word in words_in(column.name) if word not in _SIDES]

    sided = [column for column in columns if side_in(column.name)]
    pairs = [
        sorted(pair, key=lambda column: side_in(column.name) != "left")
        for pair in combinations(sided, 2)
        if rest(pair[0]) == rest(pair[1]) and side_in(pair[0].name) != side_in(pair[1].name)
    ]
    return pairs[0] if len(pairs) == 1 else []


def _labels(table: str, columns: Sequence[Column]) -> tuple[list[Column], bool]:
    if usual := _usual(table, columns, "label"):
        usual = [column for column in usual if len(column.distinct) > 1] or usual
        if len(usual) > 1 and plain(usual[0].name) != "label":
            raise _ambiguous(table, "grades", usual, "label")
        return usual[:1], False
    binary = [column for column in columns if column.is_binary]
    columns = [column for column in columns if _could_be_grades(column)]
    telling = [column for column in columns if _LABEL_WORDS & set(words_in(column.name))]
    raters = [c for c in columns if set(words_in(c.name)) & set(_USUAL["rater"])]
    sides = [c for c in columns if set(words_in(c.name)) <= {*_SIDES, "eye", "knee"}]
    if pair := _left_and_right(telling or sides):
        return pair, False
    if len(telling) == 1 and telling[0] not in (*binary, *raters):
        return telling, False
    if len(raters) > 1 and set(telling) <= set(raters):
        return raters, False
    if _is_one_hot(binary) and set(telling) <= set(binary):
        return binary, False
    if len(telling) == 1:
        return telling, False
    if len(columns) == 1 or (len(columns) == 2 and _left_and_right(columns)):
        return columns, True
    if columns:
        raise _ambiguous(table, "grades", telling or columns, "label")
    raise NoGradesError(f"{table} has no column of grades: choose one with --label-column")


def _could_be_grades(column: Column) -> bool:
    if plain(column.name) in (*_ROW_NUMBERS, "id") or column.counts_rows or not column.distinct:
        return False
    repeats = len(column.distinct) <= max(8, len(column.values) // 2)
    numbers = column.mostly(lambda value: number_in(value) is not None)
    return (repeats or numbers) and not column.mostly(is_image_name)


def _is_one_hot(columns: Sequence[Column]) -> bool:
    if len(columns) < 2 or not all(column.is_binary for column in columns):
        return False
    counts = [sum(map(is_set, row)) for row in zip(*(c.values for c in columns), strict=True)]
    return counts.count(1) > 0.8 * (len(counts) - counts.count(0)) and 1 in counts


def _shape(labels: list[Column]) -> tuple[list[Column], Shape]:
    if len(labels) == 1:
        return labels, "one"
    if len(labels) == 2 and (pair := _left_and_right(labels)):
        return pair, "sides"
    raters = all(set(words_in(column.name)) & set(_USUAL["rater"]) for column in labels)
    return labels, "one-hot" if _is_one_hot(labels) and not raters else "votes"
