"""The paper's greedy decode in PyTorch: as its authors run it, and with all that can be cached."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, scaled_dot_product_attention

from ordfast.nn import MaskedDecisionDecoder

Step = Callable[[Tensor], Tensor]  # Embedded nodes (batch, t, width) to the last one's hidden row.


class StockDecoder(nn.Module):
    """`nn.TransformerDecoder` runs the whole prefix again at each step."""

    def __init__(self, head: MaskedDecisionDecoder) -> None:
        super().__init__()
        self.head = head

    def forward(self, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Each image's grade and confidence."""
        head, run = self.head, self.stepper(memory)
        grade = torch.zeros_like(memory[:, 0, 0], dtype=torch.long)
        confidence = torch.ones_like(grade, dtype=torch.float32)
        for step, step_head in enumerate(head.step_heads):
            nodes = head.paths[grade][:, : step + 1]
            sigmoids = step_head(run(head.node_embedding(nodes))).float().sigmoid()
            sides = head.left[nodes[:, step]].float(), head.right[nodes[:, step]].float()
            left, right = ((sigmoids * side).sum(1) / side.sum(1).clamp(min=1) for side in sides)
            grade = torch.where(left >= right, grade, grade + sides[0].sum(1).long())
            confidence = confidence * ((left / right).log().abs() / head.temperature).sigmoid()
        return grade, confidence

    def stepper(self, memory: Tensor) -> Step:
        def run(prefix: Tensor) -> Tensor:
            later = nn.Transformer.generate_square_subsequent_mask(prefix.shape[1], prefix.device)
            return self.head.decoder(prefix, memory, tgt_mask=later, tgt_is_causal=True)[:, -1]

        return run


class CachedDecoder(StockDecoder):
    """The memory's keys and values are projected once, and each step runs one new row."""

    def stepper(self, memory: Tensor) -> Step:
        layers = list(self.head.decoder.layers)
        projected = [_project(layer.multihead_attn, memory, 1, 3) for layer in layers]
        earlier: list[list[Tensor]] = [[] for _ in layers]

        def run(prefix: Tensor) -> Tensor:
            hidden = prefix[:, -1:]
            for layer, keys_values, rows in zip(layers, projected, earlier, strict=True):
                rows.append(_project(layer.self_attn, hidden, 0, 3))
                hidden = layer.norm1(
                    hidden + _attend(layer.self_attn, rows[-1][0], torch.cat(rows, 3)[1:])
                )
                query = _project(layer.multihead_attn, hidden, 0, 1)[0]
                hidden = layer.norm2(hidden + _attend(layer.multihead_attn, query, keys_values))
                hidden = layer.norm3(hidden + layer.linear2(layer.linear1(hidden).relu()))
            return self.head.decoder.norm(hidden[:, 0])

        return run


def _project(attention: nn.MultiheadAttention, rows: Tensor, first: int, end: int) -> Tensor:
    """Some of query, key and value, as (part, batch, heads, rows, head width)."""
    part = slice(first * attention.embed_dim, end * attention.embed_dim)
    flat = linear(rows, attention.in_proj_weight[part], attention.in_proj_bias[part])
    return flat.unflatten(2, (end - first, attention.num_heads, -1)).permute(2, 0, 3, 1, 4)


def _attend(attention: nn.MultiheadAttention, query: Tensor, keys_values: Tensor) -> Tensor:
    attended = scaled_dot_product_attention(query, keys_values[0], keys_values[1])
    return attention.out_proj(attended.transpose(1, 2).flatten(2))
