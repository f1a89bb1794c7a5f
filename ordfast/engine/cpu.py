"""An encoder on the CPU, feeding the C++ decoder."""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Sequence

from .. import _native
from ..clock import Clock
from ..errors import BackendError
from ..images import Pixels
from .base import Backend, Memory, Request
from .heads.records import Decisions, folder_weights, read_records


def instruction_set() -> str:
    """The decoder's: the fastest that this CPU has, unless `ORDFAST_ISA` names another."""
    available = _native.instruction_sets()
    wanted = os.environ.get("ORDFAST_ISA") or available[0]
    if wanted not in available:
        raise BackendError(f"ORDFAST_ISA is {wanted}, but this CPU runs {', '.join(available)}")
    return wanted


class CpuBackend(Backend):
    device = "cpu"
    has_wide_encoder = False  # Whether `spread` runs another build of the encoder.

    def __init__(self, request: Request, precision: str) -> None:
        self.precision = precision
        self._float = self.fastest_float() if precision == "int8" else precision
        self.batch_size = request.batch_size or 8
        self._folder, self._threads = request.folder, request.threads
        isa = instruction_set()
        self.hardware = f"{isa}, {request.threads} thread{'s' * (request.threads > 1)}"
        self._decoder = None
        if request.folder.spec.decoder:
            weights = folder_weights(request.folder)
            self._decoder = _native.CpuDecoder(weights, isa=isa, bf16=self._float == "bf16")

    @staticmethod
    def fastest_float() -> str:
        return "bf16" if instruction_set().endswith("bf16") else "fp32"

    @abstractmethod
    def encode(self, pixels: Sequence[Pixels], spread: bool = False) -> Memory: ...

    def run(self, pixels: Sequence[Pixels], greedy: bool, clock: Clock, spread: bool) -> Decisions:
        with clock("encoding"):
            memory = self.encode(pixels, spread)
        with clock("decoding"):
            return self.decode(memory, greedy, spread)

    def decode(self, memory: Memory, greedy: bool, spread: bool) -> Decisions:
        if self._decoder:
            memory = self._decoder.decode(
                memory, greedy=greedy, threads=self._threads if spread else 1
            )
        return read_records(memory, self._folder, greedy)
