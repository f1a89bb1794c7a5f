"""`ordfast explain`."""

from __future__ import annotations

from typing import Annotated

import numpy as np
import typer

from ..clock import Clock
from ..engine.prediction import Prediction, Wanted
from ..errors import BackendError, InputError
from ..model.folder import DEFAULT_MODEL
from ..model.tree import Tree
from . import terminal
from .terminal import AUTO, Backend, Device, Model, Precision, harmless


def command(
    image: Annotated[str, typer.Argument(help="One image file.")],
    model: Model = DEFAULT_MODEL,
    device: Device = "auto",
    backend: Backend = AUTO,
    precision: Precision = AUTO,
) -> None:
    """Show each decision that leads to an image's grade.

    Example: ordfast explain knee.png --model knee-model
    """
    grader = terminal.load(model, device=device, backend=backend, precision=precision)
    try:
        pixels = grader.preprocess(image)
    except InputError as error:
        raise InputError(f"{image}: {error}", error.code) from error
    decisions = grader.engine.run(pixels[None], Wanted(), Clock())
    grade, grades = decisions.walk[0], grader.grades
    if grade < 0:
        raise BackendError(f"the model gave NaN in {grader.precision}: try fp32")
    if grader.spec.decoder:
        _print_steps(decisions, Tree(grader.spec.tree), grades)
    else:
        print(f"The {grader.spec.head} head decides in one step:")
        for name, probability in zip(grades, decisions.probabilities[0], strict=True):
            print(f"  {probability:.4f}  {harmless(name)}")
    print(f"Grade: {harmless(grades[grade])} (confidence {decisions.confidence[0]:.3f})")


def _print_steps(decisions: Prediction, tree: Tree, grades: tuple[str, ...]) -> None:
    def group(first: int, end: int) -> str:
        names = grades[first:end]
        return harmless(", ".join(names) if len(names) <= 6 else f"{names[0]} ... {names[-1]}")

    for step, split in enumerate(decisions.path[0][decisions.path[0] >= 0]):
        node = tree.nodes[tree.splits[split]]
        print(f"Step {step + 1}: {group(node.first, node.end)}")
        for side, first, end in (
            ("left", node.first, node.middle),
            ("right", node.middle, node.end),
        ):
            mean = (1 / (1 + np.exp(-decisions.logits[0, step, first:end]))).mean()
            chosen = "  <- chosen" if first <= decisions.walk[0] < end else ""
            print(f"  {side:<5}  mean {mean:.4f}  {group(first, end)}{chosen}")
