"""CIG's three generation losses."""

from __future__ import annotations

import torch
from pytorch_msssim import ssim
from torch import Tensor
from torch.nn.functional import softplus

_EPSILON = 1e-6


def similarity(image: Tensor, other: Tensor) -> Tensor:
    """Eq. 1: the SSIM (batch,) of images (batch, 3, H, W) from 0 to 1."""
    window = min(11, (image.shape[2] - 1) | 1)
    with torch.autocast(image.device.type, enabled=False):  # Variances cancel in 16 bits.
        return ssim(image, other, data_range=1, size_average=False, win_size=window)


def structural_loss(to_main: Tensor, to_reference: Tensor, kind: str) -> Tensor:
    """From a generated image's similarity to the main image, and to the reference.

    The `paper`'s Eq. 2 is lower for noise than for a copy of the main image where all images are
    alike. Its authors' `code` asks only that the first similarity be the larger.
    """
    if kind == "code":
        return softplus(to_reference - to_main).mean()
    # SSIM is moved from [-1, 1] into (0, 1).
    alike, unlike = ((1 + s).div(2).clamp(_EPSILON, 1 - _EPSILON) for s in (to_main, -to_reference))
    return -(alike.log() + unlike.log()).mean() / 2


def categorical_loss(reference: Tensor, fused: Tensor) -> Tensor:
    """Eq. 3 on raw scores, as a mean, and relative to their size, which grows as training goes."""
    reference, fused = reference.float(), fused.float()
    size = reference.square().mean() + fused.square().mean()
    return (reference - fused).square().mean() / (size + _EPSILON)


def reconstruction_loss(rejoined: Tensor, features: Tensor) -> Tensor:
    """Eq. 4, as a mean."""
    return (rejoined.float() - features.float()).square().mean()
