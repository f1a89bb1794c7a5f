"""From labels as they were written to the grades of a scale."""

from __future__ import annotations

import bisect
import re
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from typing import Any

from ..errors import InputError
from ..model.spec import ModelSpec
from ..model.tree import MAX_GRADES
from .bins import Bins, edges_of, names_of, parse_bins
from .dataset import Account, Example, problem
from .order import in_order, key, number_in

Grades = Sequence[object] | Mapping[Any, object]
_NO_GRADE_CODES = {"-1", "-9", "-99", "-999", "-9999", "99", "999", "9999"}
_CELL_ERROR = re.compile(r"#\D[^\s]*[!?]|##+|Err:\d+")
_MANY_GRADES = 21  # 0 to 10 in halves.


@dataclass
class Scale:
    """What the user or a model says of the scale. The labels settle the rest."""

    grades: list[str] | None = None
    names: dict[str, str] = field(default_factory=dict)  # The grade for a label's key.
    ignore: list[str] = field(default_factory=list)
    bins: int | list[float] | None = None

    def holds(self, label: str) -> bool:
        if self.bins is not None and number_in(label) is not None:
            return True
        return key(label) in {*map(key, self.grades or ()), *self.names}

    def reading(self) -> dict[str, Any]:
        parts = {"names": self.names, "ignore": self.ignore, "bins": self.bins}
        return {name: value for name, value in parts.items() if value}


def asked_for(
    labels: set[str], grades: Grades | None, ignore: Sequence[object], bins: Bins | None
) -> Scale:
    scale = Scale(ignore=[key(str(label)) for label in ignore])
    scale.bins = None if bins is None else parse_bins(bins)
    if grades is None:
        return scale
    if isinstance(grades, Mapping):
        pairs = [(str(label), str(name)) for label, name in grades.items()]
    else:
        entries, found = [str(grade) for grade in grades], set(map(key, labels))
        literal = any("=" in entry and key(entry) in found for entry in entries)  # Such as `>=60`.
        split = [[entry] if literal else entry.split("=", 1) for entry in entries]
        pairs = [(parts[0], parts[-1]) for parts in split]
    scale.grades = [name for name, _ in groupby(name.strip() for _, name in pairs)]
    if any(label != name for label, name in pairs):
        scale.names = {key(label): name.strip() for label, name in pairs}
    for listed in ([label for label, _ in pairs], scale.grades):
        if len(set(map(key, listed)) - {""}) < len(listed):
            raise InputError(f"each grade needs a name of its own: {','.join(listed)}")
    return scale


def for_model(scale: Scale, model: ModelSpec, labels: set[str], *, as_trained: bool) -> Scale:
    """The model's grades and, where the user says nothing, its way of reading labels."""
    grades = list(model.grades)
    listed = [key(grade) for grade in scale.grades or ()]
    if listed != [key(grade) for grade in grades if key(grade) in listed]:
        raise InputError(f"--grades must follow the model's scale, {', '.join(grades)}")
    kept = model.training.get("labels", {}) if as_trained else {}
    try:
        names = {str(label): str(name) for label, name in kept.get("names", {}).items()}
        ignore = [str(label) for label in kept.get("ignore", ())]
        edges = parse_bins(list(kept["bins"])) if "bins" in kept else None
    except (AttributeError, TypeError, InputError) as error:
        raise InputError("the model's record of how it read labels is damaged") from error
    if edges and scale.bins == len(grades):  # The model's edges, not new ones from other images.
        scale = replace(scale, bins=edges)
    if scale.grades is None and scale.bins is None:
        keys, own = set(map(key, labels)), set(map(key, grades))
        are_scores = bool(edges) and any(number_in(label) is not None for label in labels)
        is_shifted = bool(keys & own & names.keys()) and bool(keys & own - names.keys())
        if (are_scores and keys <= own) or is_shifted:
            raise InputError(
                "these labels could be the model's grades, or labels like those that it trained "
                f"on: pass --grades {','.join(grades)}, or training's own --bins or --grades"
            )
        names = {label: name for label, name in names.items() if name in grades}
        # As our own files keep a spreadsheet from running a grade such as ++.
        names |= {
            key(f"'{grade}"): grade for grade in grades if f"'{grade}" in labels - set(grades)
        }
        scale = replace(scale, names=names, bins=edges if are_scores else None)
    return replace(scale, grades=grades, ignore=scale.ignore or ignore)


def put_on_scale(
    examples: list[Example], scale: Scale, account: Account
) -> tuple[Scale, list[Example]]:
    """The scale with its grades and edges settled, and the examples with those grades."""
    examples = _without_ignored(examples, scale, account)
    if scale.bins is not None:
        return _binned(examples, scale, account)
    labels = sorted({example.grade for example in examples})
    if scale.grades is None:
        scale = replace(scale, grades=_from_labels(examples, labels, account))
    grades = scale.grades or []
    grade_of = {key(grade): grade for grade in grades} | scale.names
    if unknown := [label for label in labels if key(label) not in grade_of]:
        if len(labels) == 1 and _from_folders(examples):
            raise _one_grade(labels[0], examples, account, grades)
        where = next(e.where for e in examples if e.grade == unknown[0])
        raise InputError(
            f"the labels {', '.join(label[:40] for label in unknown[:8])} are not on the scale "
            f"{', '.join(grades)} ({where}): leave them out with --ignore, "
            "or name them as in --grades 0=none,1=mild"
        )
    if scale.names:
        account.notes.append("Grades: " + ", ".join(f"{k}={v}" for k, v in scale.names.items()))
    spelling = {label: grade_of[key(label)] for label in labels}
    return scale, [replace(example, grade=spelling[example.grade]) for example in examples]


def _without_ignored(examples: list[Example], scale: Scale, account: Account) -> list[Example]:
    keys = {label: key(label) for label in {example.grade for example in examples}}
    for label in scale.ignore:
        if count := sum(keys[example.grade] == label for example in examples):
            account.notes.append(f"Ignoring the label {label}, which {count:,} images have")
    found = set(keys.values()) - set(scale.ignore)
    codes = _no_grade_codes(found, scale)
    for code in codes:
        paths = [example.path for example in examples if keys[example.grade] == code]
        what = f"left out, since {code} seems to mean no grade; if it is one, list it in --grades"
        account.problems += problem(what, paths)
    if found == {"-1", "0", "1"} and scale.grades is None:
        account.notes.append("-1 is taken as the lowest grade; if it means none, pass --ignore=-1")
    found -= set(codes)
    if not found:
        raise InputError("every image's label is one to be left out")
    return [example for example in examples if keys[example.grade] in found]


def _no_grade_codes(found: set[str], scale: Scale) -> list[str]:
    """Such as a lone -1 below a scale that starts at 0 or 1, or a 99 above a short one."""
    codes = found & _NO_GRADE_CODES
    if scale.grades is not None and scale.bins is None:
        return sorted(codes - set(map(key, scale.grades)) - scale.names.keys())
    if isinstance(scale.bins, list) and scale.bins[0] < 0:
        return []
    rest = [number_in(label) for label in found - codes]
    numbers = [number for number in rest if number is not None]
    if not numbers:
        return sorted(codes) if rest else []

    def stands_apart(code: int) -> bool:
        if code > 0:
            return code > 5 * max(numbers)
        return min(numbers) >= 0 and (code < -1 or max(numbers) > 1)

    return sorted(code for code in codes if stands_apart(int(code)))


def _from_folders(examples: list[Example]) -> bool:
    return examples[0].where == str(examples[0].path)


def _one_grade(
    label: str, examples: list[Example], account: Account, scale: Sequence[str] = ()
) -> InputError:
    if not _from_folders(examples):
        return InputError(
            f"there is only one grade, {label[:40]}: if the grades are in another column, "
            "name it with --label-column"
        )
    known = f", which is not on the scale {', '.join(scale)}" if scale else ""
    complaint = (
        f"every image is in the folder {label}{known}, so the folders give no grades: name a "
        "table of them with --labels FILE, and its column with --label-column"
    )
    return InputError("; ".join([complaint, *account.problems]))


def _not_a_number(example: Example) -> InputError:
    return InputError(
        f"{example.where}: {example.grade[:40]!r} isn't a number, as the other labels are: "
        "mend it, leave it out with --ignore, or list the grades with --grades"
    )


def _from_labels(examples: list[Example], labels: list[str], account: Account) -> list[str]:
    numbers = {label: number_in(label) for label in labels}
    found: dict[str, str] = {}
    for label in labels:
        found.setdefault(key(label), label if numbers[label] is None else key(label))
    if errors := [example for example in examples if _CELL_ERROR.fullmatch(example.grade)]:
        raise InputError(
            f"{errors[0].where}: {errors[0].grade[:40]} is a spreadsheet's error and not a grade: "
            "mend it, or leave it out with --ignore"
        )
    if len(found) < 2:
        raise _one_grade(labels[0], examples, account)
    words = [example for example in examples if numbers[example.grade] is None]
    fractions = any(number is not None and number % 1 for number in numbers.values())
    too_many = _MANY_GRADES if fractions else MAX_GRADES
    if not words and len(found) > too_many:
        raise InputError(
            f"the labels have {len(found):,} values, so they are scores and not grades: "
            "cut them with --bins 5 or --bins 2,3,4, or list the grades with --grades"
        )
    try:
        grades = in_order(list(found.values()))
    except InputError:
        if words and len(words) < len(examples) / 2:
            raise _not_a_number(words[0]) from None
        raise
    if not words and _last_stands_apart([float(grade) for grade in grades]):
        account.notes.append(
            f"{grades[-1]} is taken as the highest grade; if it means none, "
            f"pass --ignore {grades[-1]}"
        )
    counts = Counter(example.grade for example in examples)
    if len(grades) > 10 and statistics.median(counts.values()) < 5:
        account.problems.append(
            f"most of the {len(grades)} grades have under 5 images: if they are scores, pass --bins"
        )
    return grades


def _last_stands_apart(numbers: list[float]) -> bool:
    """As the 9 of 0, 1, 2, 9, which many forms use for "ungradable"."""
    *steps, last = (high - low for low, high in pairwise(numbers))
    return set(steps) == {1} and last > 2


def _binned(examples: list[Example], scale: Scale, account: Account) -> tuple[Scale, list[Example]]:
    scores = []
    for example in examples:
        if (score := number_in(example.grade)) is None:
            raise _not_a_number(example)
        scores.append(score)
    pairs = list(zip(examples, scores, strict=True))
    learned = [score for example, score in pairs if example.split != "test"] or scores
    edges = edges_of(scale.bins or [], learned, len(scale.grades) if scale.grades else None)
    grades = scale.grades or names_of(edges)
    if len(grades) != len(edges) + 1:
        raise InputError(f"--bins makes {len(edges) + 1} grades, and the scale has {len(grades)}")
    account.notes.append(f"Scores are cut into grades: {', '.join(names_of(edges))}")
    examples = [replace(e, grade=grades[bisect.bisect(edges, score)]) for e, score in pairs]
    return replace(scale, grades=grades, names={}, bins=edges), examples
