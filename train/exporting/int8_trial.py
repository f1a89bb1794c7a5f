"""What the two ways to make an int8 encoder take, and give."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ordfast.engine.heads.base import Head
from ordfast.engine.prediction import Memory
from ordfast.grader import Grader
from ordfast.images import Pixels
from ordfast.meter import Meter
from ordfast.model.folder import ModelFolder


@dataclass(frozen=True)
class Trial:
    exact: Grader  # The model in fp32 on the CPU.
    source: ModelFolder
    calibration: Sequence[Pixels]
    check: Sequence[Pixels]
    wanted: Sequence[int | None]  # fp32's grade for each image of `check`.
    report: Callable[[str], None]
    meter: Meter

    def grades(self, head: Head, memory: Memory) -> NDArray[np.intp]:
        """By the model's own rule."""
        return self.exact.row_maker.grades(head.decode(memory, False))


@dataclass(frozen=True)
class Int8Encoder:
    files: dict[str, bytes]  # To add to the model's own.
    weight_bits: Literal[7, 8] | None = None  # For OpenVINO, which saturates on some CPUs.
