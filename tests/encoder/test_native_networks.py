"""Whole encoders against PyTorch, and what the native encoder assumes from a backbone's name."""

import functools

import pytest
import timm
import torch
from support.encoders import TOLERANCES, enlivened, error_of, native_encoder, noise, weights_of
from timm.layers import Attention, Mlp
from timm.models.vision_transformer import Block, VisionTransformer
from torch import nn

from ordfast import _native
from ordfast.engine.encoders.native import networks
from ordfast.model.spec import DecoderSpec, Preprocessing
from ordfast.nn import OrdinalModel

SMALL = DecoderSpec(1, 24, 3, 40)
CASES = {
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
    encoder, pixels = enlivened(model.encoder).double(), noise(3, size)
    with torch.no_grad():
        return model, pixels, encoder(torch.from_numpy(pixels))


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("name", CASES)
def test_an_encoder_agrees_with_pytorch(name, precision):
    model, pixels, want = reference(name)
    isa, twin = _native.instruction_sets()[0], model.encoder
    assert networks.why_unsupported(model.spec) is None
    blocks = networks.encoder_blocks(weights_of(twin, isa, precision), model.spec)
    encoder = native_encoder(
        blocks, pixels.shape[1], isa, precision, twin.mean.tolist(), twin.std.tolist()
    )
    assert error_of(encoder.encode(pixels, threads=2), want) < 3 * TOLERANCES[precision]


def test_every_vit_that_is_taken_has_the_layers_that_its_name_is_read_to_mean():
    """Weights don't tell the heads, the epsilon or the activation."""
    names = [name for name in timm.list_models() if networks._VIT.fullmatch(name)]
    assert {"vit_small_patch14_dinov2", "vit_base_patch16_224"} <= set(names)
    for name in names:
        with torch.device("meta"):
            model = timm.create_model(name, depth=1)
        assert isinstance(model, VisionTransformer), name
        block = model.blocks[0]
        kinds = [type(part) for part in (block, block.attn, block.mlp)]
        assert kinds == [Block, Attention, Mlp], name
        assert type(block.mlp.act).__name__ == "GELU", name
        assert getattr(block.mlp.act, "approximate", "none") == "none", name
        assert isinstance(block.norm1, nn.LayerNorm), name
        assert block.norm1.eps == networks.vit_epsilon(name), name
        assert block.attn.num_heads == networks.vit_heads(name, model.embed_dim), name
