"""CIG's three generation losses."""

from __future__ import annotations

import torch
from pytorch_msssim import ssim
from torch import Tensor

_EPSILON = 1e-6


def structural_loss(main: Tensor, reference: Tensor, fused: Tensor) -> Tensor:
    """Eq. 2, for images (batch, 3, H, W) from 0 to 1. SSIM is moved from [-1, 1] into (0, 1)."""
    window = min(11, (main.shape[2] - 1) | 1)

    def similarity(image: Tensor) -> Tensor:
        with torch.autocast(image.device.type, enabled=False):  # Variances cancel in 16 bits.
            raw = ssim(image, fused, data_range=1, size_average=False, win_size=window)
        return ((1 + raw) / 2).clamp(_EPSILON, 1 - _EPSILON)

    return -(similarity(main).log() + (1 - similarity(reference)).log()).mean() / 2


def categorical_loss(reference: Tensor, fused: Tensor) -> Tensor:
    """Eq. 3 on raw scores, as a mean, and relative to their size, which grows as training goes."""
    reference, fused = reference.float(), fused.float()
    size = reference.square().mean() + fused.square().mean()
    return (reference - fused).square().mean() / (size + _EPSILON)


def reconstruction_loss(rejoined: Tensor, features: Tensor) -> Tensor:
    """Eq. 4, as a mean."""
    return (rejoined.float() - features.float()).square().mean()
