"""Which backbones the native encoder runs, and a model's encoder as a list of blocks.

The weights give every size. Only what they can't tell comes from the backbone's name.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from re import Pattern

from ....errors import BackendError
from ....model.spec import ModelSpec
from . import blocks, convnets, transformers
from .blocks import Block
from .weights import TORCH_EPSILON, Backbone, Weights

_FAMILIES: dict[Pattern[str], Callable[[Weights, Backbone], Iterator[Block]]] = {
    convnets.RESNET: convnets.resnet,
    convnets.VGG: convnets.vgg,
    convnets.CONVNEXT: convnets.convnext,
    transformers.PVT: transformers.pvt,
    transformers.VIT: transformers.vit,
}
_LARGEST_SIDE = 2048  # At which VGG has the most activations that a layer may have.
# The last two are unused if the backbone ends early.
_AFTER_THE_FEATURES = ("fc_norm.", "attn_pool.", "head.", "norm.", "norm_pre.")


def why_unsupported(spec: ModelSpec) -> str | None:
    name = Backbone.of(spec).name
    is_convolutional = not (transformers.PVT.fullmatch(name) or transformers.VIT.fullmatch(name))
    if is_convolutional and max(spec.preprocessing.sides) > _LARGEST_SIDE:
        return f"the native encoder's convolutions take images of up to {_LARGEST_SIDE} pixels"
    if any(names.fullmatch(name) for names in _FAMILIES):
        return None
    return (
        "the native encoder runs ResNet, VGG, ConvNeXt, PVTv2 and ViT backbones, "
        f"and {name} isn't one that it knows"
    )


def is_mostly_winograd(spec: ModelSpec) -> bool:
    return bool(convnets.MOSTLY_WINOGRAD.fullmatch(Backbone.of(spec).name))


def backbone_blocks(weights: Weights, backbone: Backbone) -> list[Block]:
    [family] = (family for names, family in _FAMILIES.items() if names.fullmatch(backbone.name))
    return list(family(weights, backbone))


def encoder_blocks(weights: Weights, spec: ModelSpec) -> list[Block]:
    """`weights` are those of `nn.AdaptiveEncoder`."""
    found = backbone_blocks(weights / "backbone", Backbone.of(spec))
    if size := spec.decoder or spec.encoder.transformer:
        found.append(blocks.Projection(weights.pack(weights.affine("projection", size.width))))
        table = weights.tensor("position_embedding", spec.encoder.tokens, size.width)
        found.append(blocks.PositionEmbedding(table))
        for index in range(spec.encoder.layers):
            layer = weights / f"transformer.layers.{index}"
            found += transformers.encoder_layer(layer, size.width, size.heads)
        found.append(weights.norm("norm", TORCH_EPSILON))
    for unused in weights.unused():
        after = unused.removeprefix("backbone.").startswith(_AFTER_THE_FEATURES)
        if not after and not unused.endswith(".num_batches_tracked"):
            raise BackendError(f"the native encoder doesn't know the weight encoder.{unused}")
    return found
