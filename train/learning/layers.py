"""How fast each layer learns, and which layers don't."""

from __future__ import annotations

from typing import Any

from timm.models import group_parameters
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from ..recipe import Recipe
from .joint import Network

_BACKBONE = "encoder.backbone."


def attends(backbone: nn.Module) -> bool:
    return any("attn" in name for name, _ in backbone.named_modules())


def batch_norms(module: nn.Module) -> list[_BatchNorm]:
    return [each for each in module.modules() if isinstance(each, _BatchNorm)]


def is_delicate(backbone: nn.Module) -> bool:
    """True for transformers, ConvNeXt and the like, which unlearn at the rates that suit a ResNet.

    Batch normalisation is what lets a network take large steps.
    """
    return attends(backbone) or not batch_norms(backbone)


def layers_of(backbone: Any) -> list[list[str]]:
    """The names of each layer's parameters, from the input up. A layer is a block, or the stem."""
    if not hasattr(backbone, "group_matcher"):
        return [[name for name, _ in backbone.named_parameters()]]
    layers = group_parameters(backbone, backbone.group_matcher(coarse=False))
    return [layers[place] for place in sorted(layers)]


def freeze(backbone: nn.Module, share: float) -> None:
    """Stop that share of the layers from learning, starting at the input."""
    layers = layers_of(backbone)
    for layer in layers[: round(share * len(layers))]:
        for name in layer:
            backbone.get_parameter(name).requires_grad_(False)


def parameter_groups(model: Network, recipe: Recipe) -> list[dict[str, Any]]:
    """The optimiser's groups.

    Each layer of the backbone has `layer_decay` times the rate of the one above it. Biases and
    norms have no weight decay.
    """
    rates = recipe.rates
    from_top = layers_of(model.encoder.backbone)[::-1]
    depths = {_BACKBONE + name: depth for depth, layer in enumerate(from_top) for name in layer}
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for name, parameter in model.named_parameters():
        if not parameter.requires_grad:
            continue
        rate = recipe.head_learning_rate
        if name in depths:
            rate = rates.learning_rate * rates.layer_decay ** depths[name]
        decay = recipe.weight_decay if parameter.dim() > 1 else 0.0
        groups.setdefault((rate, decay), []).append(parameter)
    return [
        {"params": parameters, "peak_lr": rate, "weight_decay": decay}
        for (rate, decay), parameters in groups.items()
    ]
