from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import cuda as cuda  # Only if `cuda_targets` isn't None.

cuda_targets: str | None
no_cuda_because: str  # Only if `cuda_targets` is None.

def instruction_sets() -> list[str]: ...
def describe_kernels(isa: str) -> dict[str, Any]: ...
def resize(
    samples: NDArray[Any],
    box: tuple[float, float, float, float],
    size: tuple[int, int],
    margin: int,
    out: NDArray[np.uint8],
    table: NDArray[np.uint8] | None = None,
    opacity: NDArray[np.uint8] | None = None,
) -> None: ...
def develop(
    samples: NDArray[Any],
    table: NDArray[np.uint8] | None = None,
    opacity: NDArray[np.uint8] | None = None,
) -> NDArray[np.uint8]: ...
def survey(samples: NDArray[Any], counted: list[Any]) -> list[Any]: ...
def unfilter(
    lines: bytes, pixel: int, above: NDArray[np.uint8], out: NDArray[np.uint8]
) -> None: ...

class Weights:
    def __init__(
        self,
        tensors: dict[str, Any],
        *,
        layers: int,
        width: int,
        heads: int,
        ffn: int,
        middles: list[int],
        temperature: float,
    ) -> None: ...

class CpuDecoder:
    def __init__(
        self, weights: Weights, *, isa: str, precision: str, int8: bool = False
    ) -> None: ...
    def decode(
        self, memory: NDArray[np.float32], *, greedy: bool, threads: int = 1
    ) -> NDArray[np.float32]: ...

def pack(
    weight: NDArray[np.float32], *, isa: str, precision: str, slice: int = 0
) -> NDArray[np.float32]: ...
def winograd_weights(weight: NDArray[np.float32]) -> NDArray[np.float32]: ...
def spin(*, isa: str, precision: str, rounds: int) -> float: ...

class CpuEncoder:
    def __init__(
        self, blocks: list[Any], *, size: tuple[int, int], isa: str, attention: str
    ) -> None: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    def encode(self, pixels: NDArray[np.uint8], *, threads: int = 1) -> NDArray[np.float32]: ...
