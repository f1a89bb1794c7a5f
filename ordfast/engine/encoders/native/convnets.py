"""timm's ResNets, VGG and ConvNeXt, as lists of blocks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from . import blocks
from .blocks import Block
from .weights import TIMM_EPSILON, TORCH_EPSILON, Affine, Backbone, Size, Weights

# Not those with groups, attention, blurring, or another norm or activation.
RESNET = re.compile(r"resnet\d+[cdst]?|wide_resnet\d+_2|test_resnet")
VGG = re.compile(r"vgg1[1369](_bn)?")
CONVNEXT = re.compile(
    r"convnext_((atto|femto|pico|nano)(_ols)?|tiny(_hnf)?|small|base|large(_mlp)?|x?xlarge)"
)
MOSTLY_WINOGRAD = re.compile(rf"resnet(10|18|34)[dt]?|{VGG.pattern}")

# On a smaller map, reading four times as many weights takes longer than Winograd's method saves.
_SMALLEST_FOR_WINOGRAD = 6
_VGG_POOLS = 5


def convolution(
    weights: Weights, layer: Affine, size: Size, stride: int = 1, relu: bool = True
) -> blocks.Convolution:
    """Of 1 x 1 or 3 x 3, on a map of that size."""
    taps = layer.weight.shape[1]
    if taps not in (1, 9):
        raise ValueError(f"{layer.name}.weight must have a kernel of 1 x 1 or 3 x 3")
    winograd = taps == 9 and stride == 1 and min(size) >= _SMALLEST_FOR_WINOGRAD
    return blocks.Convolution(weights.pack(replace(layer, winograd=winograd)), stride, relu)


def resnet(weights: Weights, backbone: Backbone) -> Iterator[Block]:
    size, pools = _halved(backbone.size), backbone.stage != 0
    if "conv1.weight" in weights:
        yield weights.stem(weights.filters("conv1", "bn1"), backbone, 2, relu=True, pools=pools)
    else:  # The deep stem.
        yield weights.stem(weights.filters("conv1.0", "conv1.1"), backbone, 2, relu=True)
        yield convolution(weights, weights.filters("conv1.3", "conv1.4"), size)
        yield convolution(weights, weights.filters("conv1.6", "bn1"), size)
        if pools:
            yield blocks.MaxPool(3)
    size = _halved(size)
    for stage in range(1, 5):
        for index, block in enumerate(weights.numbered(f"layer{stage}", "conv1.weight")):
            stride = 2 if stage > 1 and index == 0 else 1
            yield residual(block, size, stride)
            size = _halved(size) if stride == 2 else size


def residual(block: Weights, size: Size, stride: int) -> Block:
    """A BasicBlock has its stride in its first layer, and a Bottleneck in its second."""
    body = []
    for number, step in enumerate([1, stride, 1] if "conv3.weight" in block else [stride, 1], 1):
        body.append(convolution(block, block.filters(f"conv{number}", f"bn{number}"), size, step))
        size = _halved(size) if step == 2 else size
    if "downsample.0.weight" in block:
        layer = block.filters("downsample.0", "downsample.1")
        return blocks.Residual(body, convolution(block, layer, size, stride, relu=False))
    if "downsample.1.weight" in block:  # After a pool, which has no weights.
        layer = block.filters("downsample.1", "downsample.2")
        return blocks.Residual(body, convolution(block, layer, size, relu=False), stride == 2)
    return blocks.Residual(body)


def vgg(weights: Weights, backbone: Backbone) -> Iterator[Block]:
    """A pool shows as a gap in the modules' numbers. A stage ends before its pool."""
    features, normed = weights / "features", backbone.name.endswith("_bn")
    index, size = 0, backbone.size
    for stage in range(_VGG_POOLS):
        while f"{index}.weight" in features:
            layer = features.filters(str(index), str(index + 1) if normed else None)
            if index == 0:
                yield features.stem(layer, backbone, 1, relu=True)
            else:
                yield convolution(features, layer, size)
            index += 3 if normed else 2
        if stage == backbone.stage:
            return
        yield blocks.MaxPool(2)
        index, size = index + 1, (size[0] // 2, size[1] // 2)


def convnext(weights: Weights, backbone: Backbone) -> Iterator[Block]:
    epsilon = convnext_epsilon(backbone.name)
    if "stem.2.weight" in weights:  # Two convolutions whose patches overlap.
        yield weights.stem(weights.filters("stem.0"), backbone, 2)
        yield convolution(weights, weights.filters("stem.1"), _halved(backbone.size), 2, relu=False)
        yield weights.norm("stem.2", epsilon)
    else:
        yield weights.stem(weights.filters("stem.0"), backbone)
        yield weights.norm("stem.1", epsilon)
    for index, stage in enumerate(weights.numbered("stages", "blocks.0.conv_dw.weight")):
        if index:
            yield stage.norm("downsample.0", epsilon)
            yield stage.patches("downsample.1")
        for block in stage.numbered("blocks", "conv_dw.weight"):
            yield convnext_block(block, epsilon)
    if "norm_pre.weight" in weights and backbone.stage is None:
        yield weights.norm("norm_pre", epsilon)


def convnext_epsilon(name: str) -> float:
    return TORCH_EPSILON if name == "convnext_xxlarge" else TIMM_EPSILON


def convnext_block(block: Weights, epsilon: float) -> Block:
    norm = block.norm("norm", epsilon)
    width = len(norm.weight)
    second = block.affine("mlp.fc2", width).scaled(block.tensor("gamma", width))
    fc1, fc2 = block.two_layers(block.affine("mlp.fc1"), second)
    mixer = block.depthwise("conv_dw", width, 7)
    return blocks.FeedForward(norm, fc1, fc2, gelu=True, mixer=mixer)


def _halved(size: Size) -> Size:
    return (size[0] + 1) // 2, (size[1] + 1) // 2
