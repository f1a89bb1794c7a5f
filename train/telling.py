"""What a training says as it goes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from accelerate import Accelerator
from rich.console import Console
from rich.table import Table

from .assessing.calibration import Fitted
from .assessing.wording import calibration_lines, rule_rows
from .data.labels import SPLITS, Dataset, problem
from .data.labels.leaks import leaks


def new_console(shown: bool) -> Console:
    return Console(stderr=True, quiet=not shown, markup=False, emoji=False, soft_wrap=True)


def warn(texts: Iterable[str], console: Console) -> None:
    for text in texts:
        console.print(f"Warning: {text}")


def describe_data(dataset: Dataset, console: Console) -> None:
    counts = Counter((example.split, example.grade) for example in dataset.examples)
    table = Table("grade", *SPLITS, box=None)
    for grade in dataset.grades:
        table.add_row(grade, *(f"{counts[split, grade]:,}" for split in SPLITS))
    for note in dataset.notes:
        console.print(note)
    console.print(table)
    unseen = [grade for grade in dataset.grades if not counts["train", grade]]
    warn(dataset.problems + leaks(dataset), console)
    warn(problem("grades with no training images", unseen), console)


def describe_device(accelerator: Accelerator, console: Console) -> None:
    text = f"Training on {accelerator.device.type}"
    if accelerator.num_processes > 1:
        text += f", in {accelerator.num_processes} processes"
    console.print(text)


def describe_calibration(fitted: Fitted, grades: Sequence[str], console: Console) -> None:
    header, *rows = rule_rows(fitted, grades)
    table = Table(*header, box=None)
    for row in rows:
        table.add_row(*row)
    console.print(table)
    for line in calibration_lines(fitted):
        console.print(line)
    warn(fitted.warnings, console)
