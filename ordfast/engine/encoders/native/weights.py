"""Stored tensors, checked, folded and packed into the parts of blocks."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .... import _native
from ....model.spec import ModelSpec
from . import blocks

Floats = NDArray[np.float32]
Size = tuple[int, int]  # Height and width.

TORCH_EPSILON, TIMM_EPSILON = 1e-5, 1e-6
_HIDDEN_SLICE = 256  # Channels of a feed-forward's hidden layer that go through together.
_SLICE_STEP = 64
_DEAD = 1e-20  # A smaller weight adds nothing, and its products would be slow subnormal numbers.


@dataclass(frozen=True)
class Backbone:
    """What its weights don't tell."""

    name: str  # Without the tag of its pretrained weights.
    size: Size
    stage: int | None
    mean: tuple[float, ...]  # Of pixels from 0 to 1.
    std: tuple[float, ...]

    @staticmethod
    def of(spec: ModelSpec) -> Backbone:
        name, encoder = spec.backbone.partition(".")[0], spec.encoder
        return Backbone(name, spec.preprocessing.sides, encoder.stage, encoder.mean, encoder.std)


@dataclass(frozen=True)
class Affine:
    """A linear layer or a convolution that isn't packed yet."""

    name: str  # Of its module in PyTorch.
    weight: Floats  # (outputs, taps, inputs)
    bias: Floats
    slice: int = 0  # The most inputs that are packed together, or 0 for the default.
    winograd: bool = False
    stem: bool = False  # Its taps are the lines of its kernel.

    def scaled(self, factors: Floats | float) -> Affine:
        """With its outputs multiplied by these."""
        column = np.asarray(factors, np.float32).reshape(-1)
        return replace(self, weight=self.weight * column[:, None, None], bias=self.bias * column)


Packer = Callable[[Affine], blocks.Linear]


def pack(layer: Affine, isa: str, precision: str) -> blocks.Linear:
    weight, most = np.require(layer.weight, np.float32, ["C", "A"]), layer.slice
    if layer.winograd:
        weight = _native.winograd_weights(weight)
        if precision == "bf16":  # The transforms would triple its rounding, and int16 is as fast.
            precision = "int16"
    if layer.stem:  # As csrc/cpu/encoder/stem.h lays it out. bf16 would round the pixels.
        precision = "fp32" if precision == "fp32" else "int16"
        odd = weight.shape[2] % 2 if precision == "int16" else 0
        weight = np.pad(weight, [(0, 0), (0, 0), (0, odd)]).reshape(len(weight), 1, -1)
        most = math.ceil(weight.shape[2] / _SLICE_STEP) * _SLICE_STEP
    words = _native.pack(weight, isa=isa, precision=precision, slice=most)
    outputs, places, inputs = weight.shape
    return blocks.Linear(words, outputs, inputs, precision, most, places, layer.bias)


class Weights:
    """The tensors under one prefix. One that is missing or misshapen raises ValueError."""

    def __init__(
        self,
        tensors: Mapping[str, NDArray[Any]],
        packer: Packer,
        prefix: str = "",
        used: set[str] | None = None,
    ) -> None:
        self._tensors, self.pack, self._prefix = tensors, packer, prefix
        self._used = set() if used is None else used

    def __truediv__(self, module: str) -> Weights:
        return Weights(self._tensors, self.pack, f"{self._prefix}{module}.", self._used)

    def __contains__(self, name: str) -> bool:
        return self._prefix + name in self._tensors

    def numbered(self, modules: str, tensor: str) -> list[Weights]:
        """The members of a module list, each of which has that tensor."""
        found: list[Weights] = []
        while f"{modules}.{len(found)}.{tensor}" in self:
            found.append(self / f"{modules}.{len(found)}")
        return found

    def unused(self) -> list[str]:
        names = (name for name in self._tensors if name not in self._used)
        return [name.removeprefix(self._prefix) for name in names if name.startswith(self._prefix)]

    def tensor(self, name: str, *shape: int | None) -> Floats:
        """None in `shape` stands for any size."""
        name = self._prefix + name
        if name not in self._tensors:
            raise ValueError(f"{name} is missing")
        tensor = self._tensors[name]
        fits = tensor.ndim == len(shape) and all(
            size > 0 and wanted in (None, size)
            for wanted, size in zip(shape, tensor.shape, strict=True)
        )
        if not fits:
            sizes = ", ".join("any" if size is None else str(size) for size in shape)
            raise ValueError(f"{name} must be of shape ({sizes}), not {tensor.shape}")
        if not np.isfinite(tensor).all():
            raise ValueError(f"{name} holds NaN or infinity")
        self._used.add(name)
        return np.require(tensor, np.float32, ["C", "A"])

    def affine(self, module: str, outputs: int | None = None, inputs: int | None = None) -> Affine:
        """A linear layer, or a convolution of 1 x 1."""
        stored = self._tensors.get(f"{self._prefix}{module}.weight")
        kernel = (1, 1) if stored is not None and stored.ndim == 4 else ()
        weight = self.tensor(f"{module}.weight", outputs, inputs, *kernel)
        weight = weight.reshape(len(weight), 1, -1)
        return Affine(self._prefix + module, weight, self._bias(module, len(weight)))

    def two_layers(self, first: Affine, second: Affine) -> list[blocks.Linear]:
        """Of a feed-forward."""
        return [self.pack(first), self.pack(replace(second, slice=_HIDDEN_SLICE))]

    def in_proj(self, width: int) -> Affine:
        """The queries, keys and values of torch's MultiheadAttention."""
        weight = self.tensor("in_proj_weight", 3 * width, width)[:, None]
        return Affine(f"{self._prefix}in_proj", weight, self.tensor("in_proj_bias", 3 * width))

    def norm(self, module: str, epsilon: float) -> blocks.LayerNorm:
        weight = self.tensor(f"{module}.weight", None)
        return blocks.LayerNorm(weight, self.tensor(f"{module}.bias", len(weight)), epsilon)

    def filters(self, module: str, batch_norm: str | None = None) -> Affine:
        """A square convolution, with the batch norm that follows it folded in."""
        weight = self.tensor(f"{module}.weight", None, None, None, None)
        outputs, inputs, height, width = weight.shape
        if width != height:
            raise ValueError(f"{self._prefix}{module}.weight must have a square kernel")
        taps = weight.transpose(0, 2, 3, 1).reshape(outputs, -1, inputs)
        layer = Affine(self._prefix + module, taps, self._bias(module, outputs))
        if batch_norm is None:
            return layer
        gain, shift, mean, variance = (
            self.tensor(f"{batch_norm}.{name}", outputs)
            for name in ("weight", "bias", "running_mean", "running_var")
        )
        if variance.min() < 0:
            raise ValueError(f"{self._prefix}{batch_norm}.running_var is negative")
        layer = replace(layer, bias=layer.bias - mean)
        layer = layer.scaled(gain / np.sqrt(variance + TORCH_EPSILON))
        layer.weight[np.abs(layer.weight) < _DEAD] = 0
        return replace(layer, bias=layer.bias + shift)

    def stem(
        self,
        layer: Affine,
        backbone: Backbone,
        stride: int | None = None,
        relu: bool = False,
        pools: bool = False,
    ) -> blocks.Stem:
        """With no `stride`, its patches neither overlap nor leave the image."""
        outputs, taps, channels = layer.weight.shape
        if channels != 3 or min(backbone.std) <= 0:
            raise ValueError(f"{layer.name} must read three channels, each with a positive std")
        kernel = math.isqrt(taps)
        deviations = 255 * np.array(backbone.std, np.float32)
        lines = (layer.weight / deviations).reshape(outputs, kernel, -1)
        linear = self.pack(replace(layer, weight=lines, stem=True))
        mean = [255 * value for value in backbone.mean]
        return blocks.Stem(linear, kernel, *_steps(kernel, stride), mean, relu, pools)

    def patches(self, module: str, stride: int | None = None) -> blocks.Patches:
        """With no `stride`, they neither overlap nor leave the image."""
        layer = self.filters(module)
        kernel = math.isqrt(layer.weight.shape[1])
        linear = self.pack(replace(layer, weight=layer.weight.reshape(len(layer.bias), 1, -1)))
        return blocks.Patches(linear, kernel, *_steps(kernel, stride))

    def depthwise(self, module: str, channels: int, kernel: int) -> Floats:
        """(taps + 1, channels): the taps, then the bias."""
        taps = self.tensor(f"{module}.weight", channels, 1, kernel, kernel).reshape(channels, -1)
        return np.ascontiguousarray(np.vstack([taps.T, self.tensor(f"{module}.bias", channels)]))

    def _bias(self, module: str, outputs: int) -> Floats:
        if f"{module}.bias" not in self:
            return np.zeros(outputs, np.float32)
        return self.tensor(f"{module}.bias", outputs)


def _steps(kernel: int, stride: int | None) -> tuple[int, int]:
    """The stride and the padding."""
    return (kernel, 0) if stride is None else (stride, kernel // 2)
