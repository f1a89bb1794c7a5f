"""The paper's decoder alone, from memory that is already on the device."""

from functools import partial

import pytest

from . import decoders, rivals
from .checks import Checks
from .decoder_case import Case
from .feeding import joined
from .timing import Entry

_GROWTH = [(8, 4), (8, 16), (8, 64)] + [(grades, 8) for grades in (2, 5, 8, 32, 101, 256)]


@pytest.mark.parametrize(
    ("grades", "batch"),
    [(8, 1), (8, 32), *(pytest.param(*case, marks=pytest.mark.long) for case in _GROWTH)],
)
def test_decoder(setting, race, grades, batch):
    case, theirs = Case(setting, grades), setting.best_float
    stock = rivals.eager(case.module(decoders.StockDecoder), setting.device)
    contestants = {
        name + ", in a CUDA graph" * setting.on_gpu: (
            rivals.at_its_best(case.module(kind), setting, theirs, compiled=False),
            case.memory.to(rivals.DTYPES[theirs]),
            theirs,
        )
        for name, kind in decoders.RIVALS.items()
    }
    for name, greedy in {"ordfast": False, "ordfast, greedy": True}.items():
        contestants[name] = partial(case.answers, greedy=greedy), case.memory, case.precision
    entries = {"stock PyTorch": Entry(partial(stock, case.memory[:batch]))}
    checks = Checks(stock(case.memory))
    for name, (decode, given, taken) in contestants.items():
        notes = checks.notes(name, joined(map(decode, given.split(batch))), taken)
        entries[name] = Entry(partial(decode, given[:batch]), notes | {"precision": taken})
    race(f"The paper's decoder, {grades} grades, batch {batch}, {case.precision}", entries, batch)
    checks.conclude()
