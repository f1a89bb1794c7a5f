"""`ordfast calibrate`."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from ..errors import InputError
from ..meter import Meter
from ..model.calibration import Rule
from ..model.folder import ModelFolder
from ..rows.scale import position_of
from . import labelled, terminal
from .terminal import Device, Threads, Warnings, harmless, say

if TYPE_CHECKING:
    from ordfast.train.data.labels import Dataset

RuleName = StrEnum("RuleName", get_args(Rule))  # type: ignore[misc]


@labelled.reads_labels
def command(
    context: typer.Context,
    model: Annotated[str, typer.Argument(help="A model folder.")],
    data: labelled.Data,
    out: labelled.Out,
    split: Annotated[
        str | None,
        typer.Option(
            help="The images to use: train, val, test or all. The default is val, or else all."
        ),
    ] = None,
    rule: Annotated[
        RuleName | None, typer.Option(help="How a grade is chosen from the probabilities.")
    ] = None,
    coverage: Annotated[
        float | None,
        typer.Option(
            help="How often grade_low to grade_high should hold the true grade. The default is 0.9."
        ),
    ] = None,
    at_least: Annotated[
        str | None,
        typer.Option(
            metavar="GRADE",
            help="Store a threshold that flags this grade or higher. Give --sensitivity or "
            "--threshold too.",
        ),
    ] = None,
    sensitivity: labelled.Sensitivity = None,
    threshold: labelled.Threshold = None,
    overwrite: labelled.Overwrite = False,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Set a referral threshold, or adapt a model to a new site.

    It fits the probabilities, the rule for the grade, the ranges and the threshold to labelled
    images that the model didn't train on. An option that you leave out stays as the model has it.

    Example: ordfast calibrate knee-model knees/ --out screener --at-least 2 --sensitivity 0.9
    """
    from ordfast.train.assessing.calibration import Aims
    from ordfast.train.assessing.wording import calibration_lines, cascade_lines, rule_rows
    from ordfast.train.exporting.calibrating import calibrate
    from ordfast.train.exporting.cascading import calibrate_cascade
    from ordfast.train.exporting.folder_writing import check_destination

    if coverage is not None and not 0 < coverage < 1:
        raise typer.BadParameter("--coverage is a share between 0 and 1, such as 0.9")
    terminal.check_screening(sensitivity, threshold)
    if (at_least is None) != (sensitivity is None and threshold is None):
        raise typer.BadParameter(
            "--at-least goes together with --sensitivity or --threshold: pass both, or neither"
        )
    folder, warn = ModelFolder(model), Warnings()
    aims = Aims.of(folder.spec)
    given: dict[str, Any] = {"rule": rule and str(rule), "coverage": coverage}
    aims = aims._replace(**{name: value for name, value in given.items() if value is not None})
    if at_least is not None:
        position_of(at_least, folder.spec.grades)
        aims = aims._replace(at_least=at_least, sensitivity=sensitivity, threshold=threshold)
    check_destination(out.resolve(), overwrite)
    dataset = _chosen(labelled.dataset_of(context, folder.spec), split, folder.path.resolve(), warn)

    exact = terminal.load(model, device=device, precision="fp32", threads=threads)
    fit = calibrate_cascade if folder.student else calibrate
    with Meter() as meter:
        fitted, spec = fit(exact, dataset, aims, out.resolve(), warn, meter.track)
    labelled.print_rows(rule_rows(fitted, spec.grades))
    print()
    for line in calibration_lines(fitted) + cascade_lines(spec):
        print(harmless(line))
    if int8 := spec.scores.get("int8"):
        print(f"By this rule, int8 changes {int8['changed']:.1%} of these images' grades")
    for text in fitted.warnings:
        warn(text)
    say(f"Wrote {out}")


def _chosen(dataset: Dataset, split: str | None, model: Path, warn: Warnings) -> Dataset:
    from ordfast.train.data.labels.choosing import choose_examples

    try:
        name, chosen = choose_examples(dataset, split or "val", model, warn)
    except InputError as error:
        if split:
            raise
        if any(example.split for example in dataset.examples):
            error.add_note("Name the split to calibrate on with --split")
            raise
        name, chosen = choose_examples(dataset, "all", model, warn)
    if any(example.split == "test" for example in chosen.examples):
        warn("calibrating on test images flatters any scores that are measured on them later")
    say(f"Calibrating on split {name}: {len(chosen.examples):,} images")
    return chosen
