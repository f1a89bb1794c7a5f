"""The ranges of an int8 encoder for TensorRT. It needs no GPU: OpenVINO runs the same graph."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
import safetensors.numpy
from onnx import TensorProto, helper, numpy_helper

from ..engine.encoders.memory_node import onnx_to_memory
from ..engine.encoders.openvino import cpu_core
from ..engine.encoders.qdq import PEAKS, SHORTCUT, layers_of, residuals_of, to_int8
from ..engine.prediction import Floats
from ..images import Pixels
from ..model.folder import ENCODER
from ..model.rules import Positions
from .checking import Check
from .sample import Sample

Peaks = dict[str, Floats]

_SHARES = (1, 0.75, 0.5, 0.25)  # Of the layers, that are tried in int8 in turn.
_CLIPS = (1, 0.7, 0.5, 0.35, 0.25)  # Of the peaks. Cutting off the rare values gives finer steps.
_MOST_TO_RANK, _MOST_FOR_ROUNDING = 16, 64


def tensorrt_int8(sample: Sample, check: Check) -> tuple[bytes, float]:
    """The contents of `INT8_TENSORRT`, and the share of the checked images that it changes."""
    exact, source, aims = sample.exact, sample.source, check.aims
    graph = onnx_to_memory(source.read(ENCODER), source)
    few = sample.for_ranges[:_MOST_TO_RANK]

    def memory_of(chosen: Peaks) -> Floats:
        encode = _compile(to_int8(graph, chosen), few[0], exact.threads)
        return np.concatenate([encode(image)[0] for image in few])

    def harm(chosen: Peaks) -> float:
        return float(np.linalg.norm(memory_of(chosen) - unrounded))

    def with_shortcuts(names: Sequence[str]) -> Peaks:
        return {name: peaks[name] for name in peaks if name.removesuffix(SHORTCUT) in names}

    def verdicts(encode: Callable[[Pixels], Any], images: Sequence[Pixels]) -> Positions:
        found = []
        for image in sample.meter.track(images, "Checking a choice of layers for GPUs"):
            memory = encode(image)[0]
            prediction = replace(exact.engine.head.decode(memory, False), pooled=memory.mean(1))
            found.append(exact.row_maker.verdicts(prediction))
        return np.concatenate(found)

    sample.meter.begin("Measuring each layer for GPUs")
    unrounded, largest = memory_of({}), find_peaks(graph, sample.for_ranges, exact.threads)
    peaks = min(({k: clip * v for k, v in largest.items()} for clip in _CLIPS), key=harm)
    layers = [name for name in peaks if not name.endswith(SHORTCUT)]
    harm_of = functools.cache(lambda name: harm(with_shortcuts([name])))
    for count in dict.fromkeys(round(share * len(layers)) for share in _SHARES):
        if not count or not aims:
            break
        names = sorted(layers, key=harm_of)[:count] if count < len(layers) else layers
        chosen = with_shortcuts(names)
        encode = _compile(to_int8(graph, chosen), few[0], exact.threads)
        changed = np.mean(verdicts(encode, sample.for_choice)[:, 0] != sample.wanted)
        sample.meter.say(
            f"For GPUs, {count} of {len(layers)} int8 layers change {changed:.1%} of grades"
        )
        if changed > aims[0]:
            continue
        changes, aims = verdicts(encode, check.pixels) != check.wanted, aims[1:]
        if check.tolerates(changes):
            sample.meter.warn(*check.shortfall(changes, "int8 for TensorRT"))
            memory = np.concatenate([encode(image)[0] for image in source.probe["pixels"]])
            tensors = {PEAKS + name: values for name, values in chosen.items()}
            others = check.pixels[:_MOST_FOR_ROUNDING]
            pooled = np.concatenate([encode(image)[0].mean(1) for image in others])
            rounding = pooled - exact.embed(others, preprocessed=True)
            stored = safetensors.numpy.save(tensors | {"memory": memory, "rounding": rounding})
            return stored, float(changes.mean(0).max())
    raise check.failure("int8 for TensorRT (--gpu)")


def find_peaks(graph: bytes, images: Sequence[Pixels], threads: int) -> Peaks:
    """The largest size of each input of each layer, and of each shortcut."""
    model = onnx.load_from_string(graph)
    layers, residuals = layers_of(model.graph), residuals_of(model.graph)
    if not layers:
        return {}
    del model.graph.output[:]
    for name, layer in layers.items():
        is_map = layer.node.op_type == "Conv"
        _watch(model.graph, name, layer.node.input[0], layer.inputs, is_map)
    for name, (node, place) in residuals.items():
        _watch(model.graph, name, node.input[place], 1, False)
    measure = _compile(model.SerializeToString(), images[0], threads)
    seen = zip(*map(measure, images), strict=True)
    names = [*layers, *residuals]
    return {name: np.concatenate(each).max(0) for name, each in zip(names, seen, strict=True)}


def _watch(graph: onnx.GraphProto, name: str, given: str, channels: int, is_map: bool) -> None:
    """Adds an output with the largest size of each channel of `given`. A map has those second."""

    def add(kind: str, *inputs: str, **attributes: Any) -> str:
        graph.node.append(helper.make_node(kind, inputs, [f"{name}.{kind}"], **attributes))
        return f"{name}.{kind}"

    def constant(label: str, *values: int) -> str:
        graph.initializer.append(numpy_helper.from_array(np.array(values), f"{name}.{label}"))
        return f"{name}.{label}"

    if is_map:
        given = add("Transpose", given, perm=[0, 2, 3, 1])
    rows, down = add("Reshape", given, constant("rows", -1, channels)), constant("down", 0)
    largest = add("ReduceMax", add("Abs", rows), down)
    graph.output.append(helper.make_tensor_value_info(largest, TensorProto.FLOAT, None))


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
