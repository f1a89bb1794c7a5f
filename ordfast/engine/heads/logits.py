"""The other heads than Ord2Seq, in NumPy: the twin of nn/baselines.py."""

from __future__ import annotations

import numpy as np

from ...errors import one_line
from ...model.folder import SPEC, WEIGHTS, ModelFolder
from ..distributions import from_logits, log_sigmoid
from ..prediction import Floats, Memory, Prediction
from .base import Head

_NORM_EPSILON = 1e-5  # PyTorch's default.


class LogitsHead(Head):
    """Pools the memory, and gives all its logits at once."""

    def __init__(self, folder: ModelFolder) -> None:
        self._spec = spec = folder.spec
        self._weights = folder.head_weights
        try:
            logits = self._logits(np.zeros((1, 1, folder.memory_shape[1]), np.float32))
            if logits.shape != (1, *spec.output_shape):
                raise ValueError(f"it gives {logits.shape[1]} logits")
        except (KeyError, IndexError, ValueError) as error:
            raise folder.error(WEIGHTS, f"doesn't fit {SPEC}: {one_line(error)}") from error

    def decode(self, memory: Memory, greedy: bool, threads: int = 1) -> Prediction:
        with np.errstate(all="ignore"):
            logits = self._logits(memory)
        finite = np.asarray(np.isfinite(logits).all(1))
        values = np.where(finite[:, None], logits, 0).astype(float)
        if self._spec.head == "corn":
            grade = (np.exp(log_sigmoid(values).cumsum(1)) > 0.5).sum(1)
        else:
            grade = values.argmax(1)
        probabilities = np.exp(from_logits(values, self._spec.head, self._spec.temperature))
        confidence = probabilities[np.arange(len(grade)), grade]
        walk = np.where(finite, grade, -1)
        return Prediction(walk, confidence, None if greedy else probabilities, logits)

    def _logits(self, memory: Memory) -> Floats:
        pooled = self._one_pass(memory) if self._spec.encoder.one_pass else memory.mean(1)
        if self._spec.head == "poe":
            pooled = self._linear("to_mean.2", np.maximum(self._linear("to_mean.0", pooled), 0))
        return self._linear("output", pooled)

    def _one_pass(self, memory: Memory) -> Floats:
        """`nn.TransformerDecoder` on one query for each image."""
        size = self._spec.encoder.transformer
        if size is None:
            raise ValueError("one_pass needs a transformer")
        hidden: Floats = np.repeat(self._weights["query"][0], len(memory), axis=0)
        for layer in (f"decoder.layers.{number}" for number in range(size.layers)):
            attended = self._attend(f"{layer}.self_attn", hidden, hidden[:, None], size.heads)
            hidden = self._norm(f"{layer}.norm1", hidden + attended)
            attended = self._attend(f"{layer}.multihead_attn", hidden, memory, size.heads)
            hidden = self._norm(f"{layer}.norm2", hidden + attended)
            wide = np.maximum(self._linear(f"{layer}.linear1", hidden), 0)
            hidden = self._norm(f"{layer}.norm3", hidden + self._linear(f"{layer}.linear2", wide))
        return self._norm("decoder.norm", hidden)

    def _attend(self, name: str, rows: Floats, tokens: Floats, heads: int) -> Floats:
        """The key and value matrices move onto the one query, so no token is projected."""
        width = rows.shape[1]
        to_query, to_key, to_value = self._weights[f"{name}.in_proj_weight"].reshape(
            3, heads, -1, width
        )
        query_bias, _, value_bias = self._weights[f"{name}.in_proj_bias"].reshape(3, heads, -1)
        query = np.einsum("bw,hdw->bhd", rows, to_query) + query_bias
        keyed = np.einsum("bhd,hdw->bhw", query, to_key) / (width / heads) ** 0.5
        scores = np.einsum("bhw,btw->bht", keyed, tokens)
        shares = np.exp(scores - np.logaddexp.reduce(scores, 2, keepdims=True))
        mixed = np.einsum("bht,btw->bhw", shares, tokens)
        values = np.einsum("bhw,hdw->bhd", mixed, to_value) + value_bias
        return self._linear(f"{name}.out_proj", values.reshape(-1, width))

    def _linear(self, name: str, rows: Floats) -> Floats:
        # Unlike a BLAS product, this starts no threads, and sums alike at every batch size.
        product = np.einsum("bi,oi->bo", rows, self._weights[f"{name}.weight"])
        return product + self._weights[f"{name}.bias"]

    def _norm(self, name: str, rows: Floats) -> Floats:
        centred = rows - rows.mean(1, keepdims=True)
        normed = centred / np.sqrt(rows.var(1, keepdims=True) + _NORM_EPSILON)
        return normed * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]
