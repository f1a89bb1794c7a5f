"""Whole encoders against PyTorch, and what the native encoder assumes from a backbone's name."""

import functools

import pytest
import timm
import torch
from support.encoders import (
    TOLERANCES,
    backbone_of,
    enlivened,
    error_of,
    native_encoder,
    noise,
    normalised,
    weights_of,
)
from timm.layers import Attention, Mlp
from timm.models.resnet import BasicBlock, Bottleneck
from timm.models.vision_transformer import Block, VisionTransformer
from torch import nn

from ordfast import _native
from ordfast.engine.encoders.native import convnets, networks, transformers
from ordfast.model.spec import DecoderSpec, Preprocessing
from ordfast.nn import OrdinalModel

SMALL = DecoderSpec(1, 24, 3, 40)
CASES = {
    "default": ("resnet18", 99, {"stage": 3}),
    "resnet-ended-at-its-stem": ("resnet18", 21, {"stage": 0}),
    "deep-stem": ("test_resnet", 70, {"encoder_layers": 1}),
    "deep-stem-alone": ("test_resnet", 19, {"stage": 0, "head": "softmax"}),
    "bottlenecks": ("resnet26", 45, {"stage": 2}),
    "vgg": ("vgg11_bn", 37, {}),
    "vgg-with-no-norms-ended-early": ("vgg16", 27, {"stage": 2}),
    "convnext": ("convnext_atto", 67, {}),
    "convnext-with-overlapping-stem": ("convnext_atto_ols", 35, {"stage": 1}),
    "convnext-with-a-last-norm": ("convnext_tiny_hnf", 32, {"head": "sord"}),
    "pvt": ("pvt_v2_b0", 67, {"encoder_layers": 2}),
    "pvt-ended-early": ("pvt_v2_b0", 48, {"stage": 1}),
    "pvt-with-pooled-keys": ("pvt_v2_b2_li", 40, {"stage": 1}),
    "pvt-alone": ("pvt_v2_b0", 32, {"head": "softmax"}),
    "vit": ("test_vit", 48, {"encoder_layers": 1}),
    "vit-with-registers": ("test_vit2", 48, {}),
    "vit-pooled-by-attention": ("test_vit3", 32, {"head": "corn"}),
    "dinov2-ended-early": ("vit_small_patch14_reg4_dinov2", 42, {"stage": 1}),
    "deit-distilled": ("deit_tiny_distilled_patch16_224", 32, {}),
}


@functools.cache
def reference(name):
    backbone, size, options = CASES[name]
    model = OrdinalModel(
        "abc", backbone, preprocessing=Preprocessing(size), decoder=SMALL, **options
    )
    encoder, pixels = enlivened(model.encoder).double(), noise(3, (size, size))
    with torch.no_grad():
        return model, pixels, encoder(torch.from_numpy(pixels))


@pytest.mark.parametrize("precision", ["fp32", "int16", "bf16"])
@pytest.mark.parametrize("name", CASES)
def test_an_encoder_agrees_with_pytorch(name, precision):
    model, pixels, want = reference(name)
    isa, twin = _native.instruction_sets()[0], model.encoder
    assert networks.why_unsupported(model.spec) is None
    blocks = networks.encoder_blocks(weights_of(twin, isa, precision), model.spec)
    encoder = native_encoder(blocks, pixels.shape[1:3], isa, precision)
    assert error_of(encoder.encode(pixels, threads=2), want) < 3 * TOLERANCES[precision]


@pytest.mark.parametrize("size", [(33, 95), (70, 32)])
@pytest.mark.parametrize("name", ["test_resnet", "resnet10t", "convnext_atto", "pvt_v2_b0"])
def test_a_backbone_takes_an_oblong_image(name, size):
    isa, pixels = _native.instruction_sets()[0], noise(2, size)
    twin = enlivened(timm.create_model(name, num_classes=0)).double()
    blocks = networks.backbone_blocks(weights_of(twin, isa, "fp32"), backbone_of(size, name))
    with torch.no_grad():
        want = twin.forward_features(normalised(pixels)).flatten(2).mT
    got = native_encoder(blocks, size, isa, "fp32").encode(pixels)
    assert error_of(got, want) < 3 * TOLERANCES["fp32"]


def shallow(pattern, **fewer_blocks):
    for name in filter(pattern.fullmatch, timm.list_models()):
        with torch.device("meta"):
            model = timm.create_model(name, **fewer_blocks)
        yield name, model


def test_every_resnet_that_is_taken_has_plain_layers():
    """Weights don't tell the strides, the pools, the epsilon or the activation."""
    plain = (BasicBlock, Bottleneck, nn.Sequential, nn.Identity, nn.ReLU, nn.Conv2d, nn.BatchNorm2d)
    models = dict(shallow(convnets.RESNET, layers=(1, 1, 1, 1)))
    assert {"resnet18", "resnet50d", "wide_resnet50_2"} <= models.keys()
    for name, model in models.items():
        assert repr(model.maxpool) == repr(nn.MaxPool2d(3, 2, 1)), name
        stages = [getattr(model, f"layer{number}")[0] for number in range(1, 5)]
        first = [block.conv2 if type(block) is Bottleneck else block.conv1 for block in stages]
        assert [layer.stride[0] for layer in first] == [1, 2, 2, 2], name
        for part in nn.Sequential(model.conv1, model.bn1, model.act1, *stages).modules():
            assert type(part) in (*plain, nn.AvgPool2d), name
            assert getattr(part, "eps", 1e-5) == 1e-5, name
            if type(part) is nn.Conv2d:
                assert (part.groups, part.dilation) == (1, (1, 1)), name


def test_every_convnext_that_is_taken_has_the_layers_that_its_name_is_read_to_mean():
    models = dict(shallow(convnets.CONVNEXT, depths=(1, 1, 1, 1)))
    assert {"convnext_tiny", "convnext_xxlarge"} <= models.keys()
    for name, model in models.items():
        assert all(isinstance(part, nn.Conv2d | nn.LayerNorm) for part in model.stem), name
        assert type(model.stages[0].blocks[0].mlp.act).__name__ == "GELU", name
        norms = [part for part in model.modules() if isinstance(part, nn.LayerNorm)]
        assert {norm.eps for norm in norms} == {convnets.convnext_epsilon(name)}, name


def test_every_vit_that_is_taken_has_the_layers_that_its_name_is_read_to_mean():
    """Weights don't tell the heads, the epsilon or the activation."""
    models = dict(shallow(transformers.VIT, depth=1))
    assert {"vit_small_patch14_dinov2", "vit_base_patch16_224"} <= models.keys()
    for name, model in models.items():
        assert isinstance(model, VisionTransformer), name
        block = model.blocks[0]
        kinds = [type(part) for part in (block, block.attn, block.mlp)]
        assert kinds == [Block, Attention, Mlp], name
        assert type(block.mlp.act).__name__ == "GELU", name
        assert getattr(block.mlp.act, "approximate", "none") == "none", name
        assert isinstance(block.norm1, nn.LayerNorm), name
        assert block.norm1.eps == transformers.vit_epsilon(name), name
        assert block.attn.num_heads == transformers.vit_heads(name, model.embed_dim), name
