"""The papers' baselines: heads that pool the memory and give all their logits at once.

`engine/heads/logits.py` turns the same logits into the same grades with no torch.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, logsigmoid, pad

from ..model.spec import DecoderSpec
from .decoder import Decoded, reset_layers


class SoftmaxHead(nn.Module):
    """Cross-entropy. With `one_pass`, a transformer decoder with one query does the pooling."""

    def __init__(
        self, width: int, grades: int, one_pass: DecoderSpec | None = None, dropout: float = 0.1
    ) -> None:
        super().__init__()
        self.grades, self.temperature = grades, 1.0
        self.output = nn.Linear(width, self.outputs)
        self.decoder: nn.Module | None = None
        if one_pass:
            self.query = nn.Parameter(torch.randn(1, 1, width))
            layer = nn.TransformerDecoderLayer(
                width, one_pass.heads, one_pass.ffn, dropout, batch_first=True
            )
            self.decoder = nn.TransformerDecoder(layer, one_pass.layers, nn.LayerNorm(width))
            reset_layers(self.decoder)

    @property
    def outputs(self) -> int:
        return self.grades

    def pool(self, memory: Tensor) -> Tensor:
        if self.decoder is None:
            return memory.mean(1)
        return self.decoder(self.query.expand(memory.shape[0], -1, -1), memory)[:, 0]

    def forward(self, memory: Tensor) -> Tensor:
        """Logits (batch, k)."""
        return self.output(self.pool(memory))

    def loss(self, memory: Tensor, grades: Tensor) -> Tensor:
        return cross_entropy(_precise(self(memory)), grades)

    def raw_scores(self, memory: Tensor, grades: Tensor) -> Tensor:
        """What CIG's Eq. 3 compares."""
        return self(memory)

    def decode(self, memory: Tensor) -> Decoded:
        logits = _precise(self(memory))
        probabilities = self.distribution(logits, self.temperature)
        return Decoded(self.choose(logits), probabilities, logits, logits)

    def choose(self, logits: Tensor) -> Tensor:
        return logits.argmax(1)

    def distribution(self, logits: Tensor, temperature: float) -> Tensor:
        return (logits / temperature).softmax(1)


class SordHead(SoftmaxHead):
    """Soft labels (Díaz and Marathe, 2019): the softmax of minus the squared distance."""

    def loss(self, memory: Tensor, grades: Tensor) -> Tensor:
        logits = _precise(self(memory))
        distances = torch.arange(self.grades).to(logits) - grades[:, None]
        return cross_entropy(logits, (-distances.square()).softmax(1))


class CornHead(SoftmaxHead):
    """Conditional ranks (Shi, Cao and Raschka, 2023): logit k is for P(y > k | y >= k)."""

    @property
    def outputs(self) -> int:
        return self.grades - 1

    def loss(self, memory: Tensor, grades: Tensor) -> Tensor:
        logits = _precise(self(memory))
        ranks = torch.arange(self.outputs, device=grades.device)
        asked, above = grades[:, None] >= ranks, (grades[:, None] > ranks).to(logits)
        losses = binary_cross_entropy_with_logits(logits, above, reduction="none")
        return (losses * asked).sum() / asked.sum()

    def choose(self, logits: Tensor) -> Tensor:
        return (logsigmoid(logits).cumsum(1).exp() > 0.5).sum(1)

    def distribution(self, logits: Tensor, temperature: float) -> Tensor:
        reached = pad(logsigmoid(logits / temperature).cumsum(1), (1, 0))
        return (reached + pad(logsigmoid(-logits / temperature), (0, 1))).exp()


class PoeHead(SoftmaxHead):
    """Probabilistic ordinal embeddings (Li et al., 2021): each image is a diagonal Gaussian.

    Training classifies samples of it, and grading classifies its mean.
    """

    SAMPLES, MARGIN, ORDINAL_WEIGHT, PRIOR_WEIGHT = 50, 5.0, 1e-4, 1e-5

    def __init__(
        self, width: int, grades: int, one_pass: DecoderSpec | None = None, dropout: float = 0.1
    ) -> None:
        super().__init__(width, grades, one_pass, dropout)
        self.to_mean = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
        self.to_log_variance = nn.Sequential(nn.Linear(width, width), nn.LayerNorm(width))

    def forward(self, memory: Tensor) -> Tensor:
        return self.output(self.to_mean(self.pool(memory)))

    def loss(self, memory: Tensor, grades: Tensor) -> Tensor:
        pooled = self.pool(memory)
        mean, log_variance = _precise(self.to_mean(pooled)), _precise(self.to_log_variance(pooled))
        noise = torch.randn(self.SAMPLES, *mean.shape, dtype=mean.dtype, device=mean.device)
        logits = _precise(self.output(mean + noise * (log_variance / 2).exp()))
        classification = cross_entropy(logits.flatten(0, 1), grades.repeat(self.SAMPLES))
        prior = (mean.square() + log_variance.exp() - log_variance - 1).sum(1).mean() / 2
        ordinal = self._ordinal_loss(mean, log_variance.exp(), grades)
        return classification + self.ORDINAL_WEIGHT * ordinal + self.PRIOR_WEIGHT * prior

    def _ordinal_loss(self, mean: Tensor, variance: Tensor, grades: Tensor) -> Tensor:
        """Over all triplets: the one nearer in grade must be nearer in symmetric KL divergence."""
        gaps = (mean[:, None] - mean).square()
        one_way = ((variance[:, None] + gaps) / variance - 1).sum(2) / 2
        distance, apart = one_way + one_way.T, (grades[:, None] - grades).abs()
        others = ~torch.eye(len(grades), dtype=torch.bool, device=grades.device)
        triplets = (apart[:, :, None] < apart[:, None, :]) & others[:, :, None]
        shortfall = (distance[:, :, None] + self.MARGIN - distance[:, None, :]).relu()
        return (shortfall * triplets).sum() / triplets.sum().clamp(min=1)


HEADS = {"softmax": SoftmaxHead, "sord": SordHead, "corn": CornHead, "poe": PoeHead}


def _precise(values: Tensor) -> Tensor:
    return values.to(torch.promote_types(values.dtype, torch.float32))
