"""The adaptive encoder: a timm backbone, then optional transformer layers over its tokens."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from ..errors import InputError, one_line, require
from ..model.spec import DecoderSpec, EncoderSpec, Size, sides_of
from .decoder import reset_layers


class AdaptiveEncoder(nn.Module):
    """Pixels (batch, H, W, 3), from 0 to 255, to memory (batch, tokens, width).

    With no `size`, the memory is the backbone's own features. `stage` ends the backbone early, at
    that entry of its `feature_info`.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        backbone: str,
        image_size: Size,
        layers: int,
        size: DecoderSpec | None,
        *,
        stage: int | None = None,
        pretrained: bool = False,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.backbone, self.stage = create_backbone(backbone, image_size, pretrained), stage
        if stage is not None:
            _cut(self.backbone, backbone, stage)
        tokens, self.channels = self._measure(backbone, image_size)
        self.width = size.width if size else self.channels
        self.projection: nn.Module | None = None
        if size:
            self.projection = nn.Linear(self.channels, size.width)
            self.position_embedding = nn.Parameter(0.02 * torch.randn(tokens, size.width))
            self.transformer = _transformer(layers, size, dropout)
            self.norm = nn.LayerNorm(size.width)
        mean, std = (tuple(self.backbone.pretrained_cfg[name]) for name in ("mean", "std"))
        self.adopt(EncoderSpec(layers, tokens, mean, std, stage))

    def adopt(self, spec: EncoderSpec) -> None:
        """Normalise as `spec` says: a stored model must not follow changes in timm's defaults."""
        self.spec = spec
        for name, values in (("mean", spec.mean), ("std", spec.std)):
            self.register_buffer(name, 255 * torch.tensor(values), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.memory(self.features(pixels))

    def features(self, pixels: Tensor) -> Tensor:
        """The backbone's last feature map, as (batch, tokens, channels)."""
        # The cast comes before the transpose, which TensorRT refuses on uint8.
        return self._tokens(
            ((pixels.to(self.mean.dtype) - self.mean) / self.std).permute(0, 3, 1, 2)
        )

    def memory(self, features: Tensor) -> Tensor:
        if self.projection is None:
            return features
        return self.norm(self.transformer(self.projection(features) + self.position_embedding))

    def _tokens(self, images: Tensor) -> Tensor:
        if self.stage is None:
            features = self.backbone.forward_features(images)
            channels_first = getattr(self.backbone, "output_fmt", "NCHW") != "NHWC"
        else:
            [features] = self.backbone.forward_intermediates(
                images, indices=[self.stage], stop_early=True, intermediates_only=True
            )
            channels_first = True
        if features.dim() == 4 and channels_first:
            features = features.permute(0, 2, 3, 1)
        return features.flatten(1, -2)

    @torch.no_grad()
    def _measure(self, name: str, image_size: Size) -> tuple[int, int]:
        self.backbone.eval()
        try:
            _, tokens, channels = self._tokens(torch.zeros(1, 3, *sides_of(image_size))).shape
        except (RuntimeError, AssertionError, AttributeError, ValueError) as error:
            raise InputError(
                f"{name} gives no feature map for images of {image_size} pixels: {one_line(error)}"
            ) from error
        self.backbone.train()
        return tokens, channels


def _transformer(layers: int, size: DecoderSpec, dropout: float) -> nn.Module:
    if not layers:
        return nn.Identity()
    layer = nn.TransformerEncoderLayer(size.width, size.heads, size.ffn, dropout, batch_first=True)
    stack = nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)
    reset_layers(stack)
    return stack


def create_backbone(name: str, image_size: Size, pretrained: bool) -> Any:
    timm = require("timm", "train", "a PyTorch encoder")
    # A prefix such as hf-hub: would let a stranger's model.json start a download.
    if ":" in name or not timm.is_model(name):
        raise InputError(f"{name} is not a timm backbone; timm.list_models() names them")
    try:
        config = timm.get_pretrained_cfg(name)
        options: dict[str, Any] = {}
        if config and config.fixed_input_size:
            options["img_size"] = image_size
        if pretrained and config and config.hf_hub_id:
            from huggingface_hub import try_to_load_from_cache  # It comes with timm.

            # timm would ask the hub about weights that are already here.
            cached = try_to_load_from_cache(config.hf_hub_id, "model.safetensors")
            if isinstance(cached, str):
                options["pretrained_cfg_overlay"] = {"file": cached, "custom_load": False}
        backbone = timm.create_model(name, pretrained=pretrained, num_classes=0, **options)
    except Exception as error:  # The hub's client has many types for a failed download.
        advice = " (--no-pretrained trains without its weights)" if pretrained else ""
        raise InputError(f"can't load the backbone {name}{advice}: {one_line(error)}") from error
    if hasattr(backbone, "pre_logits"):  # VGG's classifier: 120 M parameters that we never run.
        backbone.pre_logits = nn.Identity()
    return backbone


def _cut(backbone: Any, name: str, stage: int) -> None:
    if not hasattr(backbone, "prune_intermediate_layers"):
        raise InputError(f"{name} can't be ended early: leave stage unset")
    if stage >= len(backbone.feature_info):
        raise InputError(f"{name} has stages 0 to {len(backbone.feature_info) - 1}, not {stage}")
    backbone.prune_intermediate_layers([stage])
