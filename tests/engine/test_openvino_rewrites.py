import numpy as np
import pytest
import torch
from support.models import write_preset
from support.pictures import picture

import ordfast
from ordfast.engine.encoders.openvino import import_openvino
from ordfast.engine.encoders.openvino_rewrites import rewrite
from ordfast.engine.processor import fastest_float

openvino = import_openvino()
ops = openvino.opset13


def rewritten(build, values, precision):
    """The graph's kinds of node with their ranks, and its output in the CPU's fastest type."""
    given = ops.parameter(values.shape, np.float32)
    model = openvino.Model(build(given), [given])
    rewrite(openvino, model, precision)
    hint = "bf16" if precision == fastest_float() == "bf16" else "f32"
    compiled = openvino.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": hint})
    kinds = {(op.get_type_name(), len(op.get_output_shape(0))) for op in model.get_ops()}
    return kinds, compiled(values)[0]


def test_gelu_after_a_linear_layer_is_within_its_bound_and_one_rounding():
    values = torch.cat([torch.linspace(-6, 6, 4032), torch.linspace(-100, 100, 64)])
    values = values.bfloat16().float().reshape(1, -1, 64)

    def layer(given):
        product = ops.matmul(given, np.eye(64, dtype=np.float32), False, False)
        return ops.gelu(product, "erf")

    kinds, got = rewritten(layer, values.numpy(), "bf16")
    assert ("Gelu", 3) not in kinds
    np.testing.assert_allclose(got, torch.nn.functional.gelu(values), rtol=2**-8, atol=2.3e-4)


def test_gelu_keeps_a_nan():
    _, got = rewritten(lambda x: ops.gelu(x, "erf"), np.float32([[np.nan, 1] * 32]), "bf16")
    assert np.isnan(got[0]).tolist() == [True, False] * 32


def test_gelu_is_exact_in_fp32():
    values = torch.linspace(-6, 6, 1000)
    _, got = rewritten(lambda x: ops.gelu(x, "erf"), values.numpy(), "fp32")
    np.testing.assert_allclose(got, torch.nn.functional.gelu(values), atol=2e-6)


@pytest.mark.parametrize(
    ("axes", "rank"), [([-1], 3), ([3], 3), ([1], 4), ([2, 3], 4), ([1, 2, 3], 4)]
)
def test_only_a_norm_over_the_last_axis_is_reshaped(axes, rank):
    values = np.random.default_rng(0).normal(1, 2, (2, 3, 5, 7)).astype(np.float32)
    kinds, got = rewritten(lambda x: ops.mvn(x, axes, True, 0.1, "inside_sqrt"), values, "fp32")
    assert {size for kind, size in kinds if kind == "MVN"} == {rank}
    over = {"axis": tuple(axes), "keepdims": True}
    want = (values - values.mean(**over)) / np.sqrt(values.var(**over) + 0.1)
    np.testing.assert_allclose(got, want, atol=1e-5)


@pytest.mark.parametrize("flip_weights", [False, True])
@pytest.mark.parametrize("shape", [(1, 6), (5, 6), (1, 5, 6), (4, 6, 6), (1, 3, 5, 6)])
def test_a_linear_layer_becomes_a_convolution_with_the_same_sums(shape, flip_weights):
    random = np.random.default_rng(0)
    values, weights = (random.integers(-9, 9, s).astype(np.float32) for s in (shape, (6, 7)))
    stored = weights.T.copy() if flip_weights else weights
    kinds, got = rewritten(lambda x: ops.matmul(x, stored, False, flip_weights), values, "fp32")
    assert {kind for kind, _ in kinds} & {"MatMul", "Convolution"} == {"Convolution"}
    np.testing.assert_array_equal(got, values @ weights, strict=True)


@pytest.mark.parametrize(("shape", "flip_rows"), [((2, 6, 6), False), ((6, 6), True)])
def test_other_products_are_left_alone(shape, flip_rows):
    values = np.arange(72, dtype=np.float32).reshape(2, 6, 6)
    other = np.random.default_rng(0).integers(-9, 9, shape).astype(np.float32)
    kinds, got = rewritten(lambda x: ops.matmul(x, other, flip_rows, False), values, "fp32")
    assert ("MatMul", 3) in kinds
    np.testing.assert_array_equal(got, (values.mT if flip_rows else values) @ other)


def test_an_exported_pvt_gets_every_rewrite_and_keeps_its_memory(tmp_path):
    settings = {"backbone": "pvt_v2_b0", "head": "ord2seq", "image_size": 64}
    folder = write_preset(tmp_path / "pvt", "default", **settings)
    model = openvino.Core().read_model(folder / "encoder.onnx")
    model.reshape([1, 64, 64, 3])
    rewrite(openvino, model, "bf16")
    kinds = {(op.get_type_name(), len(op.get_output_partial_shape(0))) for op in model.get_ops()}
    assert {pair for pair in kinds if pair[0] in ("MVN", "Gelu")} == {("MVN", 3)}
    assert ("MatMul", 3) not in kinds

    pixels = np.stack([picture(seed, (64, 64)) for seed in range(3)])
    with torch.no_grad():
        want = ordfast.nn.load(folder).encoder(torch.from_numpy(pixels)).numpy()
    with ordfast.load(folder, backend="openvino") as grader:
        assert grader.precision == fastest_float()
        got = grader.engine.encoder.encode(pixels)
    assert np.linalg.norm(got - want) < 0.02 * np.linalg.norm(want)
