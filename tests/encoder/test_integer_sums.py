"""The worst inputs for sums in integers. An overflow would be wrong by the sum's whole size."""

import itertools

import numpy as np
import pytest
import torch
from support.encoders import native_encoder

from ordfast import _native
from ordfast.engine.encoders.native import blocks
from ordfast.engine.encoders.native.weights import Affine, Backbone, Weights, pack

pytestmark = pytest.mark.parametrize("isa", _native.instruction_sets())

ROWS = {
    "equal": [1] * 512,
    "alternating": [1, -1] * 256,
    "pairs": [1, 1, 0, 0] * 128,
    "two outliers": [1, 1] + [0] * 510,
    "one outlier": [-1] + [0] * 511,
}


def layer(weight, isa, precision, **options):
    weight = np.float32(weight)
    return pack(Affine("", weight, np.zeros(len(weight), "f"), **options), isa, precision)


def tokens_like(row, isa):
    """A stem that makes each token `row` times (its pixel's red - 128)."""
    weight = np.outer(row, [1, 0, 0])[:, None]
    return blocks.Stem(layer(weight, isa, "fp32", stem=True), 1, 1, 0, [128] * 3)


def encoded(found, pixels, isa, precision):
    pixels = np.ascontiguousarray(pixels, np.uint8)
    return native_encoder(found, pixels.shape[1:3], isa, precision).encode(pixels)


@pytest.mark.parametrize(("precision", "limit"), [("int8", 0.02), ("int16", 1e-3)])
@pytest.mark.parametrize("size", [1e-9, 1, 1e15])
@pytest.mark.parametrize("pattern", ROWS)
def test_a_token_that_is_parallel_to_a_row_of_weights(isa, pattern, size, precision, limit):
    """By Cauchy and Schwarz, no other token has a larger sum."""
    row = np.float32(ROWS[pattern])
    last = blocks.Projection(layer(np.stack([row, -row])[:, None], isa, precision))
    got = encoded([tokens_like(size * row, isa), last], np.full((1, 1, 1, 3), 129), isa, precision)
    np.testing.assert_allclose(got[0, 0] / size, [row @ row, -row @ row], rtol=limit)


@pytest.mark.parametrize(
    ("size", "finite"), [(0, True), (1e-22, True), (1e-40, True), (1e25, False)]
)
def test_a_token_whose_squares_leave_a_floats_range(isa, size, finite):
    last = blocks.Projection(layer(np.ones((1, 1, 512)), isa, "int16"))
    first = tokens_like(np.full(512, size), isa)
    got = encoded([first, last], np.full((1, 1, 1, 3), 129), isa, "int16").item()
    assert abs(got - 512 * size) < 1e-18 if finite else not np.isfinite(got)


@pytest.mark.parametrize("winograd", [False, True])
def test_a_convolution_whose_every_product_has_one_sign(isa, winograd):
    """All tokens and all taps are parallel, so each of Winograd's places has its largest sum."""
    signs = np.stack([np.ones((8, 8)), np.indices((8, 8)).sum(0) % 2 * 2 - 1])
    weight = np.stack([np.ones((9, 512)), np.outer([1, -1] * 4 + [1], np.ones(512))])
    last = blocks.Convolution(layer(weight, isa, "int16", winograd=winograd), 1, False)
    pixels = np.repeat(128 + 127 * signs[..., None], 3, -1)
    got = encoded([tokens_like(np.ones(512), isa), last], pixels, isa, "int16")
    taps = torch.from_numpy(weight.sum(2).reshape(2, 1, 3, 3))
    want = torch.conv2d(torch.from_numpy(127 * signs[:, None]), taps, padding=1).flatten(2).mT
    np.testing.assert_allclose(got, want, atol=1e-3 * want.max())


@pytest.mark.parametrize(("kernel", "mean"), list(itertools.product([1, 7, 64], [0, 0.485, 1])))
def test_a_stem_on_black_and_on_white(isa, kernel, mean):
    ones = {"proj.weight": np.ones((1, 3, kernel, kernel), "f")}
    weights = Weights(ones, lambda unpacked: pack(unpacked, isa, "int16"))
    backbone = Backbone("", (kernel, kernel), None, (mean,) * 3, (1,) * 3)
    pixels = np.stack([np.full((kernel, kernel, 3), level) for level in (0, 255)])
    got = encoded([weights.stem(weights.filters("proj"), backbone)], pixels, isa, "int16")
    np.testing.assert_allclose(got.ravel() / (3 * kernel**2), [-mean, 1 - mean], atol=2e-3)


def test_attention_that_is_spread_evenly_over_many_equal_tokens(isa):
    """Its shares are then parallel to each channel of the values, and its keys to its queries."""
    identity = np.eye(4)[:, None]
    qkv, proj = layer(np.vstack([identity] * 3), isa, "fp32"), layer(identity, isa, "fp32")
    found = [tokens_like(np.ones(4), isa), blocks.Attention(None, qkv, proj, 1)]
    got = encoded(found, np.full((1, 61, 67, 3), 129), isa, "int16")
    np.testing.assert_allclose(got, 2, rtol=2e-3)
