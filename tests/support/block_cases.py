"""Each block of the native encoder beside its PyTorch twin, on awkward sizes."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from timm.models import pvt_v2, vision_transformer
from timm.models.convnext import ConvNeXtBlock
from timm.models.resnet import BasicBlock, Bottleneck, downsample_avg, downsample_conv
from torch import nn

from ordfast.engine.encoders.native import blocks, convnets, transformers


@dataclass(frozen=True)
class Case:
    size: tuple[int, int]
    width: int
    module: Callable  # Makes the twin.
    forward: Callable  # (twin, tokens) to tokens
    blocks: Callable  # The twin's weights to its native blocks.


def pvt_block(part, side, width, heads=1, reduction=1, linear=False, ratio=4, folded=False):
    keys = 1 if folded else 1000

    def module():
        norm = functools.partial(nn.LayerNorm, eps=1e-6)
        return pvt_v2.Block(width, heads, ratio, reduction, linear, qkv_bias=True, norm_layer=norm)

    def attention(block, x):
        return x + block.attn(block.norm1(x), (side, side))

    def feed_forward(block, x):
        return x + block.mlp(block.norm2(x), (side, side))

    if part == "attention":
        return Case(
            (side, side),
            width,
            module,
            attention,
            lambda w: [transformers.pvt_attention(w, heads, keys, linear)],
        )
    return Case(
        (side, side),
        width,
        module,
        feed_forward,
        lambda w: [transformers.pvt_feed_forward(w, linear)],
    )


def vit_block(part, side, width, heads=1, **options):
    def module():
        return vision_transformer.Block(width, heads, **options)

    def attention(block, x):
        return x + block.ls1(block.attn(block.norm1(x)))

    def feed_forward(block, x):
        return x + block.ls2(block.mlp(block.norm2(x)))

    if part == "attention":
        return Case(
            (side, side),
            width,
            module,
            attention,
            lambda w: [transformers.vit_attention(w, heads, 1e-5)],
        )
    return Case(
        (side, side),
        width,
        module,
        feed_forward,
        lambda w: [transformers.vit_feed_forward(w, 1e-5)],
    )


def encoder_layer(side, width, heads, ffn):
    return Case(
        (side, side),
        width,
        lambda: nn.TransformerEncoderLayer(width, heads, ffn, batch_first=True),
        lambda layer, x: layer(x),
        lambda weights: transformers.encoder_layer(weights, width, heads),
    )


def patch_embed(side, width, outputs, kernel, stride):
    def forward(embed, x):
        return embed(x.mT.unflatten(2, (side, side))).flatten(1, 2)

    return Case(
        (side, side),
        width,
        lambda: pvt_v2.OverlapPatchEmbed(kernel, stride, width, outputs),
        forward,
        lambda weights: [weights.patches("proj", stride), weights.norm("norm", 1e-5)],
    )


def on_maps(size, width, module, native):
    """For a twin that takes (batch, channels, height, width)."""

    def forward(twin, x):
        return twin(x.mT.unflatten(2, size)).flatten(2).mT

    return Case(size, width, module, forward, lambda weights: [native(weights)])


def convolution(size, width, outputs, kernel=3, stride=1):
    def module():
        layer = nn.Conv2d(width, outputs, kernel, stride, kernel // 2)
        return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())

    return on_maps(
        size, width, module, lambda w: convnets.convolution(w, w.filters("0", "1"), size, stride)
    )


def residual(kind, size, width, planes, stride=1, shortcut=None):
    def module():
        downsample = shortcut and shortcut(width, planes * kind.expansion, 1, stride)
        return kind(width, planes, stride, downsample)

    return on_maps(size, width, module, lambda w: convnets.residual(w, size, stride))


def max_pool(size, width, side):
    return on_maps(
        size, width, lambda: nn.MaxPool2d(side, 2, side - 2), lambda _: blocks.MaxPool(side)
    )


def convnext_block(size, width, **options):
    module = functools.partial(ConvNeXtBlock, width, **options)
    return on_maps(size, width, module, lambda w: convnets.convnext_block(w, 1e-6))


CASES = {
    "winograd": convolution((16, 16), 64, 64),
    "winograd-odd": convolution((19, 6), 21, 67),
    "winograd-of-many-blocks": convolution((37, 43), 9, 17),
    "winograd-in-slices": convolution((7, 9), 531, 40),
    "taps-of-a-small-map": convolution((5, 3), 40, 33),
    "taps-of-one-token": convolution((1, 1), 33, 16),
    "taps-with-a-stride": convolution((28, 21), 37, 130, stride=2),
    "taps-in-slices": convolution((4, 7), 531, 24, stride=2),
    "pointwise": convolution((5, 9), 70, 37, kernel=1),
    "pointwise-with-a-stride": convolution((7, 10), 24, 70, kernel=1, stride=2),
    "basic-block": residual(BasicBlock, (14, 11), 48, 48),
    "basic-block-of-a-small-map": residual(BasicBlock, (2, 5), 19, 19),
    "basic-block-with-a-stride": residual(BasicBlock, (15, 12), 24, 40, 2, downsample_conv),
    "bottleneck": residual(Bottleneck, (9, 8), 68, 17),
    "bottleneck-that-widens": residual(Bottleneck, (6, 7), 20, 16, 1, downsample_avg),
    "bottleneck-that-averages": residual(Bottleneck, (9, 7), 40, 19, 2, downsample_avg),
    "max-pool-of-2": max_pool((7, 10), 21, 2),
    "max-pool-of-3": max_pool((10, 7), 37, 3),
    "max-pool-of-one-token": max_pool((1, 1), 16, 3),
    "convnext": convnext_block((9, 16), 40),
    "convnext-narrow": convnext_block((8, 3), 37, conv_mlp=True),
    "patches": patch_embed(19, 21, 67, 7, 4),
    "patches-of-many-inputs": patch_embed(8, 130, 40, 3, 2),
    "reduced-attention": pvt_block("attention", 14, 128, heads=2, reduction=2),
    "folded-attention": pvt_block("attention", 14, 64, reduction=2, folded=True),
    "folded-attention-odd": pvt_block("attention", 17, 57, heads=3, reduction=2, folded=True),
    "reduced-attention-odd": pvt_block("attention", 19, 57, heads=3, reduction=4),
    "reduced-attention-many-keys": pvt_block("attention", 23, 40, heads=2, reduction=2),
    "pooled-attention": pvt_block("attention", 11, 42, heads=2, linear=True),
    "pooled-attention-of-few-tokens": pvt_block("attention", 3, 32, linear=True),
    "unreduced-attention": pvt_block("attention", 7, 80, heads=5),
    "depthwise": pvt_block("mlp", 28, 64, ratio=8),
    "depthwise-odd": pvt_block("mlp", 13, 37, ratio=15),
    "depthwise-narrow": pvt_block("mlp", 3, 70),
    "depthwise-of-one-token": pvt_block("mlp", 1, 33),
    "depthwise-after-relu": pvt_block("mlp", 6, 32, linear=True),
    "attention": vit_block("attention", 16, 128, heads=2, qkv_bias=True, init_values=1),
    "attention-odd": vit_block("attention", 9, 63, heads=3),
    "attention-of-one-token": vit_block("attention", 1, 32),
    "mlp": vit_block("mlp", 15, 96, init_values=1),
    "mlp-odd": vit_block("mlp", 5, 531, mlp_ratio=1.1),
    "encoder-layer": encoder_layer(7, 128, 8, 600),
    "encoder-layer-odd": encoder_layer(2, 21, 3, 19),
}
