"""A stored model's answers for labelled images, through the engine that grades."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from ordfast.engine.orders import Options
from ordfast.engine.prediction import Member, Wanted
from ordfast.errors import InputError
from ordfast.grader import Grader
from ordfast.sources.inputs import items_of

from ..data.labels import Dataset, Example, problem
from .calibration import Observations

Track = Callable[[list[Example]], Iterable[Example]]  # Shows progress as the examples are taken.


def observe(
    grader: Grader,
    dataset: Dataset,
    warn: Callable[[str], None],
    track: Track = iter,
    member: Member | None = None,
) -> tuple[Observations, list[Example]]:
    """Also gives the examples that were observed, which are those that can be graded."""
    wanted = Wanted(pooled=True, member=member)
    options = Options(grader.spec.preprocessing, grader.max_pixels, wanted)
    items = items_of((example.image for example in track(dataset.examples)), grader.max_pixels)
    examples = iter(dataset.examples)
    kept: list[Example] = []
    answers, failed = [], []
    for part in grader.parts(items, options):
        read = []
        for index, example in zip(range(len(part.items)), examples, strict=False):
            if index in part.failures:
                failed.append(f"{example.path} ({part.failures[index]})")
            else:
                read.append(example)
        if (found := part.prediction) is None:
            continue
        assert found.pooled is not None
        sound = found.walk >= 0
        answers.append((found.walk[sound], found.decisions[sound], found.pooled[sound]))
        for example, is_sound in zip(read, sound, strict=True):
            if is_sound:
                kept.append(example)
            else:
                failed.append(f"{example.path} (the model gave NaN)")
    for text in problem("left out, since they can't be graded", failed):
        warn(text)
    if not kept:
        raise InputError("none of the images can be graded")
    walk, margins, pooled = map(np.concatenate, zip(*answers, strict=True))
    truth, subjects = np.array(dataset.positions(kept)), [example.group for example in kept]
    return Observations(truth, walk, margins, pooled, subjects), kept
