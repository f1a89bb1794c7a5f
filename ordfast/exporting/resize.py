"""images/resize.py as a graph: a matrix of weights for each axis, built from the image's size.

ONNX's own Resize can't place a padded or mirrored picture, and some runtimes ignore its
antialiasing in silence. A matrix product means the same everywhere.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ..model.spec import Preprocessing
from .graph import Value

_LONGEST_EXACT = 8192


def fitted(image: Value, settings: Preprocessing) -> Value:
    """From uint8 (N, any, any, 3) to the model's pixels."""
    sizes = image.op("Shape", start=1, end=3)
    source = sizes.to(np.float32).reshape(2, 1, 1)  # The first axis has the height and the width.
    canvas = np.array(settings.canvas, float).reshape(2, 1, 1)
    kept, turned = source, source.op("Gather", [1, 0])
    if settings.fit == "crop":
        kept = source.op("Min", turned * canvas / canvas[::-1])
    resized = (
        _padded(source, turned, canvas) if settings.fit == "pad" else image.graph.constant(canvas)
    )
    if not settings.enlarge:
        resized = resized.op("Min", kept.op("Round").op("Max", 1.0))
    weights, planes = (
        _weights(source, kept, resized, settings),
        image.transpose(0, 3, 1, 2).to(np.float32),
    )
    for axis in (1, 0):
        ends = sizes.op("Gather", [axis]).op("Concat", [settings.sides[axis]], axis=0)
        own = weights.op("Gather", axis).op("Slice", [0, 0], ends)
        planes = _rounded(planes @ own).transpose(0, 1, 3, 2)
    return planes.transpose(0, 2, 3, 1).to(np.uint8)


def _padded(source: Value, turned: Value, canvas: NDArray[np.floating]) -> Value:
    """Each side, if the other one filled its room."""
    half_up = ((source * canvas[::-1] + 0.25) / turned + 0.5).op("Floor")
    tall, wide = map(int, canvas.flat)
    lists = _rounded_down(tall, wide), _rounded_down(wide, tall)
    pairs = np.zeros((2, 2, 1, 1 + max(own.shape[1] for own in lists)))
    for axis, own in enumerate(lists):
        pairs[:, axis, 0, : own.shape[1]] = own
    gaps = (source - pairs[0]).op("Abs") + (turned - pairs[1]).op("Abs")
    return (half_up - (gaps < 0.5).count().with_axis(2)).op("Min", canvas).op("Max", 1.0)


def _rounded_down(room: int, others_room: int) -> NDArray[np.integer]:
    """(2, n) each side and other side at which the engine rounds down from exactly halfway.

    It works in float64, whose last bit decides that.
    """
    others, halves = np.ogrid[1 : _LONGEST_EXACT + 1, 1 : 2 * room : 2]
    places = np.nonzero(others * halves % (2 * others_room) == 0)
    others, halves = others[places[0], 0], halves[0, places[1]]
    owns = others * halves // (2 * others_room)
    down = np.round(owns * (others_room / others)) < halves / 2
    return np.stack([owns[down], others[down]])


def _weights(source: Value, kept: Value, resized: Value, settings: Preprocessing) -> Value:
    """(2, sources, sides): the middle `kept` pixels become `resized`, in the middle of the canvas.

    Both axes go together, since in bf16 OpenVINO keeps only the first product's inputs exact.
    """
    canvas = np.array(settings.canvas, float).reshape(2, 1, 1)
    gap = ((-resized + canvas) / 2.0).op("Floor")
    place = -gap + (np.arange(max(settings.sides)) + settings.margin + 0.5)  # Of a pixel's centre.
    period = resized * 2.0
    mirrored = (place - period * (place / period).op("Round")).op("Abs")
    step = kept / resized
    centres = (source - kept) / 2.0 + mirrored * step
    longest = source.op("ReduceMax", keepdims=0)
    sources = source.graph.op("Range", 0.0, longest, 1.0).with_axis(1) + 0.5
    heights = (-((sources - centres).op("Abs") / step.op("Max", 1.0)) + 1.0).op("Relu")
    heights = heights * (sources < source).to(np.float32)
    weights = heights / heights.sum(1, keep=True)
    if settings.fit != "pad":
        return weights
    return weights * (place > 0.0).op("And", place < resized).to(np.float32)


def _rounded(values: Value) -> Value:
    """Half goes up, as in the engine. The excess keeps a sum of floats from falling short of it."""
    return (values + 0.5001).op("Floor")
