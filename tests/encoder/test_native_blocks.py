"""Each fused block against its PyTorch twin in float64."""

import functools

import numpy as np
import pytest
import torch
from msgspec.structs import replace
from support.block_cases import CASES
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
from torch import nn

from ordfast import _native
from ordfast.engine.encoders.native import blocks

each_isa = pytest.mark.parametrize("isa", _native.instruction_sets())
each_precision = pytest.mark.parametrize("precision", TOLERANCES)
each_case = pytest.mark.parametrize("name", CASES)


@functools.cache
def twins(name):
    """A layer that makes tokens of pixels, the twin, some pixels, and the twin's output."""
    case = CASES[name]
    stem = enlivened(nn.ModuleDict({"proj": nn.Conv2d(3, case.width, 3, 3)})).double()
    twin, pixels = enlivened(case.module()).double(), noise(5, [3 * side for side in case.size])
    with torch.no_grad():
        return stem, twin, pixels, case.forward(twin, stem.proj(normalised(pixels)).flatten(2).mT)


def blocks_for(name, isa, precision):
    stem, twin, pixels, _ = twins(name)
    first = weights_of(stem, isa, "fp32")
    return [
        first.stem(first.filters("proj"), backbone_of(pixels.shape[1:3])),
        *CASES[name].blocks(weights_of(twin, isa, precision)),
    ]


def uses_winograd(name):
    block = blocks_for(name, "portable", "fp32")[1]
    layers = getattr(block, "body", [block])
    return any(isinstance(one, blocks.Convolution) and one.linear.places == 36 for one in layers)


def encoder_for(name, isa, precision):
    found = blocks_for(name, isa, precision)
    return native_encoder(found, twins(name)[2].shape[1:3], isa, precision)


@each_isa
@each_precision
@each_case
def test_a_block_agrees_with_its_twin(name, precision, isa):
    *_, pixels, want = twins(name)
    got = encoder_for(name, isa, precision).encode(pixels)
    # On white noise, Winograd's transforms magnify a product's rounding, most at a tile's corners.
    magnified = precision != "fp32" and uses_winograd(name)
    assert error_of(got, want) < TOLERANCES[precision] * (4 if magnified else 1)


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
@pytest.mark.parametrize("precision", ["fp32", "int16"])
@pytest.mark.parametrize(
    ("size", "outputs", "kernel", "stride", "pools"),
    [
        ((38, 45), 64, 7, 2, True),
        ((1, 2), 5, 7, 2, True),
        ((13, 150), 67, 3, 1, False),
        ((31, 17), 19, 7, 4, False),
        ((29, 43), 40, 14, None, False),
        ((3, 2), 16, 1, None, False),
    ],
)
def test_a_stem_agrees_with_its_twin(size, outputs, kernel, stride, pools, precision, isa):
    layer = nn.Conv2d(3, outputs, kernel, stride or kernel, kernel // 2 if stride else 0)
    pool = nn.MaxPool2d(3, 2, 1) if pools else nn.Identity()
    twin = enlivened(nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(), pool)).double()
    weights, pixels = weights_of(twin, isa, precision), noise(2, size)
    stem = weights.stem(weights.filters("0", "1"), backbone_of(size), stride, True, pools)
    encoder = native_encoder([stem], size, isa, precision)
    got = encoder.encode(pixels)
    with torch.no_grad():
        assert error_of(got, twin(normalised(pixels)).flatten(2).mT) < TOLERANCES[precision]
    np.testing.assert_array_equal(encoder.encode(pixels, threads=3), got)


def test_winograd_is_chosen_by_a_layers_shape():
    def places(name):
        return blocks_for(name, "portable", "fp32")[1].linear.places

    kinds = {"winograd": 36, "taps": 9, "pointwise": 1}
    chosen = {name: kinds[kind] for name in CASES if (kind := name.split("-")[0]) in kinds}
    assert {name: places(name) for name in chosen} == chosen


@pytest.mark.parametrize(
    ("name", "field", "value", "message"),
    [
        ("attention", "heads", 3, "128 channels can't be split into 3 heads"),
        ("attention", "heads", 0, "into 0 heads"),
        ("attention", "norm", blocks.LayerNorm(*np.ones((2, 5), np.float32), 1e-5), "width"),
        ("depthwise", "dwconv", np.ones((10, 3), np.float32), "3 x 3, with the width of fc1"),
        ("patches", "kernel", 5, r"must be of shape \(67, 525\)"),
        ("patches", "stride", 0, "kernel and stride are 1 to 64"),
        ("winograd", "stride", 2, "with a stride of 1, 36"),
        ("pointwise", "stride", -1, "kernel and stride are 1 to 64"),
        ("max-pool-of-one-token", "side", 2, "the image is too small"),
        ("max-pool-of-3", "side", 4, "side is 2 or 3"),
        ("basic-block", "body", [], "at least two layers"),
        ("basic-block", "averages", True, "needs a layer"),
        ("basic-block-with-a-stride", "shortcut", None, "must give the shape that its body gives"),
        ("bottleneck-that-averages", "averages", False, "must give the shape that its body gives"),
        ("convnext", "mixer", np.ones((10, 40), np.float32), "a mixer must be 7 x 7"),
        ("pooled-attention", "pool", 5000, "sides of 1 to 4096"),
    ],
)
def test_an_impossible_shape_is_refused_before_any_kernel_runs(name, field, value, message):
    found = blocks_for(name, "portable", "fp32")
    setattr(found[1], field, value)
    with pytest.raises(ValueError, match=message):
        native_encoder(found, twins(name)[2].shape[1:3], "portable", "fp32")


def test_blocks_that_dont_follow_one_another_are_refused():
    stem, layer = blocks_for("winograd-odd", "portable", "fp32")
    for found, message in [
        ([layer], "one stem, as its first block"),
        ([stem, stem], "one stem, as its first block"),
        ([stem, layer, layer], r"a convolution must be of shape \(67, 67\), not \(67, 21\)"),
        ([stem, blocks.Projection(layer.linear)], "packed for another kind of layer"),
        ([replace(stem, kernel=4)], "must be those of its kernel"),
        ([replace(stem, mean=[0, 0, np.nan])], "mean must be from 0 to 255"),
    ]:
        with pytest.raises(ValueError, match=message):
            native_encoder(found, (30, 30), "portable", "fp32")


def test_wrong_pixels_are_refused():
    encoder, pixels = encoder_for("attention-odd", "portable", "fp32"), noise(2, (27, 27))
    assert encoder.encode(pixels[:0]).shape == (0, 81, 63)
    for wrong in (pixels[0], noise(2, (27, 28)), pixels[:, ::-1], pixels.astype(np.float32)):
        with pytest.raises(ValueError, match="the pixels must be"):
            encoder.encode(wrong)
