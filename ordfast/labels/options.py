"""The options that say how labels are read, named as the commands' flags are."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict

from ..errors import InputError, OptionError
from ..meter import Meter
from ..model.spec import ModelSpec
from . import Bins, Dataset, Grades, PathName, read_labels, read_unlabelled
from .dataset import NoGradesError, UnlabelledError

Votes = Literal["median", "lowest", "highest"]
Subjects = Literal["auto", "dicom", "folders", "names", "none"]


class LabelOptions(TypedDict, total=False):
    labels: PathName | Sequence[PathName] | None
    grades: str | Grades | None
    ignore: str | int | Sequence[str | int] | None
    bins: Bins | None
    votes: Votes | None
    subjects: Subjects | None
    image_column: str | int | None
    label_column: str | int | None
    split_column: str | int | None
    subject_column: str | int | None


NAMES = tuple(LabelOptions.__annotations__)


def labelled_images(
    data: PathName,
    options: Mapping[str, Any],
    model: ModelSpec | None = None,
    meter: Meter | None = None,
    by: str | None = None,
) -> Dataset:
    """With a `model`, the labels are read as they were for it. `meter` says what was chosen.

    `by` is the column that gives each image's `category`.
    """
    if unknown := sorted(options.keys() - set(NAMES)):
        raise OptionError(f"there is no option {unknown[0]}")
    given = {name: value for name, value in options.items() if value is not None}
    if isinstance(given.get("grades"), str):
        given["grades"] = given["grades"].split(",")
    named = [name for name in given if name.endswith("_column")]
    columns = {name.removesuffix("_column"): given.pop(name) for name in named}
    columns |= {"category": by} if by else {}
    dataset = read_labels(data, columns=columns, model=model, **given)
    if by and not all(example.category for example in dataset.examples):
        raise InputError(f"--by {by} needs a table of labels with that column")
    if meter:
        meter.say(*dataset.notes)
    return dataset


def any_images(
    data: PathName, options: Mapping[str, Any], model: ModelSpec, meter: Meter
) -> tuple[Dataset, bool]:
    """For a job that can do without labels. Also says whether the images have them."""
    why = "--label-column none"
    if options.get("label_column") != "none":
        try:
            return labelled_images(data, options, model), True
        except (UnlabelledError, NoGradesError) as error:
            if any(value not in (None, []) for value in options.values()):
                raise
            why = str(error)
        except InputError as error:  # Such as one mistyped label, which mustn't discard the rest.
            if not isinstance(error, OptionError) and error.code != "unreachable":
                error.add_note("To use these images without labels, pass --label-column none")
            raise
    dataset = read_unlabelled(Path(data), model.grades, options.get("subjects") or "auto")
    if not dataset.examples:
        raise InputError(f"there are no images in {data} ({why})")
    meter.say(f"Taking the images as unlabelled ({why})")
    return dataset, False
