"""Ord2Seq's masked decisions on the CPU, in C++."""

from __future__ import annotations

from ... import _native
from ...model.folder import ModelFolder
from ..prediction import Memory, Prediction
from ..processor import instruction_set, unquantised
from .base import Head
from .records import folder_weights, read_records


class CpuHead(Head):
    def __init__(self, folder: ModelFolder, precision: str, int8_weights: bool = False) -> None:
        self._tree = folder.tree
        self._decoder = _native.CpuDecoder(
            folder_weights(folder),
            isa=instruction_set(),
            precision=unquantised(precision),
            int8=int8_weights,
        )

    def decode(self, memory: Memory, greedy: bool, threads: int = 1) -> Prediction:
        records = self._decoder.decode(memory, greedy=greedy, threads=threads)
        return read_records(records, self._tree, greedy)
