"""The paper's decoder with random weights, some memories for it, and ordfast's way to run it."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from ordfast import _native
from ordfast.engine.heads.records import native_weights, read_records, record_size
from ordfast.engine.processor import default_precision, instruction_set
from ordfast.model.spec import DecoderSpec
from ordfast.model.tree import Tree
from ordfast.nn import MaskedDecisionDecoder

from .checks import Answers
from .setting import Setting

SIZE, TOKENS = DecoderSpec(6, 512, 8, 2048), 49
_CHECKED = 64  # Images, whatever the batch: in a batch of 8, one near tie would be 12% of grades.


class Case:
    def __init__(self, setting: Setting, grades: int) -> None:
        size = DecoderSpec(2, 32, 4, 48) if setting.smoke else SIZE
        torch.manual_seed(0)
        self._setting, self._head = (
            setting,
            MaskedDecisionDecoder(Tree.balanced(grades), size).eval(),
        )
        self.memory = torch.randn(_CHECKED, TOKENS, size.width).to(setting.device)
        self.precision = setting.best_float if setting.on_gpu else default_precision()
        tensors = {name: value.numpy() for name, value in self._head.state_dict().items()}
        weights = native_weights(tensors, self._head.tree, size, self._head.temperature)
        self._decoder: Any
        if setting.on_gpu:
            index = torch.device(setting.device).index or 0
            self._decoder = _native.cuda.Decoder(weights, device=index, fp16=True)
        else:
            isa, precision = instruction_set(), self.precision
            self._decoder = _native.CpuDecoder(weights, isa=isa, precision=precision, int8=False)

    def module(self, kind: Callable[[MaskedDecisionDecoder], nn.Module]) -> nn.Module:
        return kind(copy.deepcopy(self._head)).to(self._setting.device)

    def answers(self, memory: Tensor, greedy: bool) -> Answers:
        if self._setting.on_gpu:
            enqueue, on_gpu = self.launch(memory, greedy)
            enqueue()
            records = on_gpu.cpu().numpy()
        else:
            records = self._decoder.decode(memory, greedy=greedy, threads=self._setting.threads)
        prediction = read_records(records, self._head.tree, greedy)
        return prediction.walk, prediction.confidence

    def launch(self, memory: Tensor, greedy: bool) -> tuple[Callable[[], None], Tensor]:
        """What puts the kernel on PyTorch's stream, and the records that it writes."""
        needed = self._decoder.workspace_bytes(len(memory), TOKENS, greedy)
        workspace = memory.new_empty(needed, dtype=torch.uint8)
        records = memory.new_empty(len(memory), record_size(self._head.tree))
        stream = torch.cuda.current_stream(memory.device).cuda_stream

        def enqueue() -> None:
            self._decoder.decode(
                memory.data_ptr(),
                *memory.shape,
                greedy=greedy,
                workspace=workspace.data_ptr(),
                workspace_size=needed,
                records=records.data_ptr(),
                stream=stream,
            )

        return enqueue, records
