"""Stored tensors, checked, folded and packed into the parts of blocks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .... import _native
from . import blocks

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Affine:
    """A linear layer that isn't packed yet."""

    name: str  # Of its module in PyTorch.
    weight: Floats  # (outputs, inputs)
    bias: Floats
    slice: int = 0  # The most inputs that are packed together, or 0 for the default.

    def scaled(self, factors: Floats | float) -> Affine:
        """With its outputs multiplied by these."""
        column = np.asarray(factors, np.float32).reshape(-1, 1)
        return replace(self, weight=self.weight * column, bias=self.bias * column[:, 0])


Packer = Callable[[Affine], blocks.Linear]


def pack(layer: Affine, isa: str, precision: str) -> blocks.Linear:
    weight = np.require(layer.weight, np.float32, ["C", "A"])
    words = _native.pack(weight, isa=isa, precision=precision, slice=layer.slice)
    outputs, inputs = weight.shape
    return blocks.Linear(words, outputs, inputs, precision, layer.slice, layer.bias)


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
        weight = self.tensor(f"{module}.weight", outputs, inputs)
        return Affine(self._prefix + module, weight, self._bias(module, len(weight)))

    def in_proj(self, width: int) -> Affine:
        """The queries, keys and values of torch's MultiheadAttention."""
        weight = self.tensor("in_proj_weight", 3 * width, width)
        return Affine(f"{self._prefix}in_proj", weight, self.tensor("in_proj_bias", 3 * width))

    def norm(self, module: str, epsilon: float) -> blocks.LayerNorm:
        weight = self.tensor(f"{module}.weight", None)
        return blocks.LayerNorm(weight, self.tensor(f"{module}.bias", len(weight)), epsilon)

    def convolution(self, module: str, stride: int | None = None) -> blocks.Convolution:
        """With no `stride`, its patches neither overlap nor leave the image."""
        weight = self.tensor(f"{module}.weight", None, None, None, None)
        outputs, _, kernel, width = weight.shape
        if width != kernel:
            raise ValueError(f"{self._prefix}{module}.weight must have a square kernel")
        matrix = weight.transpose(0, 2, 3, 1).reshape(outputs, -1)
        linear = self.pack(Affine(self._prefix + module, matrix, self._bias(module, outputs)))
        if stride is None:
            return blocks.Convolution(linear, kernel, kernel, 0)
        return blocks.Convolution(linear, kernel, stride, kernel // 2)

    def _bias(self, module: str, outputs: int) -> Floats:
        if f"{module}.bias" not in self:
            return np.zeros(outputs, np.float32)
        return self.tensor(f"{module}.bias", outputs)
