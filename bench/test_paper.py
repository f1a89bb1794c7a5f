"""Ord2Seq's Table 3: what the d steps cost beside one decoder pass, from pixels on the host."""

from functools import partial

import pytest
import torch

import ordfast

from . import rivals
from .checks import Checks
from .decoders import RIVALS
from .timing import Entry

PUBLISHED = 318 / 203  # Milliseconds on an RTX 2080 Ti, for a batch whose size isn't given.


@pytest.mark.parametrize("batch", [32, 1])
def test_paper(setting, race, request, batch):
    # With two grades there is one step, so the same code makes one decoder pass.
    entries, checks = {}, []
    for suffix, grades in (("", 8), (", one decoder pass", 2)):
        model = setting.model("paper-vgg", grades)
        stock, pixels = rivals.stock(model, setting), setting.pixels(model, 32)
        grader = ordfast.load(model, device=setting.device, threads=setting.threads)
        request.addfinalizer(grader.close)
        setting.check_graphs(grader)
        checks.append(Checks(stock(torch.from_numpy(pixels[:16]))))
        entries[f"stock PyTorch{suffix}"] = Entry(partial(stock, torch.from_numpy(pixels[:batch])))
        for kind, decoder in RIVALS.items() if setting.on_gpu else ():
            name, given = f"{kind}, in a CUDA graph", torch.from_numpy(pixels)
            module = rivals.whole(model, decoder)
            graphed = rivals.at_its_best(module, setting, setting.best_float, compiled=False)
            notes = checks[-1].notes(name, graphed(given[:16]), setting.best_float)
            entries[f"{name}{suffix}"] = Entry(partial(graphed, given[:batch]), notes)
        for name, greedy in {"ordfast": False, "ordfast, greedy": True}.items():
            ours = partial(grader.predict, preprocessed=True, greedy=greedy)
            rows = ours(pixels[:16])
            got = [row.grade_index for row in rows], [row.confidence for row in rows]
            notes = checks[-1].notes(name, got, grader.precision)
            entries[f"{name}{suffix}"] = Entry(partial(ours, pixels[:batch]), notes)
    title = (
        f"The paper's Table 3: paper-vgg, batch {batch}, {grader.precision} "
        f"(published: {PUBLISHED:.2f} over one pass)"
    )
    rows = race(title, entries, batch)
    for name, row in rows.items():
        if one_pass := rows.get(f"{name}, one decoder pass"):
            row["over one pass"] = row["median ms"] / one_pass["median ms"]
    for check in checks:
        check.conclude()
