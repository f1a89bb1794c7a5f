"""The adaptive encoder: a timm backbone, then optional transformer layers over its tokens."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from ..errors import InputError, one_line, require
from ..spec import DecoderSpec, EncoderSpec
from .decoder import reset_layers


class AdaptiveEncoder(nn.Module):
    """uint8 pixels (batch, size, size, 3) to memory (batch, tokens, width)."""

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        backbone: str,
        image_size: int,
        layers: int,
        size: DecoderSpec,
        *,
        pretrained: bool = False,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.backbone = _create_backbone(backbone, image_size, pretrained)
        tokens, channels = self._measure(backbone, image_size)
        self.projection = nn.Linear(channels, size.width)
        self.position_embedding = nn.Parameter(0.02 * torch.randn(tokens, size.width))
        self.transformer: nn.Module = nn.Identity()
        if layers:
            layer = nn.TransformerEncoderLayer(
                size.width, size.heads, size.ffn, dropout, batch_first=True
            )
            self.transformer = nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)
            reset_layers(self.transformer)
        self.norm = nn.LayerNorm(size.width)
        config = self.backbone.pretrained_cfg
        self.adopt(EncoderSpec(layers, tokens, tuple(config["mean"]), tuple(config["std"])))

    def adopt(self, spec: EncoderSpec) -> None:
        """Normalise as `spec` says: a stored model must not follow changes in timm's defaults."""
        self.spec = spec
        for name, values in (("mean", spec.mean), ("std", spec.std)):
            self.register_buffer(name, 255 * torch.tensor(values), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        # The cast comes before the transpose, which TensorRT refuses on uint8.
        images = ((pixels.to(self.mean.dtype) - self.mean) / self.std).permute(0, 3, 1, 2)
        tokens = self.projection(self._tokens(images)) + self.position_embedding
        return self.norm(self.transformer(tokens))

    def _tokens(self, images: Tensor) -> Tensor:
        features = self.backbone.forward_features(images)
        if features.dim() == 4 and getattr(self.backbone, "output_fmt", "NCHW") != "NHWC":
            features = features.permute(0, 2, 3, 1)
        return features.flatten(1, -2)

    @torch.no_grad()
    def _measure(self, name: str, image_size: int) -> tuple[int, int]:
        self.backbone.eval()
        try:
            _, tokens, channels = self._tokens(torch.zeros(1, 3, image_size, image_size)).shape
        except (RuntimeError, AssertionError, AttributeError, ValueError) as error:
            raise InputError(
                f"{name} gives no feature map for images of {image_size} pixels: {one_line(error)}"
            ) from error
        self.backbone.train()
        return tokens, channels


def _create_backbone(name: str, image_size: int, pretrained: bool) -> Any:
    timm = require("timm", "train", "a PyTorch encoder")
    # A prefix such as hf-hub: would let a stranger's model.json start a download.
    if ":" in name or not timm.is_model(name):
        raise InputError(f"{name} is not a timm backbone; timm.list_models() names them")
    try:
        config = timm.get_pretrained_cfg(name)
        sized = {"img_size": image_size} if config and config.fixed_input_size else {}
        backbone = timm.create_model(name, pretrained=pretrained, num_classes=0, **sized)
    except Exception as error:  # The hub's client has many types for a failed download.
        advice = " (--no-pretrained trains without its weights)" if pretrained else ""
        raise InputError(f"can't load the backbone {name}{advice}: {one_line(error)}") from error
    if hasattr(backbone, "pre_logits"):  # VGG's classifier: 120 M parameters that we never run.
        backbone.pre_logits = nn.Identity()
    return backbone
