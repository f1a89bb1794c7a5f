"""Training on small images first: most of the learning, for a fraction of the work."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from timm.layers import Format
from timm.models import VisionTransformer
from torch import Tensor
from torch.nn.functional import interpolate

from ordfast.nn.encoder import AdaptiveEncoder

_SMALLEST_SIDE = 112
_STAGES = ((0.5, 0.5), (0.75, 0.75))  # Until this share of the steps, this share of the side.


def grown_side(progress: float, encoder: AdaptiveEncoder, size: int) -> int:
    """The side of the images when `progress`, from 0 to 1, of the steps are done."""
    backbone = encoder.backbone
    if backbone.pretrained_cfg.get("fixed_input_size") and type(backbone) is not VisionTransformer:
        return size
    stride = _stride(encoder, size)
    for until, share in _STAGES:
        if progress <= until:
            return min(size, stride * math.ceil(max(share * size, _SMALLEST_SIDE) / stride))
    return size


def shrunk(pixels: Tensor, side: int) -> Tensor:
    """Of float pixels (batch, H, W, 3)."""
    if side == pixels.shape[1]:
        return pixels
    images = interpolate(pixels.permute(0, 3, 1, 2), (side, side), mode="bilinear", antialias=True)
    return images.permute(0, 2, 3, 1).contiguous()


@contextmanager
def any_size(backbone: Any) -> Iterator[None]:
    """Let a ViT take other sizes, as timm's `dynamic_img_size` does. It is exported without."""
    if type(backbone) is not VisionTransformer or backbone.dynamic_img_size:
        yield
        return
    embed: Any = backbone.patch_embed
    before = embed.strict_img_size, embed.flatten, embed.output_fmt
    backbone.dynamic_img_size = True
    embed.strict_img_size, embed.flatten, embed.output_fmt = False, False, Format.NHWC
    try:
        yield
    finally:
        backbone.dynamic_img_size = False
        embed.strict_img_size, embed.flatten, embed.output_fmt = before


def _stride(encoder: AdaptiveEncoder, size: int) -> int:
    """The pixels that one token covers, along a side."""
    if type(encoder.backbone) is VisionTransformer:
        return int(encoder.backbone.patch_embed.patch_size[0])
    return math.ceil(size / math.isqrt(encoder.spec.tokens))
