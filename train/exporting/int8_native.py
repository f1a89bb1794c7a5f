"""int8 for the native encoder: each layer's smoothing, and which layers stay in floating point."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from ordfast import _native
from ordfast.engine.encoders.native.blocks import Linear
from ordfast.engine.encoders.native.encoder import assemble, read_blocks
from ordfast.engine.encoders.native.scales import Scales, Smoothing, pack_int8
from ordfast.engine.encoders.native.weights import Affine, Packer, pack
from ordfast.engine.heads.base import Head
from ordfast.engine.heads.cpu import CpuHead
from ordfast.engine.prediction import Memory
from ordfast.engine.probe import TOLERANCES
from ordfast.engine.processor import float_type, instruction_set
from ordfast.images import Pixels
from ordfast.model.folder import INT8_NATIVE_PROBE, INT8_SCALES, WEIGHTS

from .int8_trial import Int8Encoder, Trial

_IMAGES_TO_RANK, _BATCH = 4, 8
_STEM = "patch_embed.proj"  # Little work, and int8 would round the pixels themselves.


@dataclass(frozen=True)
class _Layer:
    smoothing: Smoothing
    work: float  # Multiply-adds.
    in_int8: Linear
    in_floats: Linear


def smoothing_for(weight: NDArray[np.float32], moments: NDArray[np.float64]) -> Smoothing:
    """Shares each input's range evenly between it and its weights, as SmoothQuant does.

    `moments` are the inputs' counts, sums and sums of squares. The floors keep an input that was
    idle during calibration from being magnified without bound.
    """
    mean, square = moments[1:] / moments[0]
    sizes = np.sqrt([np.maximum(square - mean**2, 0), np.square(weight).mean(0)])
    inputs, weights = np.maximum(sizes, 0.1 * sizes.mean(1, keepdims=True) + 1e-12)
    return Smoothing(mean.astype(np.float32), np.sqrt(inputs / weights).astype(np.float32))


class NativeInt8:
    """Called with a limit, it gives the fastest choice that keeps it, or None."""

    def __init__(self, trial: Trial) -> None:
        self._trial, self._source = trial, trial.source
        self._tensors = trial.source.tensors(WEIGHTS)
        self._isa, self._floating = instruction_set(), float_type("int8")
        self._layers = self._calibrate()

    def __call__(self, max_changed: float) -> Int8Encoder | None:
        trial = self._trial
        for names in self._choices():
            encoder = self._encoder(names)
            memories = self._encode(encoder, trial.check)
            for decoder, head in self._heads.items():
                grades = np.concatenate([trial.grades(head, memory) for memory in memories])
                changed = float(np.mean(grades != trial.wanted))
                layers = f"{len(names)} of {len(self._layers)} layers"
                if decoder:
                    layers += " and the decoder"
                trial.report(f"With {layers} in int8, {changed:.1%} of grades change")
                if changed <= max_changed:
                    return self._stored(names, decoder, encoder)
        return None

    def _calibrate(self) -> dict[str, _Layer]:
        seen: list[tuple[Affine, NDArray[np.float64]]] = []

        def recording(layer: Affine) -> Linear:
            packed = pack(layer, self._isa, "fp32")
            if not layer.name.endswith(_STEM):
                packed.moments = np.zeros((3, packed.inputs))
                seen.append((layer, packed.moments))
            return packed

        encoder = self._assemble(recording, "fp32")
        for image in self._trial.meter.track(self._trial.calibration, "Measuring each layer"):
            encoder.encode(np.ascontiguousarray(image[None]))
        layers = {}
        for layer, moments in seen:
            smoothing = smoothing_for(layer.weight, moments)
            packed = pack_int8(layer, smoothing, self._isa), pack(layer, self._isa, self._floating)
            layers[layer.name] = _Layer(smoothing, moments[0, 0] * layer.weight.size, *packed)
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
        self._trial.report(f"Finding which of the {len(self._layers)} layers suffer most in int8")
        pixels, threads = (
            np.stack(self._trial.calibration[:_IMAGES_TO_RANK]),
            self._trial.exact.threads,
        )
        want = self._encoder([]).encode(pixels, threads=threads)
        return {
            name: float(
                np.square(self._encoder([name]).encode(pixels, threads=threads) - want).sum()
            )
            for name in self._trial.meter.track(list(self._layers), "Trying each layer")
        }

    @cached_property
    def _heads(self) -> dict[bool, Head]:
        """By whether it is in int8, which must stay well inside the probe's limits."""
        source, exact = self._source, self._trial.exact.engine.head
        if not source.spec.decoder:
            return {False: exact}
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
                return pack(layer, self._isa, self._floating)
            known = self._layers[layer.name]
            return known.in_int8 if layer.name in in_int8 else known.in_floats

        return self._assemble(packed, self._floating)

    def _assemble(self, packer: Packer, floating: str) -> _native.CpuEncoder:
        return assemble(self._source, read_blocks(self._source, self._tensors, packer), floating)

    def _encode(self, encoder: _native.CpuEncoder, images: Sequence[Pixels]) -> list[Memory]:
        batches = (np.stack(images[i : i + _BATCH]) for i in range(0, len(images), _BATCH))
        stage, memories = self._trial.meter.begin("Checking a choice of layers", len(images)), []
        with ThreadPoolExecutor(self._trial.exact.threads) as pool:
            for memory in pool.map(encoder.encode, batches):
                memories.append(memory)
                stage.advance(len(memory))
        return memories

    def _stored(self, names: list[str], decoder: bool, encoder: _native.CpuEncoder) -> Int8Encoder:
        scales = Scales({name: self._layers[name].smoothing for name in names}, decoder)
        probe = {"memory": encoder.encode(np.ascontiguousarray(self._source.probe["pixels"]))}
        save = safetensors.numpy.save
        return Int8Encoder({INT8_SCALES: save(scales.tensors()), INT8_NATIVE_PROBE: save(probe)})
