"""Ord2Seq's Table 3: what the d steps cost beside one decoder pass, from pixels on the host."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

from . import rivals
from .setting import Setting
from .timing import Table, race

PUBLISHED = {"one decoder pass": 203.0, "Ord2Seq": 318.0, "MWR (quoted only)": 1803.0}


def run(setting: Setting) -> Iterator[Table]:
    yield (
        "Published, on an RTX 2080 Ti, for a batch whose size the paper doesn't give",
        [{"name": name, "median ms": figure} for name, figure in PUBLISHED.items()],
    )
    # With two grades there is one step, so the same code makes one decoder pass.
    models = {
        "Ord2Seq": setting.model("paper-vgg"),
        "one decoder pass": setting.model("paper-vgg", 2),
    }
    models |= {str(setting.own_model): setting.own_model} if setting.own_model else {}
    loaded = {
        name: (rivals.stock(path, setting), setting.load(path)) for name, path in models.items()
    }
    for batch in (1, 32):
        contestants = {}
        for name, (stock, grader) in loaded.items():
            pixels = np.stack([grader.preprocess(path) for path in setting.photos[:batch]])
            ours = partial(grader.predict, pixels, preprocessed=True, greedy=True)
            contestants[f"{name}, stock"] = partial(stock, torch.from_numpy(pixels))
            contestants[f"{name}, ordfast"] = ours
            few = pixels[:4]
            got = rivals.answers_of(grader.predict(few, preprocessed=True, greedy=True))
            rivals.check(name, got, stock(torch.from_numpy(few)), grader.precision)
        slow = batch > 1 and not setting.on_gpu and not setting.full
        rows = race(contestants, 1 if slow else setting.turns, batch)
        for steps, one_pass in zip(rows[:2], rows[2:4], strict=True):
            steps["over one pass"] = steps["median ms"] / one_pass["median ms"]
        yield f"paper-vgg, 8 grades, batch {batch}, on {grader.backend} in {grader.precision}", rows
