"""Ord2Seq as a head for one's own PyTorch model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import InputError
from ..model.spec import DecoderSpec
from ..model.tree import Tree
from .decoder import Decoded, MaskedDecisionDecoder


class Ord2SeqHead(nn.Module):
    """Grades features of shape (batch, C), (batch, tokens, C) or (batch, C, H, W).

    `grades` is their number or their names. Targets and predictions are positions on the scale.
    """

    def __init__(
        self,
        in_features: int,
        grades: int | Sequence[Any],
        *,
        tree: Any = None,
        alpha: float = 0.3,
        layers: int = 2,
        width: int = 256,
        heads: int = 8,
        ffn: int = 1024,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.in_features = in_features
        self.projection = nn.Sequential(nn.Linear(in_features, width), nn.LayerNorm(width))
        self.decoder = MaskedDecisionDecoder(
            Tree.of(grades if isinstance(grades, int) else len(grades), tree),
            DecoderSpec(layers, width, heads, ffn),
            alpha=alpha,
            dropout=dropout,
        )

    def forward(self, features: Tensor) -> Decoded:
        """The grade, every grade's probability, and each node's logits."""
        return self.decoder.all_nodes(self._memory(features))

    def loss(self, features: Tensor, targets: Tensor) -> Tensor:
        count = self.decoder.tree.grades
        outside = (targets < 0) | (targets >= count) | (targets != targets.long())
        if targets.shape != (len(features),) or outside.any():
            raise InputError(f"targets must be one position from 0 to {count - 1} for each image")
        return self.decoder.loss(self._memory(features), targets.long())

    @torch.no_grad()
    def predict(self, features: Tensor) -> Tensor:
        """Grade positions (batch,). Call `eval()` first, as for any module with dropout."""
        return self.decoder.greedy(self._memory(features))

    def _memory(self, features: Tensor) -> Tensor:
        tokens = features.flatten(2).mT if features.dim() == 4 else features
        tokens = tokens[:, None] if tokens.dim() == 2 else tokens
        if tokens.dim() != 3 or tokens.shape[2] != self.in_features:
            raise InputError(
                f"features must be (batch, C), (batch, tokens, C) or (batch, C, H, W) with "
                f"C = {self.in_features}, not {tuple(features.shape)}"
            )
        return self.projection(tokens)
