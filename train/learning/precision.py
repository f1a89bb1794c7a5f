"""The quickest arithmetic that a device can train in."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn


def fast_dtype(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that the device has in hardware. Emulating one is slower than fp32."""
    if device.type == "cuda":
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if has_bf16 else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None


@contextmanager
def plain_attention(backbone: nn.Module) -> Iterator[None]:
    """For a CPU in bf16, where the fused attention's backward pass is slower than two products."""
    fused: list[Any] = [each for each in backbone.modules() if getattr(each, "fused_attn", False)]
    for module in fused:
        module.fused_attn = False
    try:
        yield
    finally:
        for module in fused:
            module.fused_attn = True
