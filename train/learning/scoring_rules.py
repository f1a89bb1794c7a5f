"""Losses on the whole distribution over the grades. Each is lowest for the true distribution.

Both arguments are (batch, n). A target is one grade, or a teacher's distribution.
"""

from __future__ import annotations

from torch import Tensor


def log_loss(log_probabilities: Tensor, targets: Tensor) -> Tensor:
    return -(targets * log_probabilities).sum(1).mean()


def ranked_probability_score(log_probabilities: Tensor, targets: Tensor) -> Tensor:
    """The squared error of P(grade <= k), summed over k: a far miss costs more than a near one."""
    gaps = (log_probabilities.exp() - targets).cumsum(1)
    return gaps.square().sum(1).mean()


def as_sampled(log_probabilities: Tensor, log_boosts: Tensor) -> Tensor:
    """The distribution that a model implies when grade k is drawn `boosts[k]` times as often.

    A loss on this trains the model itself for the grades' natural shares.
    """
    return (log_probabilities + log_boosts).log_softmax(1)
