"""The masked decision decoder. `csrc/` runs the same steps under the same names."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from ..model.spec import DecoderSpec
from ..model.tree import Tree
from .decision import goes_left, margin, masked_loss


class Decoded(NamedTuple):
    """Another head than Ord2Seq gives its (batch, k) logits as both of the last two."""

    grade: Tensor  # (batch,) where the decisions lead
    probabilities: Tensor  # (batch, n)
    logits: Tensor  # (batch, n - 1, n) at each node that decides
    margins: Tensor  # (batch, n - 1) log(P_left / P_right) there


class MaskedDecisionDecoder(nn.Module):
    """Walks the tree from `memory`, which is (batch, tokens, width) in every method."""

    left: Tensor  # (nodes, n) the grades on each node's left
    right: Tensor  # (nodes, n)
    paths: Tensor  # (n, d) the node that holds each grade at each step
    splits: Tensor  # (n - 1,) the nodes that decide

    def __init__(
        self,
        tree: Tree,
        size: DecoderSpec,
        *,
        alpha: float = 0.3,
        temperature: float = 1.0,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.tree, self.alpha, self.temperature = tree, alpha, temperature
        self.node_embedding = nn.Embedding(len(tree.nodes), size.width)
        layer = nn.TransformerDecoderLayer(
            size.width, size.heads, size.ffn, dropout, batch_first=True
        )
        self.decoder = nn.TransformerDecoder(layer, size.layers, nn.LayerNorm(size.width))
        reset_layers(self.decoder)
        self.step_heads = nn.ModuleList(
            nn.Linear(size.width, tree.grades) for _ in range(tree.depth)
        )
        grades = range(tree.grades)
        for name, table in {
            "left": [[node.first <= g < node.middle for g in grades] for node in tree.nodes],
            "right": [[node.middle <= g < node.end for g in grades] for node in tree.nodes],
            "paths": [tree.path(grade) for grade in grades],
            "splits": tree.splits,
        }.items():
            self.register_buffer(name, torch.tensor(table), persistent=False)

    def path_logits(self, memory: Tensor, nodes: Tensor) -> Tensor:
        """Eq. 5: logits (batch, t, n) for the first t steps of paths `nodes` (batch, t)."""
        steps = nodes.shape[1]
        later = torch.ones(steps, steps, dtype=torch.bool, device=nodes.device).triu(1)
        hidden = self.decoder(self.node_embedding(nodes), memory, tgt_mask=later)
        return torch.stack([self.step_heads[t](hidden[:, t]) for t in range(steps)], dim=1)

    def loss(self, memory: Tensor, grades: Tensor) -> Tensor:
        """The teacher-forced loss for grade positions (batch,)."""
        nodes = self.paths[grades]
        left, right = self.left[nodes], self.right[nodes]
        grade_is_left = self.left[nodes, grades[:, None], None]
        multi_hot = torch.where(grade_is_left, left, right)  # Eq. 3
        return masked_loss(self.path_logits(memory, nodes), left | right, multi_hot, self.alpha)

    def raw_scores(self, memory: Tensor, grades: Tensor) -> Tensor:
        """What CIG's Eq. 3 compares: the logits along each grade's path."""
        return self.path_logits(memory, self.paths[grades])

    def decode(self, memory: Tensor) -> Decoded:
        return self.all_nodes(memory)

    def greedy(self, memory: Tensor) -> Tensor:
        """The paper's walk, one decoder pass a step: grade positions (batch,)."""
        grade = torch.zeros(len(memory), dtype=torch.long, device=memory.device)
        for step in range(self.tree.depth):
            nodes = self.paths[grade, : step + 1]  # `grade` is the lowest one still possible.
            logits = self.path_logits(memory, nodes)[:, step]
            left, right = self.left[nodes[:, step]], self.right[nodes[:, step]]
            grade = torch.where(goes_left(logits, left, right), grade, grade + left.sum(-1))
        return grade

    def all_nodes(self, memory: Tensor) -> Decoded:
        """Every deciding node in one pass, each attending to its ancestors."""
        left, right = self.left[self.splits], self.right[self.splits]
        inside = left | right
        not_ancestor = (inside[:, None] & ~inside[None]).any(-1)
        queries = self.node_embedding(self.splits).expand(len(memory), -1, -1)
        hidden = self.decoder(queries, memory, tgt_mask=not_ancestor, tgt_is_causal=False)
        heads = [self.step_heads[self.tree.nodes[node].depth] for node in self.tree.splits]
        logits = torch.stack([head(hidden[:, row]) for row, head in enumerate(heads)], dim=1)
        logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
        margins = margin(logits, left, right)
        ruled_out = torch.where(goes_left(logits, left, right)[..., None], right, left).any(1)
        grade = (~ruled_out).int().argmax(-1)
        return Decoded(grade, self.distribution(margins, self.temperature), logits, margins)

    def distribution(self, margins: Tensor, temperature: float) -> Tensor:
        """Each grade's probability (batch, n): the product of its path's branch probabilities."""
        scaled = margins[..., None] / temperature
        left, right = self.left[self.splits], self.right[self.splits]
        return (logsigmoid(scaled) * left + logsigmoid(-scaled) * right).sum(1).exp()


def reset_layers(stack: nn.Module) -> None:
    """PyTorch's stacks clone one layer; give each its own start, as `nn.Transformer` does."""
    for parameter in stack.parameters():
        if parameter.dim() > 1:
            nn.init.xavier_uniform_(parameter)
