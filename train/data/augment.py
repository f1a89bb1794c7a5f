"""Random changes of geometry and light, on the device that trains."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from ..recipe import Recipe


def augment(pixels: Tensor, recipe: Recipe) -> Tensor:
    """Pixels (batch, H, W, 3) from 0 to 255. Hue is left alone, since it may carry the grade."""

    def uniform(reach: float) -> Tensor:
        return reach * (2 * torch.rand(len(pixels), device=pixels.device) - 1)

    pixels = pixels.float()
    if recipe.rotate or recipe.zoom:
        angle, scale = uniform(math.radians(recipe.rotate)), uniform(recipe.zoom).exp()
        cos, sin, zero = scale * angle.cos(), scale * angle.sin(), torch.zeros_like(angle)
        images = pixels.permute(0, 3, 1, 2)
        wide = images.shape[3] / images.shape[2]  # The grid runs from -1 to 1 along each side.
        matrices = torch.stack([cos, -sin / wide, zero, sin * wide, cos, zero], 1).view(-1, 2, 3)
        grid = affine_grid(matrices, list(images.shape), align_corners=False)
        warped = grid_sample(images, grid, padding_mode="border", align_corners=False)
        warped = warped.permute(0, 2, 3, 1).contiguous()
        # A warp blurs, and grading warps nothing: a model must meet sharp images too.
        if recipe.warp_share < 1:
            chosen = torch.rand(len(pixels), 1, 1, 1, device=pixels.device) < recipe.warp_share
            warped = torch.where(chosen, warped, pixels)
        pixels = warped
    if recipe.jitter:
        contrast, brightness = (uniform(recipe.jitter).exp().view(-1, 1, 1, 1) for _ in range(2))
        mean = pixels.mean((1, 2, 3), keepdim=True)
        pixels = (pixels * contrast + mean * (brightness - contrast)).clamp_(0, 255)
    return pixels
