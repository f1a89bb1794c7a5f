"""What the commands on labelled images share: the options for the data, and for a recipe."""

from __future__ import annotations

import ctypes
import functools
import inspect
import json
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from ..errors import InputError
from ..model import spec
from .terminal import Interrupted, harmless, say

if TYPE_CHECKING:
    from ordfast.train.data.labels import Dataset

FitName = StrEnum("FitName", get_args(spec.Fit))  # type: ignore[misc]
HeadName = StrEnum("HeadName", get_args(spec.Head))  # type: ignore[misc]
VotesName = StrEnum("VotesName", ["median", "lowest", "highest"])
SubjectsName = StrEnum("SubjectsName", ["auto", "dicom", "folders", "names", "none"])

Data = Annotated[
    Path,
    typer.Argument(
        help="Labelled images: a folder with a subfolder for each grade, a table of "
        "labels, or a folder that holds images and such a table."
    ),
]
_Column = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The column's name or number in the table, if ordfast doesn't find it by itself.",
    ),
]
_LABEL_OPTIONS = {
    "labels": Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="A table (CSV, xlsx, JSON or Parquet) of images and their grades. Repeat it "
            "if each split has its own.",
        ),
    ],
    "grades": Annotated[
        str | None,
        typer.Option(
            metavar="a,b,c",
            help="The grades, from lowest to highest. Write 0=none,1=mild to give names to "
            "numeric labels.",
        ),
    ],
    "ignore": Annotated[
        list[str] | None,
        typer.Option(
            metavar="a,b", help="Leave out the images that have these labels, such as 'ungradable'."
        ),
    ],
    "bins": Annotated[
        str | None,
        typer.Option(
            metavar="N|EDGES",
            help="Turn numeric scores into grades: N grades of equal size, or cut at edges "
            "such as 18,35,60.",
        ),
    ],
    "votes": Annotated[
        VotesName | None,
        typer.Option(
            help="Which grade to use when several people graded an image. The default is the "
            "median."
        ),
    ],
    "subjects": Annotated[
        SubjectsName | None,
        typer.Option(
            help="How to tell which images are of one patient, if no column says so. They stay "
            "in one split."
        ),
    ],
    "image_column": _Column,
    "label_column": _Column,
    "split_column": _Column,
    "subject_column": _Column,
}

Images = Annotated[Path, typer.Argument(help="Images like those to be graded, labelled or not.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write.")]
Preset = Annotated[
    str | None,
    typer.Option(
        help="accurate (a larger backbone), frozen (the same, left untrained: for few images or "
        "no GPU), or a paper's recipe: paper-vgg, paper-pvt, cig-vgg or cig-pvt."
    ),
]
Weights = Annotated[
    str | None,
    typer.Option(
        metavar="FILE",
        help="Start the backbone from your own weights: a checkpoint file, or local- "
        "dir:FOLDER as timm saves it.",
    ),
]
Init = Annotated[
    str | None,
    typer.Option(metavar="MODEL", help="Fine-tune this ordfast model on new or corrected labels."),
]
Tree = Annotated[
    str | None,
    typer.Option(
        metavar="JSON",
        help="How Ord2Seq splits the scale, as nested pairs of positions: "
        "[[0,1],[[2,3],4]]. The default is by halves.",
    ),
]
Trim = Annotated[
    bool | None,
    typer.Option(
        "--trim/--no-trim",
        help="Cut borders of one colour off every image, in training and in grading.",
    ),
]
Backbone = Annotated[
    str | None,
    typer.Option(
        help="The network that extracts features, by its name in timm. The default is ResNet-18."
    ),
]
Pretrained = Annotated[
    bool | None,
    typer.Option(
        "--pretrained/--no-pretrained",
        help="Start from the backbone's published weights (the default), or from random ones.",
    ),
]
Head = Annotated[
    HeadName | None,
    typer.Option(help="The method that turns features into a grade. The default is ord2seq."),
]
ImageSize = Annotated[
    int | None, typer.Option(help="Images are resized to a square with this many pixels a side.")
]
Fit = Annotated[
    FitName | None,
    typer.Option(help="How an image is made square: stretched (the default), cropped or padded."),
]
Epochs = Annotated[
    int | None,
    typer.Option(
        min=0,
        help="Passes over the training images. By default it depends on their number. 0 "
        "writes an untrained model.",
    ),
]
Seed = Annotated[
    int | None,
    typer.Option(min=0, help="The random seed for the validation split and the training."),
]
Resume = Annotated[
    bool, typer.Option("--resume", help="Continue an interrupted run from its last checkpoint.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace a model that is already in --out.")
]
Config = Annotated[
    Path | None,
    typer.Option(help="A TOML file of training settings, as listed in docs/training.md."),
]
Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change one training setting, such as --set flip=false. It can be repeated.",
    ),
]
Sensitivity = Annotated[
    float | None,
    typer.Option(
        metavar="S",
        help="Choose the threshold that flags this share of the images that are truly "
        "--at-least or worse.",
    ),
]
Threshold = Annotated[
    float | None,
    typer.Option(
        metavar="P", help="Flag an image if its probability of --at-least or worse reaches P."
    ),
]

_RECIPE_FLAGS = (
    "preset backbone pretrained weights init head cig image_size fit trim epochs seed".split()
)


def reads_labels(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that `dataset_of` takes from its context."""
    own = inspect.signature(command, eval_str=True).parameters
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _LABEL_OPTIONS.items()
    ]

    @functools.wraps(command)
    def with_options(**given: Any) -> None:
        command(**{name: given[name] for name in own})

    parameters = [*own.values(), *added]
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options


def _names_labels(context: typer.Context) -> bool:
    """True if an option says that the images have labels."""
    return any(context.params[name] for name in _LABEL_OPTIONS)


def dataset_of(context: typer.Context, model: spec.ModelSpec | None = None) -> Dataset:
    """With a `model`, the labels are read as they were for it."""
    from ordfast.train import require_training
    from ordfast.train.data.labels import VERSION, read_labels

    given, version = context.params, VERSION
    if given.get("resume"):
        require_training()
        from ordfast.train.learning.run import labels_version

        version = labels_version(Path(given["out"]))
    roles = ("image", "label", "split", "subject")
    dataset = read_labels(
        given["data"],
        given["labels"],
        given["grades"].split(",") if given["grades"] else None,
        columns={role: given[f"{role}_column"] for role in roles if given[f"{role}_column"]},
        votes=given["votes"] and str(given["votes"]),
        ignore=[label for listed in given["ignore"] or () for label in listed.split(",")],
        bins=given["bins"],
        subjects=str(given["subjects"] or "auto"),
        model=model,
        version=version,
    )
    if "assignments" not in given:  # A command that trains says this beside its counts.
        for note in dataset.notes:
            say(note)
    return dataset


def images_of(context: typer.Context, model: spec.ModelSpec) -> tuple[Dataset, bool]:
    """For a command that can do without labels. Also says whether the images have them."""
    from ordfast.train.data.labels import read_unlabelled

    try:
        return dataset_of(context, model), True
    except InputError as error:
        if _names_labels(context):
            raise
        dataset = read_unlabelled(Path(context.params["data"]), model.grades)
        if not dataset.examples:
            raise
        say(f"Taking the images as unlabelled ({error})")
        return dataset, False


def settings_of(context: typer.Context) -> dict[str, Any]:
    """`--config`, then `--set`, then the flags."""
    from ordfast.train.recipe import read_settings

    given = context.params
    if given["resume"] and given["overwrite"]:
        raise typer.BadParameter("pass either --resume or --overwrite, not both")
    settings = read_settings(given["config"] and Path(given["config"]), given["assignments"] or [])
    try:
        settings |= {"tree": json.loads(given["tree"])} if given.get("tree") else {}
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter("must be JSON, such as [[0,1],2]", param_hint="--tree") from error
    flags = {name: given[name] for name in _RECIPE_FLAGS if given.get(name) is not None}
    return settings | {k: str(v) if isinstance(v, StrEnum) else v for k, v in flags.items()}


def keep_freed_memory() -> None:
    """By default each step's large tensors go back to the system, and are faulted in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mappings = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(most_mappings, 0)


@contextmanager
def training() -> Iterator[None]:
    """A process that is given over to training."""
    keep_freed_memory()
    try:
        yield
    except Interrupted as stop:
        stop.add_note("Run the command again with --resume to carry on from the last checkpoint")
        raise


def print_rows(rows: Sequence[Sequence[str]]) -> None:
    """An aligned table that is also Markdown."""
    rows = [[harmless(cell) for cell in row] for row in rows]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    for row in (rows[0], ["-" * width for width in widths], *rows[1:]):
        print("|", " | ".join(map(str.ljust, row, widths)), "|")
