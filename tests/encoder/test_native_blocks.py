"""Each fused block against its PyTorch twin in float64, on awkward sizes."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from support.encoders import TOLERANCES, enlivened, error_of, native_encoder, noise, weights_of
from timm.models import pvt_v2, vision_transformer
from torch import nn

from ordfast import _native
from ordfast.engine.encoders.native import blocks, networks

each_isa = pytest.mark.parametrize("isa", _native.instruction_sets())
each_precision = pytest.mark.parametrize("precision", TOLERANCES)


@dataclass(frozen=True)
class Case:
    side: int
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
            side,
            width,
            module,
            attention,
            lambda w: [networks.pvt_attention(w, heads, keys, linear)],
        )
    return Case(side, width, module, feed_forward, lambda w: [networks.pvt_feed_forward(w, linear)])


def vit_block(part, side, width, heads=1, **options):
    def module():
        return vision_transformer.Block(width, heads, **options)

    def attention(block, x):
        return x + block.ls1(block.attn(block.norm1(x)))

    def feed_forward(block, x):
        return x + block.ls2(block.mlp(block.norm2(x)))

    if part == "attention":
        return Case(
            side, width, module, attention, lambda w: [networks.vit_attention(w, heads, 1e-5)]
        )
    return Case(side, width, module, feed_forward, lambda w: [networks.vit_feed_forward(w, 1e-5)])


def encoder_layer(side, width, heads, ffn):
    return Case(
        side,
        width,
        lambda: nn.TransformerEncoderLayer(width, heads, ffn, batch_first=True),
        lambda layer, x: layer(x),
        lambda weights: networks.encoder_layer(weights, width, heads),
    )


def patch_embed(side, width, outputs, kernel, stride):
    def forward(embed, x):
        return embed(x.mT.unflatten(2, (side, side))).flatten(1, 2)

    return Case(
        side,
        width,
        lambda: pvt_v2.OverlapPatchEmbed(kernel, stride, width, outputs),
        forward,
        lambda weights: [weights.convolution("proj", stride), weights.norm("norm", 1e-5)],
    )


CASES = {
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
each_case = pytest.mark.parametrize("name", CASES)


@functools.cache
def twins(name):
    """A layer that makes tokens of pixels, the twin, some pixels, and the twin's output."""
    case = CASES[name]
    stem = enlivened(nn.ModuleDict({"proj": nn.Conv2d(3, case.width, 3, 3)})).double()
    twin, pixels = enlivened(case.module()).double(), noise(5, 3 * case.side)
    with torch.no_grad():
        images = (torch.from_numpy(pixels).double().permute(0, 3, 1, 2) - 128) / 64
        return stem, twin, pixels, case.forward(twin, stem.proj(images).flatten(2).mT)


def encoder_for(name, isa, precision, change=lambda found: found):
    stem, twin, pixels, _ = twins(name)
    found = [weights_of(stem, isa, "fp32").convolution("proj")]
    found += change(list(CASES[name].blocks(weights_of(twin, isa, precision))))
    return native_encoder(found, pixels.shape[1], isa, precision)


@each_isa
@each_precision
@each_case
def test_a_block_agrees_with_its_twin(name, precision, isa):
    *_, pixels, want = twins(name)
    got = encoder_for(name, isa, precision).encode(pixels)
    assert error_of(got, want) < TOLERANCES[precision]


@each_precision
@each_case
def test_an_image_gets_the_same_bits_in_any_batch_and_team(name, precision):
    encoder, pixels = encoder_for(name, _native.instruction_sets()[0], precision), twins(name)[2]
    together = encoder.encode(pixels)
    for threads in (1, 2, 7):
        apart = [encoder.encode(image[None], threads=threads)[0] for image in pixels]
        np.testing.assert_array_equal(apart, together)
    np.testing.assert_array_equal(encoder.encode(pixels[::-1].copy(), threads=3), together[::-1])


@each_isa
@pytest.mark.parametrize("pattern", ["equal", "alternating", "pairs", "one outlier"])
def test_int8_sums_never_overflow(isa, pattern):
    """Without VNNI they are kept in 16 bits. The worst is a token parallel to a row of weights."""
    row = np.float32(
        {
            "equal": [1] * 512,
            "alternating": [1, -1] * 256,
            "pairs": [1, 1, 0, 0] * 128,
            "one outlier": [1, 1] + [0] * 510,
        }[pattern]
    )
    stem = _native.pack(np.outer(row, np.float32([1, 0, 0])), isa=isa, precision="fp32")
    layer = _native.pack(np.stack([row, -row]), isa=isa, precision="int8")
    found = [
        blocks.Projection(blocks.Linear(stem, 512, 3, "fp32", 0)),
        blocks.Projection(blocks.Linear(layer, 2, 512, "int8", 0)),
    ]
    got = native_encoder(found, 1, isa, "int8").encode(np.full((1, 1, 1, 3), 192, np.uint8))
    np.testing.assert_allclose(got[0, 0], [row @ row, -row @ row], rtol=0.02)


@pytest.mark.parametrize(
    ("name", "field", "value", "message"),
    [
        ("attention", "heads", 3, "128 channels can't be split into 3 heads"),
        ("attention", "heads", 0, "into 0 heads"),
        ("attention", "norm", blocks.LayerNorm(*np.ones((2, 5), np.float32), 1e-5), "width"),
        ("depthwise", "dwconv", np.ones((10, 3), np.float32), "3 x 3, with the width of fc1"),
        ("patches", "kernel", 5, r"must be of shape \(67, 525\)"),
        ("patches", "stride", 0, "kernel and stride are 1 to 64"),
        ("pooled-attention", "pool", 5000, "sides of 1 to 4096"),
    ],
)
def test_an_impossible_shape_is_refused_before_any_kernel_runs(name, field, value, message):
    def change(found):
        setattr(found[0], field, value)
        return found

    with pytest.raises(ValueError, match=message):
        encoder_for(name, "portable", "fp32", change)


def test_wrong_pixels_are_refused():
    encoder, pixels = encoder_for("attention-odd", "portable", "fp32"), noise(2, 27)
    assert encoder.encode(pixels[:0]).shape == (0, 81, 63)
    for wrong in (pixels[0], noise(2, 28), pixels[:, ::-1], pixels.astype(np.float32)):
        with pytest.raises(ValueError, match="the pixels must be"):
            encoder.encode(wrong)
