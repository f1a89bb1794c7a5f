"""A new Ord2Seq head that starts as a linear head on the mean token, and learns the rest.

From random weights, the transformer spends much of a short run finding that, and its poor
gradients reach the backbone meanwhile.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import nn

_SMALL = 0.1
# Decisions follow the ratios of sigmoids, and those of small ones don't level off.
_FIRST_LOGIT = -3.0


@torch.no_grad()
def start_as_pooling(head: Any) -> None:
    """`head` is a `MaskedDecisionDecoder`."""
    head.node_embedding.weight *= _SMALL
    for layer in head.decoder.layers:
        for silent in (layer.self_attn.out_proj, layer.linear2):
            nn.init.zeros_(silent.weight)
            nn.init.zeros_(silent.bias)
        queries, _, values = layer.multihead_attn.in_proj_weight.chunk(3)
        queries *= _SMALL  # So that every token gets about the same attention.
        nn.init.eye_(values)
        nn.init.eye_(layer.multihead_attn.out_proj.weight)
    for step in head.step_heads:
        nn.init.constant_(step.bias, _FIRST_LOGIT)
