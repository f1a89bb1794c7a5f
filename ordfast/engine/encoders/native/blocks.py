"""The blocks that `_native.CpuEncoder` runs. It knows each by its class's name, and checks it.

csrc/cpu/encoder/ says what each computes. An array is contiguous float32.
"""

from __future__ import annotations

from typing import Any

from msgspec import Struct

Array = Any  # msgspec stores what it doesn't know through a hook, which needs no narrower type.


class Linear(Struct):
    words: Array  # From `_native.pack`.
    outputs: int
    inputs: int
    precision: str
    slice: int
    places: int = 1  # A convolution's 9 taps, or Winograd's 36 places.
    bias: Array = None
    gain: Array = None  # In int8, an input is quantised as x * gain + shift.
    shift: Array = None
    moments: Array = None  # float64 (3, inputs), which gains each input's count, sum and squares.


class LayerNorm(Struct, tag=True):
    weight: Array
    bias: Array
    epsilon: float


class Stem(Struct, tag=True):
    linear: Linear  # Of pixel - mean.
    kernel: int
    stride: int
    padding: int
    mean: list[float]
    relu: bool = False
    pools: bool = False


class Convolution(Struct, tag=True):
    linear: Linear
    stride: int
    relu: bool


class Residual(Struct, tag=True):
    body: list[Convolution]
    shortcut: Convolution | None = None
    averages: bool = False  # Over 2 x 2, before the shortcut's layer.


class MaxPool(Struct, tag=True):
    side: int


class Patches(Struct, tag=True):
    linear: Linear  # Its inputs are in the order (y, x, channel).
    kernel: int
    stride: int
    padding: int


class Projection(Struct, tag=True):
    linear: Linear


class PositionEmbedding(Struct, tag=True):
    table: Array  # (tokens, channels). Rows to spare, at its start, become a prefix of new tokens.


class DropPrefix(Struct, tag=True):
    pass


class Attention(Struct, tag=True):
    norm: LayerNorm | None
    qkv: Linear
    proj: Linear
    heads: int


class ReducedAttention(Struct, tag=True):
    norm: LayerNorm
    q: Linear | None  # None if it is folded into `kv`, with `proj`.
    pool: int  # The side of the grid of averages that `sr` reads, or 0.
    sr: Patches
    sr_norm: LayerNorm
    kv: Linear
    proj: Linear | None
    heads: int


class FeedForward(Struct, tag=True):
    norm: LayerNorm | None
    fc1: Linear
    fc2: Linear
    relu: bool = False
    dwconv: Array = None  # (10, hidden): the nine taps, then the bias.
    gelu: bool = False
    mixer: Array = None  # (50, channels): ConvNeXt's 49 taps, then the bias.


Block = (
    LayerNorm
    | Stem
    | Convolution
    | Residual
    | MaxPool
    | Patches
    | Projection
    | PositionEmbedding
    | DropPrefix
    | Attention
    | ReducedAttention
    | FeedForward
)
