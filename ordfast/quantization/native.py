"""int8 for the native encoder: each layer's smoothing, and which layers stay as they are."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from .. import _native
from ..engine.encoders.native.blocks import Linear
from ..engine.encoders.native.encoder import assemble, read_blocks
from ..engine.encoders.native.scales import Scales, Smoothing, pack_int8
from ..engine.encoders.native.weights import Affine, Packer, pack
from ..engine.heads.base import Head
from ..engine.heads.cpu import CpuHead
from ..engine.prediction import Memory
from ..engine.probe import TOLERANCES
from ..engine.processor import instruction_set, unquantised
from ..images import Pixels
from ..model.folder import INT8_NATIVE_PROBE, INT8_SCALES, WEIGHTS
from .sample import Int8Encoder, Sample

_IMAGES_TO_RANK, _BATCH = 4, 8
_FEWEST_INPUTS = 64  # A narrower layer is faster in int16, since int8 pads its rows to this.


@dataclass(frozen=True)
class _Layer:
    smoothing: Smoothing
    work: float  # Multiply-adds.
    in_int8: Linear
    unquantised: Linear


def smoothing_for(weight: NDArray[np.float32], moments: NDArray[np.float64]) -> Smoothing:
    """Shares each input's range evenly between it and its weights, as SmoothQuant does.

    `moments` are the inputs' counts, sums and sums of squares. The floors keep an input that was
    idle in these images from being magnified without bound.
    """
    mean, square = moments[1:] / moments[0]
    sizes = np.sqrt([np.maximum(square - mean**2, 0), np.square(weight).mean((0, 1))])
    inputs, weights = np.maximum(sizes, 0.1 * sizes.mean(1, keepdims=True) + 1e-12)
    return Smoothing(mean.astype(np.float32), np.sqrt(inputs / weights).astype(np.float32))


class NativeInt8:
    """Called with a limit, it gives the fastest choice that keeps it and is new, or else None."""

    def __init__(self, sample: Sample) -> None:
        self._sample, self._source = sample, sample.source
        self._tensors = sample.source.tensors(WEIGHTS)
        self._isa, self._rest = instruction_set(), unquantised("int8")
        self._layers = self._measure()
        self._untried = self._tried_in_turn()
        self.has_layers = bool(self._layers)  # That are wide enough to gain.

    def __call__(self, max_changed: float) -> Int8Encoder | None:
        for changed, names, decoder, encoder in self._untried:
            if changed <= max_changed:
                return self._stored(names, decoder, encoder)
        return None

    def _tried_in_turn(self) -> Iterator[tuple[float, list[str], bool, _native.CpuEncoder]]:
        sample = self._sample
        for names in self._choices():
            encoder = self._encoder(names)
            memories = self._encode(encoder, sample.for_choice)
            for decoder, head in self._heads.items():
                grades = np.concatenate([sample.grades(head, memory) for memory in memories])
                changed = float(np.mean(grades != sample.wanted))
                layers = f"{len(names)} of {len(self._layers)} layers"
                if decoder:
                    layers += " and the decoder"
                sample.meter.say(f"With {layers} in int8, {changed:.1%} of grades change")
                yield changed, names, decoder, encoder

    def _measure(self) -> dict[str, _Layer]:
        seen: list[tuple[Affine, NDArray[np.float64]]] = []

        def recording(layer: Affine) -> Linear:
            packed = pack(layer, self._isa, "fp32")
            # A stem would have the pixels themselves rounded.
            if not layer.stem and packed.inputs >= _FEWEST_INPUTS:
                packed.moments = np.zeros((3, packed.inputs))
                seen.append((layer, packed.moments))
            return packed

        encoder = self._assemble(recording, "fp32")
        for image in self._sample.meter.track(self._sample.for_ranges, "Measuring each layer"):
            encoder.encode(np.ascontiguousarray(image[None]))
        layers = {}
        for layer, moments in seen:
            smoothing = smoothing_for(layer.weight, moments)
            packed = pack_int8(layer, smoothing, self._isa), pack(layer, self._isa, self._rest)
            # Winograd's method and a stride of 2 each leave a quarter of the taps' work.
            work = moments[0, 0] * layer.weight.size / (4 if layer.weight.shape[1] > 1 else 1)
            layers[layer.name] = _Layer(smoothing, work, *packed)
        return layers

    def _choices(self) -> Iterator[list[str]]:
        """Every layer, and then ever fewer: each choice has half the squared error of the last."""
        names = list(self._layers)
        yield names
        errors = self._errors
        names = sorted(names, key=lambda name: errors[name] / self._layers[name].work)
        while len(names) > 1:
            totals = np.cumsum([errors[name] for name in names])
            names = names[: max(1, int((totals < totals[-1] / 2).sum()))]
            yield names

    @cached_property
    def _errors(self) -> dict[str, float]:
        """How far each layer moves the memory, when it alone is in int8."""
        self._sample.meter.say(
            f"Finding which of the {len(self._layers)} layers suffer most in int8"
        )
        pixels, threads = (
            np.stack(self._sample.for_ranges[:_IMAGES_TO_RANK]),
            self._sample.exact.threads,
        )
        want = self._encoder([]).encode(pixels, threads=threads)
        return {
            name: float(
                np.square(self._encoder([name]).encode(pixels, threads=threads) - want).sum()
            )
            for name in self._sample.meter.track(list(self._layers), "Trying each layer")
        }

    @cached_property
    def _heads(self) -> dict[bool, Head]:
        """By whether it is in int8, which must stay well inside the probe's limits."""
        source, exact = self._source, self._sample.exact.engine.head
        if not source.spec.decoder:
            return {False: exact}
        if source.spec.decoder.width < _FEWEST_INPUTS:
            return {False: CpuHead(source, "int8")}
        heads: dict[bool, Head] = {int8: CpuHead(source, "int8", int8) for int8 in (True, False)}
        got, want = (head.decode(source.probe["memory"], False) for head in (heads[True], exact))
        assert got.probabilities is not None and want.probabilities is not None
        limits, largest = TOLERANCES["int8"], max(1, np.abs(source.probe["logits"]).max())
        close = (
            np.abs(got.probabilities - want.probabilities).max() < limits.probabilities / 4
            and np.abs(got.logits[:, 0] - want.logits[:, 0]).max() < limits.logits * largest / 4
        )
        return heads if close else {False: heads[False]}

    def _encoder(self, in_int8: Sequence[str]) -> _native.CpuEncoder:
        def packed(layer: Affine) -> Linear:
            if layer.name not in self._layers:
                return pack(layer, self._isa, self._rest)
            known = self._layers[layer.name]
            return known.in_int8 if layer.name in in_int8 else known.unquantised

        return self._assemble(packed, self._rest)

    def _assemble(self, packer: Packer, attention: str) -> _native.CpuEncoder:
        return assemble(self._source, read_blocks(self._source, self._tensors, packer), attention)

    def _encode(self, encoder: _native.CpuEncoder, images: Sequence[Pixels]) -> list[Memory]:
        batches = (np.stack(images[i : i + _BATCH]) for i in range(0, len(images), _BATCH))
        stage, memories = self._sample.meter.begin("Checking a choice of layers", len(images)), []
        with ThreadPoolExecutor(self._sample.exact.threads) as pool:
            for memory in pool.map(encoder.encode, batches):
                memories.append(memory)
                stage.advance(len(memory))
        return memories

    def _stored(self, names: list[str], decoder: bool, encoder: _native.CpuEncoder) -> Int8Encoder:
        scales = Scales({name: self._layers[name].smoothing for name in names}, decoder)
        probe = {"memory": encoder.encode(np.ascontiguousarray(self._source.probe["pixels"]))}
        save = safetensors.numpy.save
        return Int8Encoder({INT8_SCALES: save(scales.tensors()), INT8_NATIVE_PROBE: save(probe)})
