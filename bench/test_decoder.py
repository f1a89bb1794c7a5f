"""The paper's decoder alone, from memory that is already on the device."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import partial

import numpy as np
import pytest
import torch
from torch import Tensor

from ordfast import _native
from ordfast.engine.heads.records import native_weights, read_records, record_size
from ordfast.engine.processor import default_precision, instruction_set
from ordfast.model.spec import DecoderSpec
from ordfast.model.tree import Tree
from ordfast.nn import MaskedDecisionDecoder

from . import rivals
from .checks import Answers, Checks
from .decoders import CachedDecoder, StockDecoder
from .feeding import joined
from .setting import Setting
from .timing import Entry

SIZE, TOKENS = DecoderSpec(6, 512, 8, 2048), 49
_CHECKED = 64  # Images, whatever the batch: in a batch of 8, one near tie would be 12% of grades.
_GROWTH = [(8, 4), (8, 16), (8, 64)] + [(grades, 8) for grades in (2, 5, 8, 32, 101, 256)]


@pytest.mark.parametrize(
    ("grades", "batch"),
    [(8, 1), (8, 32), *(pytest.param(*case, marks=pytest.mark.long) for case in _GROWTH)],
)
def test_decoder(setting, race, grades, batch):
    size = DecoderSpec(1, 32, 4, 48) if setting.smoke else SIZE
    torch.manual_seed(0)
    head = MaskedDecisionDecoder(Tree.balanced(grades), size).eval()
    precision = setting.best_float if setting.on_gpu else default_precision()
    native = _native_decoder(head, size, setting, precision)
    memory = torch.randn(_CHECKED, TOKENS, size.width).to(setting.device)
    stock = rivals.eager(StockDecoder(copy.deepcopy(head)).to(setting.device), setting.device)
    module = CachedDecoder(copy.deepcopy(head))
    cached = rivals.at_its_best(module, setting, setting.best_float, compiled=False)
    decoders = {
        "PyTorch, cached, in a CUDA graph" if setting.on_gpu else "PyTorch, cached": (
            cached,
            memory.to(next(module.parameters()).dtype),
            setting.best_float,
        ),
        "ordfast": (lambda given: native(given, False), memory, precision),
        "ordfast, greedy": (lambda given: native(given, True), memory, precision),
    }
    entries, checks = (
        {"stock PyTorch": Entry(partial(stock, memory[:batch]))},
        Checks(stock(memory)),
    )
    for name, (decode, given, taken) in decoders.items():
        notes = checks.notes(name, joined(map(decode, given.split(batch))), taken)
        entries[name] = Entry(partial(decode, given[:batch]), notes | {"precision": taken})
    race(f"The paper's decoder, {grades} grades, batch {batch}, {precision}", entries, batch)
    checks.conclude()


def _native_decoder(
    head: MaskedDecisionDecoder, size: DecoderSpec, setting: Setting, precision: str
) -> Callable[[Tensor, bool], Answers]:
    tensors = {name: value.numpy() for name, value in head.state_dict().items()}
    weights = native_weights(tensors, head.tree, size, head.temperature)
    if setting.on_gpu:
        decoder = _native.cuda.Decoder(
            weights, device=torch.device(setting.device).index or 0, fp16=True
        )
        decode = partial(_on_gpu, decoder, record_size(head.tree))
    else:
        on_cpu = _native.CpuDecoder(weights, isa=instruction_set(), precision=precision, int8=False)
        decode = partial(on_cpu.decode, threads=setting.threads)

    def answers(memory: Tensor, greedy: bool) -> Answers:
        prediction = read_records(decode(memory, greedy=greedy), head.tree, greedy)
        return prediction.walk, prediction.confidence

    return answers


def _on_gpu(
    decoder: _native.cuda.Decoder, size: int, memory: Tensor, *, greedy: bool
) -> np.ndarray:
    needed = decoder.workspace_bytes(len(memory), TOKENS, greedy)
    workspace, records = (
        memory.new_empty(needed, dtype=torch.uint8),
        memory.new_empty(len(memory), size),
    )
    decoder.decode(
        memory.data_ptr(),
        *memory.shape,
        greedy=greedy,
        workspace=workspace.data_ptr(),
        workspace_size=needed,
        records=records.data_ptr(),
        stream=torch.cuda.current_stream(memory.device).cuda_stream,
    )
    return records.cpu().numpy()
