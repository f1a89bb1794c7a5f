"""Changes to an encoder's graph, made at load time, after which OpenVINO runs it faster."""

from __future__ import annotations

from typing import Any

import numpy as np

# The normal distribution function, less a half, as x times a polynomial in x squared. It is a
# minimax fit that reaches a half at the limit, and is within 2.2e-4 of GELU.
_LIMIT = 4.0
_COEFFICIENTS = (
    2.3681309e-08,
    -1.65266083e-06,
    4.92378871e-05,
    -8.29206056e-04,
    8.86555694e-03,
    -6.48466786e-02,
    3.98172175e-01,
)


def rewrite(openvino: Any, model: Any, precision: str) -> None:
    """`model` has fixed shapes. In fp32 its arithmetic stays as it is."""
    ops = openvino.opset13
    for node in model.get_ops():
        if _is_channel_norm(node):
            node.output(0).replace(_norm_over_tokens(ops, node).output(0))
        elif _is_linear(node):
            node.output(0).replace(_linear_as_convolution(ops, node).output(0))
        elif precision != "fp32" and _is_gelu(node):
            node.output(0).replace(_polynomial_gelu(ops, node.input_value(0)).output(0))


def _is_channel_norm(node: Any) -> bool:
    """A layer norm over the last axis of (batch, H, W, channels)."""
    if _kind(node) != ("MVN", "opset6"):
        return False
    shape, axes = node.get_output_partial_shape(0), node.input_value(1)
    if shape.is_dynamic or len(shape) != 4 or str(axes.partial_shape) != "[1]":
        return False
    axis = axes.get_node()
    if axis.get_type_name() == "Range":  # As ONNX's LayerNormalization is read.
        axis = axis.input_value(0).get_node()
    return axis.get_type_name() == "Constant" and axis.get_data().item() in (-1, 3)


def _norm_over_tokens(ops: Any, norm: Any) -> Any:
    """OpenVINO has one kernel for that on three axes. On four, it takes five passes."""
    shape, settings = list(norm.get_output_shape(0)), norm.get_attributes()
    tokens = ops.reshape(norm.input_value(0), [shape[0], -1, shape[3]], False)
    normed = ops.mvn(
        tokens, [-1], settings["normalize_variance"], settings["eps"], settings["eps_mode"]
    )
    return ops.reshape(normed, shape, False)


def _is_linear(node: Any) -> bool:
    """Rows times one matrix."""
    return (
        _kind(node) == ("MatMul", "opset1")
        and not node.get_attributes()["transpose_a"]
        and all(given.partial_shape.is_static for given in node.input_values())
        and len(node.input_value(1).shape) == 2
    )


def _linear_as_convolution(ops: Any, linear: Any) -> Any:
    """The same sums, and the transposes compile away. In int8 on AVX2 it is twice as fast."""
    rows, weights = linear.input_values()
    if not linear.get_attributes()["transpose_b"]:
        weights = ops.transpose(weights, [1, 0]).output(0)
    outputs, inputs = weights.shape
    image = ops.transpose(ops.reshape(rows, [1, 1, -1, inputs], False), [0, 3, 1, 2])
    kernels = ops.reshape(weights, [outputs, inputs, 1, 1], False)
    product = ops.convolution(image, kernels, [1, 1], [0, 0], [0, 0], [1, 1])
    shape = list(linear.get_output_shape(0))
    return ops.reshape(ops.transpose(product, [0, 2, 3, 1]), shape, False)


def _is_gelu(node: Any) -> bool:
    return (
        _kind(node) == ("Gelu", "opset7")
        and node.get_attributes()["approximation_mode"] == "ERF"
        and node.get_element_type().get_type_name() == "f32"
    )


def _polynomial_gelu(ops: Any, values: Any) -> Any:
    """OpenVINO makes one fp32 loop of this, which costs less than its own GELU's table look-ups."""
    clamped = ops.clamp(values, -_LIMIT, _LIMIT)
    square = ops.multiply(clamped, clamped)
    total = ops.constant(np.float32(_COEFFICIENTS[0]))
    for coefficient in _COEFFICIENTS[1:]:
        total = ops.add(ops.multiply(square, total), np.float32(coefficient))
    return ops.multiply(values, ops.add(ops.multiply(total, clamped), np.float32(0.5)))


def _kind(node: Any) -> tuple[str, str]:
    return node.get_type_name(), node.get_type_info().version_id
