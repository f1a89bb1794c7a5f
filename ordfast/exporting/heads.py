"""The heads as graphs: the twins of nn/decoder.py, nn/decision.py and nn/baselines.py."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..model.folder import ModelFolder
from ..model.spec import ModelSpec
from .graph import Value

Mask = NDArray[np.bool_]  # (nodes, grades)

_NEVER = -6e4  # The log of no chance. It fits half precision.


class Decided(NamedTuple):
    logs: Value  # (N, grades) of the probabilities.
    walk: Value  # (N,) where the head's own decisions lead, as a float.


def from_logits(logits: Value, spec: ModelSpec) -> Decided:
    scaled, count = logits / float(spec.temperature), len(spec.grades)
    if spec.head != "corn":
        return Decided(scaled, logits.op("ArgMax", axis=1, keepdims=0).to(np.float32))
    passed, stopped = np.triu(np.ones((count - 1, count)), 1), np.eye(count - 1, count)
    logs = scaled.log_sigmoid() @ passed + (-scaled).log_sigmoid() @ stopped
    return Decided(logs, (logits.log_sigmoid() @ passed[:, 1:] > np.log(0.5)).count())


def from_memory(memory: Value, folder: ModelFolder) -> Decided:
    """Ord2Seq, with every node that decides in one pass."""
    tree, grades = folder.tree, np.arange(folder.tree.grades)
    nodes = [tree.nodes[index] for index in tree.splits]
    left = np.array([(node.first <= grades) & (grades < node.middle) for node in nodes])
    right = np.array([(node.middle <= grades) & (grades < node.end) for node in nodes])
    decoder = _Decoder(folder)
    hidden = decoder.run(memory, left | right)
    depths = np.array([[node.depth] for node in nodes])
    logits = decoder.linear("step_heads.0", hidden)
    for depth in range(1, tree.depth):
        own = decoder.linear(f"step_heads.{depth}", hidden)
        logits = memory.graph.constant(depths == depth).where(own, logits)
    log_sigmoids = logits.log_sigmoid()
    margins = _log_mean(log_sigmoids, left) - _log_mean(log_sigmoids, right)
    scaled = margins / float(folder.spec.temperature)
    logs = scaled.log_sigmoid() @ (1.0 * left) + (-scaled).log_sigmoid() @ (1.0 * right)
    went_left = _goes_left(logits, left, right).to(np.float32)
    ruled_out = went_left @ (1.0 * right - left) + left.sum(0, float)
    return Decided(logs, ruled_out.op("ArgMin", axis=1, keepdims=0).to(np.float32))


def _log_mean(logs: Value, side: Mask) -> Value:
    """Divided before the sum: OpenVINO fuses a division after it along the wrong axis."""
    top, shares = _scaled_by_the_largest(logs, side)
    return top + (shares / side.sum(1, float, keepdims=True)).sum().op("Log")


def _scaled_by_the_largest(logs: Value, mask: Mask) -> tuple[Value, Value]:
    """The largest log inside the mask, and the exponentials of the others over its own."""
    masked = logs.graph.constant(mask).where(logs, _NEVER)
    return masked.max(), (masked - masked.max(keep=True)).op("Exp")


def _goes_left(logits: Value, left: Mask, right: Mask) -> Value:
    weight = left * right.sum(1, float, keepdims=True) - right * left.sum(1, float, keepdims=True)
    positive = logits > 0.0
    whole = (positive.to(np.float32) * weight).sum()
    scale, rests = _scaled_by_the_largest((-logits.op("Abs")).log_sigmoid(), left | right)
    rest = (positive.where(-rests, rests) * weight).sum()
    return (whole.op("Abs") < 0.5).where(rest, whole + rest * scale.op("Exp")) >= 0.0


class _Decoder:
    """`torch.nn.TransformerDecoder`, from its weights."""

    def __init__(self, folder: ModelFolder) -> None:
        assert folder.spec.decoder
        self._size, self._weights = folder.spec.decoder, folder.head_weights
        self._splits = list(folder.tree.splits)

    def run(self, memory: Value, inside: Mask) -> Value:
        """(N, nodes, width). Each node attends to its ancestors, and to the memory."""
        not_ancestor = (inside[:, None] & ~inside[None]).any(-1)
        mask = np.where(not_ancestor, _NEVER, 0)
        queries = self._weights["node_embedding.weight"][self._splits]
        shape = memory.op("Shape", start=0, end=1).op("Concat", [1, 1], axis=0)
        hidden = memory.graph.op("Expand", queries, shape)
        for layer in (f"decoder.layers.{number}" for number in range(self._size.layers)):
            attended = self._attend(f"{layer}.self_attn", hidden, hidden, mask)
            hidden = self._norm(f"{layer}.norm1", hidden + attended)
            attended = self._attend(f"{layer}.multihead_attn", hidden, memory)
            hidden = self._norm(f"{layer}.norm2", hidden + attended)
            wide = self.linear(f"{layer}.linear1", hidden).op("Relu")
            hidden = self._norm(f"{layer}.norm3", hidden + self.linear(f"{layer}.linear2", wide))
        return self._norm("decoder.norm", hidden)

    def linear(self, name: str, rows: Value) -> Value:
        return rows @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _attend(
        self, name: str, rows: Value, tokens: Value, mask: NDArray[np.floating] | None = None
    ) -> Value:
        heads, width = self._size.heads, self._size.width
        matrices = np.split(self._weights[f"{name}.in_proj_weight"], 3)
        biases = np.split(self._weights[f"{name}.in_proj_bias"], 3)
        query, key, value = (
            (source @ matrix.T + bias).reshape(0, 0, heads, width // heads)
            for source, matrix, bias in zip((rows, tokens, tokens), matrices, biases, strict=True)
        )
        scores = query.transpose(0, 2, 1, 3) @ key.transpose(0, 2, 3, 1) * (width / heads) ** -0.5
        if mask is not None:
            scores = scores + mask
        mixed = scores.op("Softmax", axis=-1) @ value.transpose(0, 2, 1, 3)
        return self.linear(f"{name}.out_proj", mixed.transpose(0, 2, 1, 3).reshape(0, 0, width))

    def _norm(self, name: str, rows: Value) -> Value:
        scale, shift = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return rows.op("LayerNormalization", scale, shift, axis=-1, epsilon=1e-5)
