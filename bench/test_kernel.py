"""The paper's decoder on a GPU, by CUDA events: the GPU's own time, with no copy and no Python."""

from functools import partial

import pytest
import torch

from . import decoders, rivals
from .checks import Checks
from .decoder_case import Case
from .feeding import joined

_LAUNCHES = 20  # Between two events, so that the host stays ahead of the GPU.


def seconds_on_the_gpu(enqueue, launches):
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    enqueue()
    start.record()
    for _ in range(launches):
        enqueue()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1000 / launches


@pytest.mark.parametrize("batch", [1, 32])
def test_kernel(setting, race, batch):
    if not setting.on_gpu:
        pytest.skip("it times a GPU")
    case = Case(setting, grades=8)
    checks = Checks(rivals.eager(case.module(decoders.StockDecoder), setting.device)(case.memory))
    enqueuers, notes, kept = {}, {}, []
    for name, greedy in {"ordfast": False, "ordfast, greedy": True}.items():
        got = joined(map(partial(case.answers, greedy=greedy), case.memory.split(batch)))
        notes[name] = checks.notes(name, got, "fp16")
        enqueuers[name] = case.launch(case.memory[:batch], greedy)[0]
    for name, kind in decoders.RIVALS.items():
        half, name = case.memory.half(), f"{name}, in a CUDA graph"
        kept.append(graphed := rivals.Graphed(case.module(kind).half()))  # A graph holds no tensor.
        try:
            got = joined(map(rivals.eager(graphed, setting.device), half.split(batch)))
        except RuntimeError as error:  # The others' times are still worth having.
            checks.failures[name] = f"{name}: {error}"
            continue
        notes[name] = checks.notes(name, got, "fp16")
        enqueuers[name] = graphed.graphs[half[:batch].shape][0].replay
    samples = {name: [] for name in enqueuers}
    for _ in range(1 if setting.smoke else 5 * max(1, setting.turns)):
        for name, enqueue in enqueuers.items():
            samples[name].append(seconds_on_the_gpu(enqueue, 1 if setting.smoke else _LAUNCHES))
    race.record(f"The paper's decoder by CUDA events, batch {batch}, fp16", samples, notes, batch)
    checks.conclude()
