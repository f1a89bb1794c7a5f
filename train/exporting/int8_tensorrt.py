"""The ranges of an int8 encoder for TensorRT. It needs no GPU: OpenVINO runs the same graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
import safetensors.numpy
from onnx import TensorProto, helper, numpy_helper

from ordfast.engine.encoders.memory_node import onnx_to_memory
from ordfast.engine.encoders.openvino import cpu_core
from ordfast.engine.encoders.qdq import PEAKS, Layer, layers_of, to_int8
from ordfast.engine.prediction import Floats
from ordfast.errors import ModelError
from ordfast.images import Pixels
from ordfast.model.folder import ENCODER

from .int8_trial import Trial

_SHARES = (1, 0.75, 0.5, 0.25)  # Of the layers, that are tried in int8 in turn.


def tensorrt_int8(trial: Trial, max_changed: float) -> tuple[bytes, float]:
    """The contents of `INT8_TENSORRT`, and the share of the checked grades that it changes."""
    exact, source, check = trial.exact, trial.source, trial.check
    graph = onnx_to_memory(source.read(ENCODER), source)
    peaks = find_peaks(graph, trial.calibration, exact.threads)
    for count in dict.fromkeys(round(share * len(peaks)) for share in _SHARES):
        if not count:
            break
        chosen = dict(list(peaks.items())[:count])
        encode = _compile(to_int8(graph, chosen), check[0], exact.threads)
        grades = [trial.grades(exact.engine.head, encode(image)[0])[0] for image in check]
        changed = float(np.mean(np.array(grades) != np.array(trial.wanted)))
        trial.report(
            f"For GPUs, {count} of {len(peaks)} int8 layers change {changed:.1%} of grades"
        )
        if changed <= max_changed:
            memory = np.concatenate([encode(image)[0] for image in source.probe["pixels"]])
            tensors = {PEAKS + name: values for name, values in chosen.items()}
            return safetensors.numpy.save(tensors | {"memory": memory}), changed
    raise ModelError(
        f"int8 for TensorRT changes over {max_changed:.1%} of grades: raise --max-changed, or "
        "leave out --gpu"
    )


def find_peaks(graph: bytes, images: Sequence[Pixels], threads: int) -> dict[str, Floats]:
    """The largest size of each input of each layer. The layers that int8 suits best come first."""
    model = onnx.load_from_string(graph)
    layers = layers_of(model.graph)
    if not layers:
        return {}
    del model.graph.output[:]
    for name, layer in layers.items():
        _watch(model.graph, name, layer)
    measure = _compile(model.SerializeToString(), images[0], threads)
    # For each layer, (images, 2, inputs): the largest square of each input, and its mean square.
    seen = map(np.stack, zip(*map(measure, images), strict=True))
    peaks, coarseness = {}, {}
    for (name, layer), squares in zip(layers.items(), seen, strict=True):
        peaks[name] = np.sqrt(squares[:, 0].max(0))
        factors = layer.smoothing(peaks[name])
        typical = np.sqrt(np.mean(squares[:, 1] * factors**2))
        coarseness[name] = (peaks[name] * factors).max() / max(typical, 1e-12)
    return {name: peaks[name] for name in sorted(peaks, key=coarseness.__getitem__)}


def _watch(graph: onnx.GraphProto, name: str, layer: Layer) -> None:
    """Adds an output with the largest and the mean square of each of the layer's inputs."""

    def add(kind: str, *inputs: str, **attributes: Any) -> str:
        graph.node.append(helper.make_node(kind, inputs, [f"{name}.{kind}"], **attributes))
        return f"{name}.{kind}"

    def constant(label: str, *values: int) -> str:
        graph.initializer.append(numpy_helper.from_array(np.array(values), f"{name}.{label}"))
        return f"{name}.{label}"

    given = layer.node.input[0]
    if layer.node.op_type == "Conv":
        given = add("Transpose", given, perm=[0, 2, 3, 1])
    rows, down = add("Reshape", given, constant("rows", -1, layer.inputs)), constant("down", 0)
    squares = add("Mul", rows, rows)
    both = add("Concat", add("ReduceMax", squares, down), add("ReduceMean", squares, down), axis=0)
    graph.output.append(helper.make_tensor_value_info(both, TensorProto.FLOAT, None))


def _compile(graph: bytes, like: Pixels, threads: int) -> Callable[[Pixels], tuple[Any, ...]]:
    """One image to the graph's outputs. Rounded values are multiplied in fp32, since OpenVINO's own
    int8 products saturate on some CPUs."""
    core = cpu_core()
    model = core.read_model(graph)
    model.reshape([1, *like.shape])
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "LP_TRANSFORMS_MODE": False,
    }
    compiled = core.compile_model(model, "CPU", settings)
    return lambda image: compiled(image[None]).to_tuple()
