"""The one reader of labelled images, for training and evaluation."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from ..model.spec import ModelSpec
from .bins import Bins
from .columns import ROLES
from .dataset import (
    SPLIT_NAMES,
    SPLITS,
    SPLITS_FILE,
    Account,
    Dataset,
    Example,
    UnknownSubjectsError,
    UnlabelledError,
    problem,
)
from .files import Reader
from .folders import unlabelled
from .leaks import with_copies
from .scale import Grades, asked_for, for_model, put_on_scale
from .splits import with_eval_settled
from .subjects import RULES, with_subjects
from .votes import VOTES, are_votes, one_grade_each

__all__ = ["SPLITS", "Bins", "Dataset", "Example", "Grades", "problem"]

PathName = str | os.PathLike[str]


def read_labels(
    data: PathName,
    labels: PathName | Sequence[PathName] | None = None,
    grades: Grades | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    votes: str | None = None,
    ignore: str | int | Sequence[object] | None = None,
    bins: Bins | None = None,
    subjects: str = "auto",
    model: ModelSpec | None = None,
    likely_subject: str | None = None,
) -> Dataset:
    """Read class folders, a label file, or a folder of images with label files.

    `columns` names a table's `image`, `label`, `split` or `subject` column. The other options are
    the command line's. With a `model`, the grades are its own, and labels are read as they were
    for it. `likely_subject` is the subject column if the table has it: by default, the model's.
    The label column that the model was trained on is taken in the same way.
    """
    files = [labels] if isinstance(labels, str | os.PathLike) else list(labels or ())
    for path in (data, *files):
        if not os.path.exists(path):
            raise InputError(f"{os.fspath(path)} doesn't exist", "unreachable")
    _check_choice("votes", votes or "median", list(VOTES))
    _check_choice("subjects", subjects, RULES)
    for role in columns or ():
        _check_choice("a key of columns", role, (*ROLES, "category"))
    if isinstance(ignore, str | int):
        ignore = str(ignore).split(",")

    chosen = {role: str(name) for role, name in (columns or {}).items()}
    kept = model.training.get("labels") if model else None
    kept = kept if isinstance(kept, dict) else {}
    likely_subject = likely_subject or kept.get("subject")
    reader = Reader(Path(data), chosen, votes or "median", likely_subject, kept.get("label"))
    # One order, however the rows were sorted, so that a seed means the same run.
    examples = sorted(reader.read([*map(Path, files)]), key=lambda e: (str(e.path), e.split or ""))
    account = reader.account
    examples = with_eval_settled(examples, account)
    examples = with_subjects(examples, reader.root, subjects, account)
    if subjects == "auto" and reader.repeated_ids and not any(e.subject for e in examples):
        name = reader.repeated_ids[0][:40]
        raise UnknownSubjectsError(
            f"several images share each {name}. If that is who is pictured, pass "
            f"--subject-column {name}, and if not, --subject-column none"
        )
    had = model and model.calibration
    if had and had.subjects and had.subjects < 0.8 * had.images:
        is_said = subjects != "auto" or "subject" in chosen
        if not (is_said or any(example.subject for example in examples)):
            account.problems.append(
                "the model's images were several to a subject, and nothing says whose these are. "
                "If some share one, every figure is too sure: pass --subject-column or --subjects"
            )

    written = {example.grade for example in examples}
    scale = asked_for(written, grades, ignore or (), bins)
    if model is not None:
        # A list of splits holds the grades that the labels became.
        as_trained = [file.name for file in reader.files] != [SPLITS_FILE]
        scale = for_model(scale, model, written, as_trained=as_trained)
        if not reader.files and not any(map(scale.holds, written)):
            folders, known = ", ".join(sorted(written)[:8]), ", ".join(model.grades)
            raise UnlabelledError(
                f"the folders {folders} are not on the scale {known}: name them as in "
                "--grades 0=none,1=mild"
            )
    scale, examples = put_on_scale(examples, scale, account)
    names = tuple(scale.grades or ())

    if reader.has_votes or are_votes(examples):
        votes = votes or "median"
    examples = with_copies(one_grade_each(examples, names, votes, account), account)
    column = chosen.get("subject") or likely_subject
    reading = scale.reading()
    if column and column != "none" and not column.isdecimal():
        reading["subject"] = column
    if reader.label:
        reading["label"] = reader.label
    return Dataset(names, examples, account.problems, account.notes, reading)


def read_unlabelled(data: Path, grades: tuple[str, ...], subjects: str = "auto") -> Dataset:
    """Each example's grade is empty. A folder called test is still kept for testing."""
    account, examples = Account(), []
    for example in unlabelled(data) if data.exists() else ():
        inside = example.path.relative_to(data).parts[:-1] if data.is_dir() else ()
        is_test = any(SPLIT_NAMES.get(folder.lower()) == "test" for folder in inside)
        examples.append(replace(example, split="test") if is_test else example)
    examples = with_subjects(examples, data, subjects, account) if examples else []
    examples = with_copies(examples, account)
    return Dataset(grades, examples, account.problems, account.notes)


def _check_choice(name: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be {', '.join(choices[:-1])} or {choices[-1]}, not {value}")
