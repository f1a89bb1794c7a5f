"""What each back end's adapter takes, and gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..engine.heads.base import Head
from ..engine.prediction import Memory
from ..grader import Grader
from ..images import Pixels
from ..meter import Meter
from ..model.folder import ModelFolder
from ..model.rules import Positions


@dataclass(frozen=True)
class Sample:
    exact: Grader  # An ordinary model, in fp32 on the CPU.
    source: ModelFolder
    for_ranges: Sequence[Pixels]  # Each layer's inputs are measured on these.
    for_choice: Sequence[Pixels]  # Each choice of layers is tried on these.
    wanted: Positions  # fp32's grade for each of them.
    meter: Meter

    def grades(self, head: Head, memory: Memory) -> Positions:
        """By the model's own rule."""
        return self.exact.row_maker.verdicts(head.decode(memory, False))[:, 0]


@dataclass(frozen=True)
class Int8Encoder:
    files: dict[str, bytes]  # To add to the model's own.
    weight_bits: Literal[7, 8] | None = None  # For OpenVINO, which saturates on some CPUs.
