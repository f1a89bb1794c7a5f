"""The paper's decode in PyTorch: as its authors run it, with caches, and all nodes in one pass."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, logsigmoid, scaled_dot_product_attention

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


class AllNodesDecoder(nn.Module):
    """The work that ordfast does: one pass, with a row for each node that decides.

    All that doesn't depend on the image is worked out here, the first self-attention too. One
    product gives every layer's keys and values.
    """

    @torch.no_grad()
    def __init__(self, head: MaskedDecisionDecoder) -> None:
        super().__init__()
        self.decoder, self.temperature = head.decoder, head.temperature
        left, right = head.left[head.splits], head.right[head.splits]
        inside, first = left | right, head.decoder.layers[0]
        not_ancestor = (inside[:, None] & ~inside[None]).any(-1)
        nodes = head.node_embedding(head.splits)[None]
        attended = first.self_attn(nodes, nodes, nodes, attn_mask=not_ancestor)[0]
        start = first.norm1(nodes + attended)
        cross = [layer.multihead_attn for layer in head.decoder.layers]
        steps = [head.step_heads[head.tree.nodes[node].depth] for node in head.tree.splits]
        width, count = first.self_attn.embed_dim, len(steps)
        # The fused attention pads a mask whose rows aren't whole multiples of 16, at each call.
        mask = torch.zeros(count, count + -count % 16)
        mask[:, :count].masked_fill_(not_ancestor, -torch.inf)
        sides = torch.stack([left, right], 1).float()  # (nodes, 2, n)
        for name, value in {
            "start": start,
            "first_query": _project(first.multihead_attn, start, 0, 1)[0].flatten(0, 1),
            "mask": mask,
            "memory_weight": torch.cat([one.in_proj_weight[width:] for one in cross]),
            "memory_bias": torch.cat([one.in_proj_bias[width:] for one in cross]),
            "step_weight": torch.stack([step.weight.T for step in steps]),
            "step_bias": torch.stack([step.bias[None] for step in steps]),
            "sides": sides[:, :, None],
            "members": sides.mT,
            "counts": sides.sum(2)[:, None],
            "inside": inside.float(),
        }.items():
            self.register_buffer(name, value)

    def forward(self, memory: Tensor) -> tuple[Tensor, Tensor]:
        layers, count = self.decoder.layers, len(self.step_weight)
        projected = linear(memory, self.memory_weight, self.memory_bias)
        projected = projected.unflatten(2, (len(layers), 2, len(self.first_query), -1))
        hidden, query = self.start, self.first_query.expand(len(memory), -1, -1, -1).contiguous()
        for layer, keys_values in zip(layers, projected.permute(2, 3, 0, 4, 1, 5), strict=True):
            if layer is not layers[0]:
                rows = _project(layer.self_attn, hidden, 0, 3)
                attended = _attend(layer.self_attn, rows[0], rows[1:], self.mask[:, :count])
                hidden = layer.norm1(hidden + attended)
                query = _project(layer.multihead_attn, hidden, 0, 1)[0]
            hidden = layer.norm2(hidden + _attend(layer.multihead_attn, query, keys_values))
            first = layer.linear1  # Its ReLU is fused into the product.
            wide = torch._addmm_activation(first.bias, hidden.flatten(0, 1), first.weight.T)
            hidden = layer.norm3(hidden + layer.linear2(wide).view_as(hidden))
        hidden = self.decoder.norm(hidden).transpose(0, 1)
        sigmoids = torch.baddbmm(self.step_bias, hidden, self.step_weight).float().sigmoid()
        means = sigmoids @ self.members.float() / self.counts
        margins = means.log().diff(dim=2)  # (nodes, batch, 1), in favour of the right.
        ruled_out = torch.where(margins > 0, self.sides[:, 0], self.sides[:, 1]).sum(0)
        grade = ruled_out.argmin(1)
        taken = logsigmoid(margins[..., 0].abs() / self.temperature)
        return grade, (taken * self.inside[:, grade]).sum(0).exp()


RIVALS = {"PyTorch, cached": CachedDecoder, "PyTorch, all nodes": AllNodesDecoder}


def _project(attention: nn.MultiheadAttention, rows: Tensor, first: int, end: int) -> Tensor:
    """Some of query, key and value, as (part, batch, heads, rows, head width)."""
    part = slice(first * attention.embed_dim, end * attention.embed_dim)
    flat = linear(rows, attention.in_proj_weight[part], attention.in_proj_bias[part])
    return flat.unflatten(2, (end - first, attention.num_heads, -1)).permute(2, 0, 3, 1, 4)


def _attend(
    attention: nn.MultiheadAttention, query: Tensor, keys_values: Tensor, mask: Tensor | None = None
) -> Tensor:
    attended = scaled_dot_product_attention(query, keys_values[0], keys_values[1], mask)
    return attention.out_proj(attended.transpose(1, 2).flatten(2))
