"""The masked decision (Ord2Seq, Eq. 6 to 8), and the loss on it (Eq. 10).

`left` and `right` are boolean masks over the n grades, and broadcast against `logits` (..., n).
"""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, softplus


def masked_loss(logits: Tensor, inside: Tensor, multi_hot: Tensor, alpha: float) -> Tensor:
    """Eq. 10 for logits (batch, d, n): BCE, averaged over grades and images, summed over steps."""
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    unmasked = softplus(torch.where(multi_hot, -logits, logits))
    # Eq. 6 and 7 multiply the sigmoid of a grade that an earlier step ruled out by `alpha`.
    # Outside the node the target is 0, and -log(1 - alpha * sigmoid(z)) is this difference.
    masked = softplus(logits)
    if alpha < 1:
        masked = masked - softplus(logits + math.log1p(-alpha))
    return torch.where(inside, unmasked, masked).mean(dim=(0, 2)).sum()


def margin(logits: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """log(P_left / P_right), where each P is a mean of sigmoids (Eq. 8)."""
    log_sigmoids = logsigmoid(logits)

    def log_mean(side: Tensor) -> Tensor:
        total = log_sigmoids.masked_fill(~side, -math.inf).logsumexp(-1)
        return total - side.sum(-1).to(logits.dtype).log()

    return log_mean(left) - log_mean(right)


def goes_left(logits: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """Eq. 8: P_left >= P_right, without the false ties of sigmoids that round to 0 or 1.

    A sigmoid is a whole part, 0 or 1, and a small rest. The whole parts are compared exactly. If
    they tie, the rests decide, scaled by the largest so that they can't all underflow.
    """
    logits = logits.double()
    weight = left * right.sum(-1, keepdim=True) - right * left.sum(-1, keepdim=True)
    whole = (weight * (logits > 0)).sum(-1)
    log_rest = logsigmoid(-logits.abs()).masked_fill(~(left | right), -math.inf)
    scale = log_rest.amax(-1, keepdim=True)
    rest = (weight * torch.where(logits > 0, -1, 1) * (log_rest - scale).exp()).sum(-1)
    return torch.where(whole == 0, rest, whole + rest * scale.squeeze(-1).exp()) >= 0
