"""The paper's decoder alone, from memory that is already on the device."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ordfast import _native
from ordfast.engine.heads.records import native_weights, read_records, record_size
from ordfast.engine.processor import instruction_set
from ordfast.model.spec import DecoderSpec
from ordfast.model.tree import Tree
from ordfast.nn import MaskedDecisionDecoder

from . import rivals
from .decoders import CachedDecoder, StockDecoder
from .setting import Setting
from .timing import Table, race

SIZE, TOKENS = DecoderSpec(6, 512, 8, 2048), 49
_CHECKED = 64  # Images, whatever the batch: in a batch of 8, one near tie would be 12% of grades.


def run(setting: Setting) -> Iterator[Table]:
    for batch in (1, 32):
        yield (
            f"The paper's decoder, 8 grades, batch {batch}, {setting.precision}",
            _race(setting, 8, batch),
        )


def growth(setting: Setting) -> Iterator[Table]:
    """How the cost grows with the batch, and with the grades."""
    rows = []
    for grades, batch in [(8, b) for b in (1, 4, 16, 64)] + [
        (g, 8) for g in (2, 5, 8, 32, 101, 256)
    ]:
        stock, _, greedy, all_nodes = (row["median ms"] for row in _race(setting, grades, batch))
        figures = {"stock ms": stock, "greedy ms": greedy, "all nodes ms": all_nodes}
        rows.append({"name": f"{grades} grades, batch {batch}", **figures, "ratio": stock / greedy})
    yield f"The paper's decoder by batch and grades, {setting.precision}", rows


def _race(setting: Setting, grades: int, batch: int) -> list[dict[str, float]]:
    torch.manual_seed(0)
    head = MaskedDecisionDecoder(Tree.balanced(grades), SIZE).eval()
    native = _native_decoder(head, setting)
    memory = torch.randn(_CHECKED, TOKENS, SIZE.width).to(setting.device)
    stock = rivals.eager(StockDecoder(copy.deepcopy(head)).to(setting.device), setting.device)
    module = CachedDecoder(copy.deepcopy(head))
    cached = rivals.at_its_best(module, setting, compiled=False)
    entries: dict[str, tuple[rivals.Rival, Tensor]] = {
        "PyTorch, cached": (cached, memory.to(next(module.parameters()).dtype)),
        "ordfast, greedy": (lambda given: native(given, True), memory),
        "ordfast, all nodes": (lambda given: native(given, False), memory),
    }
    contestants, want = {"stock": partial(stock, memory[:batch])}, stock(memory)
    for name, (decode, given) in entries.items():
        got = rivals.joined(map(decode, given.split(batch)))
        rivals.check(name, got, want, setting.precision)
        contestants[name] = partial(decode, given[:batch])
    return race(contestants, setting.turns, batch)


def _native_decoder(
    head: MaskedDecisionDecoder, setting: Setting
) -> Callable[[Tensor, bool], rivals.Answers]:
    tensors = {name: value.numpy() for name, value in head.state_dict().items()}
    weights = native_weights(tensors, head.tree, SIZE, head.alpha, head.temperature)
    if setting.on_gpu:
        decoder = _native.cuda.Decoder(
            weights, device=torch.device(setting.device).index or 0, fp16=True
        )
        decode = partial(_on_gpu, decoder, record_size(head.tree))
    else:
        on_cpu = _native.CpuDecoder(
            weights, isa=instruction_set(), bf16=setting.precision == "bf16"
        )
        decode = partial(on_cpu.decode, threads=setting.threads)

    def answers(memory: Tensor, greedy: bool) -> rivals.Answers:
        decisions = read_records(decode(memory, greedy=greedy), head.tree, greedy)
        return decisions.grade, decisions.confidence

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
