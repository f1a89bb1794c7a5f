"""timm's PVTv2 and ViT, and our own encoder layers, as lists of blocks."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from . import blocks
from .blocks import Block
from .weights import TIMM_EPSILON, TORCH_EPSILON, Affine, Backbone, Weights

PVT = re.compile(r"pvt_v2_b[0-5](_li)?")
# Not those with another activation, norm or order of blocks, such as SigLIP and the giant DINOv2.
VIT = re.compile(
    r"(?!vit_giant_.*v2)(vit|deit3?)_"
    r"(tiny|wee|xsmall|small|little|mediumd?|betwixt|base|large|huge|giant|gigantic|so\d+m2?)"
    r"(_distilled)?_patch\d+(_(\d+|36x1|reg\d|gap|map|clip|plus|miil|dinov2|tipsv2))+"
    r"|flexivit_(small|base|large)|eva_large_patch14_\d+|test_vit[23]?"
)
_PVT_HEADS, _POOL = (1, 2, 5, 8), 7
_VIT_HEADS = {64: 2, 96: 3, 1152: 16, 1280: 16, 1408: 16, 1664: 16}  # Other widths: 64 a head.


def pvt(weights: Weights, backbone: Backbone) -> Iterator[Block]:
    linear = backbone.name.endswith("_li")  # timm's word for the variant that pools its keys.
    stages = weights.numbered("stages", "norm.weight")
    keys = _POOL**2 if linear else (backbone.size[0] // 32) * (backbone.size[1] // 32)
    for index, (stage, heads) in enumerate(zip(stages, _PVT_HEADS, strict=False)):
        embed = stage / "downsample" if index else weights / "patch_embed"
        yield embed.patches("proj", 2) if index else embed.stem(embed.filters("proj"), backbone, 4)
        yield embed.norm("norm", TORCH_EPSILON)
        for block in stage.numbered("blocks", "norm1.weight"):
            yield pvt_attention(block, heads, keys, linear)
            yield pvt_feed_forward(block, linear)
        yield stage.norm("norm", TIMM_EPSILON)


def pvt_attention(block: Weights, heads: int, keys: int, linear: bool) -> Block:
    """`keys` is about how many there will be."""
    attn, norm = block / "attn", block.norm("norm1", TIMM_EPSILON)
    width = len(norm.weight)
    q = attn.affine("q", width, width).scaled((width / heads) ** -0.5)
    kv, proj = attn.affine("kv", 2 * width, width), attn.affine("proj", width, width)
    if "sr.weight" not in attn:
        qkv = Affine(f"{q.name}kv", np.vstack([q.weight, kv.weight]), np.hstack([q.bias, kv.bias]))
        return blocks.Attention(norm, attn.pack(qkv), attn.pack(proj), heads)
    reducing = _POOL if linear else 0, attn.patches("sr"), attn.norm("norm", TORCH_EPSILON)
    if 2 * (heads - 1) * keys < width and width % heads == 0:
        folded = attn.pack(_fold_into_kv(q, kv, proj, heads))
        return blocks.ReducedAttention(norm, None, *reducing, folded, None, heads)
    return blocks.ReducedAttention(
        norm, attn.pack(q), *reducing, attn.pack(kv), attn.pack(proj), heads
    )


def _fold_into_kv(q: Affine, kv: Affine, proj: Affine, heads: int) -> Affine:
    """As csrc/cpu/encoder/attention.h lays it out. A bias is the weight of a last input of 1."""
    width = len(q.weight)
    to_keys, to_values = np.column_stack([kv.weight[:, 0], kv.bias]).reshape(
        2, heads, -1, width + 1
    )
    keys = np.einsum("hdc,hdi->hci", q.weight.reshape(heads, -1, width), to_keys)
    values = np.einsum("chd,hdi->hci", proj.weight.reshape(width, heads, -1), to_values)
    values[0, :, -1] += proj.bias  # A head's shares add up to 1.
    key_biases = np.einsum("hd,hdi->hi", q.bias.reshape(heads, -1), to_keys)
    matrix = np.vstack([*keys, *values, key_biases])
    return Affine(kv.name, matrix[:, None, :-1], matrix[:, -1].copy())


def pvt_feed_forward(block: Weights, linear: bool) -> Block:
    mlp = block / "mlp"
    fc1, fc2 = mlp.two_layers(mlp.affine("fc1"), mlp.affine("fc2"))
    dwconv = mlp.depthwise("dwconv", fc1.outputs, 3)
    norm = block.norm("norm2", TIMM_EPSILON)
    return blocks.FeedForward(norm, fc1, fc2, relu=linear, dwconv=dwconv, gelu=True)


def vit(weights: Weights, backbone: Backbone) -> Iterator[Block]:
    """One that ends early gives its patches alone, with no last norm."""
    stem = weights.stem(weights.filters("patch_embed.proj"), backbone)
    width, epsilon = stem.linear.outputs, vit_epsilon(backbone.name)
    down, across = (side // stem.kernel for side in backbone.size)
    yield stem
    yield _vit_positions(weights, down * across, width)
    if "norm_pre.weight" in weights:
        yield weights.norm("norm_pre", epsilon)
    for block in weights.numbered("blocks", "norm1.weight"):
        yield vit_attention(block, vit_heads(backbone.name, width), epsilon)
        yield vit_feed_forward(block, epsilon)
    if backbone.stage is not None:
        yield blocks.DropPrefix()
    elif "norm.weight" in weights:
        yield weights.norm("norm", epsilon)


def vit_heads(name: str, width: int) -> int:
    if name == "vit_base_patch16_gap_224":
        return 16
    return _VIT_HEADS.get(width, max(1, width // 64))


def vit_epsilon(name: str) -> float:
    return TORCH_EPSILON if "_clip_" in name else TIMM_EPSILON


def vit_attention(block: Weights, heads: int, epsilon: float) -> Block:
    norm = block.norm("norm1", epsilon)
    width = len(norm.weight)
    qkv = _scale_queries(block.affine("attn.qkv", 3 * width, width), heads)
    proj = _layer_scale(block, "ls1", block.affine("attn.proj"))
    return blocks.Attention(norm, block.pack(qkv), block.pack(proj), heads)


def vit_feed_forward(block: Weights, epsilon: float) -> Block:
    second = _layer_scale(block, "ls2", block.affine("mlp.fc2"))
    fc1, fc2 = block.two_layers(block.affine("mlp.fc1"), second)
    return blocks.FeedForward(block.norm("norm2", epsilon), fc1, fc2, gelu=True)


def encoder_layer(layer: Weights, width: int, heads: int) -> Iterator[Block]:
    """torch's TransformerEncoderLayer, whose norms come after the residuals."""
    attention = layer / "self_attn"
    qkv = layer.pack(_scale_queries(attention.in_proj(width), heads))
    yield blocks.Attention(None, qkv, layer.pack(attention.affine("out_proj")), heads)
    yield layer.norm("norm1", TORCH_EPSILON)
    fc1, fc2 = layer.two_layers(layer.affine("linear1"), layer.affine("linear2"))
    yield blocks.FeedForward(None, fc1, fc2, relu=True)
    yield layer.norm("norm2", TORCH_EPSILON)


def _vit_positions(backbone: Weights, patches: int, width: int) -> Block:
    """timm's table covers every token, or else the patches alone."""
    names = [name for name in ("cls_token", "dist_token", "reg_token") if name in backbone]
    prefix = [backbone.tensor(name, 1, None, width)[0] for name in names]
    positions = backbone.tensor("pos_embed", 1, None, width)[0]
    if len(positions) == patches:
        return blocks.PositionEmbedding(np.vstack([*prefix, positions]))
    if len(positions) != patches + sum(map(len, prefix)):
        raise ValueError(f"pos_embed has {len(positions)} rows, for {patches} patches")
    tokens = np.vstack([*prefix, np.zeros((patches, width), np.float32)])
    return blocks.PositionEmbedding(tokens + positions)


def _scale_queries(qkv: Affine, heads: int) -> Affine:
    width = len(qkv.weight) // 3
    return qkv.scaled(np.repeat(np.array([(width / heads) ** -0.5, 1, 1], np.float32), width))


def _layer_scale(block: Weights, module: str, layer: Affine) -> Affine:
    if f"{module}.gamma" not in block:
        return layer
    return layer.scaled(block.tensor(f"{module}.gamma", len(layer.weight)))
