"""Fused features (batch, tokens, channels) to an image (batch, 3, size, size), from 0 to 1."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, pixel_shuffle

_WIDEST = 128  # Each block of the UNet has half the channels of the one before.


class UNetGenerator(nn.Module):
    """Each block joins one of the main image's feature maps, from the coarsest to the finest."""

    def __init__(self, channels: int, skips: Sequence[int], size: int) -> None:
        super().__init__()
        self._size, self.blocks = size, nn.ModuleList()
        for level, skip in enumerate(skips):
            width = max(16, _WIDEST >> level)
            self.blocks.append(
                nn.Sequential(*_conv(channels + skip, width, 1), *_conv(width, width, 3))
            )
            channels = width
        self.to_pixels = nn.Conv2d(channels, 3 * 2 * 2, 3, padding=1)

    def forward(self, fused: Tensor, skips: Sequence[Tensor]) -> Tensor:
        hidden = _as_map(fused)
        for block, skip in zip(self.blocks, skips, strict=True):
            hidden = block(torch.cat([interpolate(hidden, skip.shape[2:]), skip], 1))
        return _to_size(pixel_shuffle(self.to_pixels(hidden), 2), self._size)


class TransformerGenerator(nn.Module):
    """A light MAE decoder: each token is repeated four times, and becomes four patches."""

    def __init__(self, channels: int, tokens: int, size: int) -> None:
        super().__init__()
        side = 2 * math.isqrt(tokens)
        self._size, self._patch = size, math.ceil(size / side)
        self.position_embedding = nn.Parameter(0.02 * torch.randn(side * side, channels))
        self.block = nn.TransformerEncoderLayer(
            channels, math.gcd(channels, 8), 2 * channels, 0.0, "gelu", batch_first=True
        )
        self.to_patches = nn.Linear(channels, 3 * self._patch**2)

    def forward(self, fused: Tensor, skips: Sequence[Tensor]) -> Tensor:
        tokens = interpolate(_as_map(fused), scale_factor=2).flatten(2).mT
        patches = self.to_patches(self.block(tokens + self.position_embedding))
        return _to_size(pixel_shuffle(_as_map(patches), self._patch), self._size)


def _conv(before: int, after: int, kernel: int) -> list[nn.Module]:
    convolution = nn.Conv2d(before, after, kernel, padding=kernel // 2, bias=False)
    return [convolution, nn.BatchNorm2d(after), nn.ReLU()]


def _as_map(tokens: Tensor) -> Tensor:
    """Tokens beyond a square are a transformer's class and register tokens, which come first."""
    side = math.isqrt(tokens.shape[1])
    return tokens[:, -side * side :].unflatten(1, (side, side)).permute(0, 3, 1, 2)


def _to_size(logits: Tensor, size: int) -> Tensor:
    if logits.shape[2] != size:
        logits = interpolate(logits, (size, size), mode="bilinear")
    return logits.float().sigmoid()
