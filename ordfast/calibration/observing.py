"""A stored model's answers for labelled images, through the engine that grades."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine.orders import Options
from ..engine.prediction import Wanted
from ..errors import InputError
from ..grader import Grader
from ..labels import Dataset, Example, problem
from ..labels.splits import unit_of
from ..meter import Meter
from ..sources.inputs import items_of
from .fitting import Observations


def observe(
    grader: Grader,
    dataset: Dataset,
    meter: Meter,
    member: int = 0,
    read: Callable[[Example], Any] = lambda example: example.image,
    *,
    preprocessed: bool = False,
) -> tuple[Observations, list[Example]]:
    """Also gives the examples that were observed, which are those that can be graded."""
    settings, wanted = grader.spec.preprocessing, Wanted(pooled=True, member=member)
    options = Options(settings, grader.max_pixels, wanted, preprocessed=preprocessed)
    items = items_of(map(read, meter.track(dataset.examples)), grader.max_pixels)
    examples = iter(dataset.examples)
    kept: list[Example] = []
    answers, failed = [], []
    for part in grader.parts(items, options):
        readable = []
        for index, example in zip(range(len(part.items)), examples, strict=False):
            if index in part.failures:
                failed.append(f"{example.path} ({part.failures[index]})")
            else:
                readable.append(example)
        if (found := part.prediction) is None:
            continue
        assert found.pooled is not None
        sound = found.walk >= 0
        answers.append((found.walk[sound], found.decisions[sound], found.pooled[sound]))
        for example, is_sound in zip(readable, sound, strict=True):
            if is_sound:
                kept.append(example)
            else:
                failed.append(f"{example.path} (the model gave NaN)")
    meter.warn(*problem("left out, since they can't be graded", failed))
    if not kept:
        raise InputError("none of the images can be graded")
    walk, margins, pooled = map(np.concatenate, zip(*answers, strict=True))
    truth, subjects = np.array(dataset.positions(kept)), list(map(unit_of, kept))
    return Observations(truth, walk, margins, pooled, subjects), kept
