"""One ordinary model's int8: each back end's adapter chooses its layers, within a limit."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial

from msgspec.structs import replace

from ..engine.encoders.native.networks import why_unsupported
from ..engine.processor import coarsest_int8
from ..model.folder import INT8_FILES, INT8_TENSORRT
from ..model.writing import Contents
from .checking import Check
from .native import NativeInt8
from .openvino import import_nncf, openvino_int8
from .sample import Int8Encoder, Sample


class Search:
    """A model has one int8 for CPUs: the native one, or else OpenVINO's. The options add theirs."""

    def __init__(self, sample: Sample, *, openvino: bool, gpu: Check | None) -> None:
        source, self._meter = sample.source, sample.meter
        floats = {name: source.read(name) for name in source.files if name not in INT8_FILES}
        scores = {k: v for k, v in source.spec.scores.items() if k != "int8_gpu"}
        self._model = Contents(replace(source.spec, int8_weight_bits=None, scores=scores), floats)
        self._adapters: dict[str, Callable[[float], Int8Encoder | None]] = {}
        with coarsest_int8():
            if not why_unsupported(source.spec) and (native := NativeInt8(sample)).has_layers:
                self._adapters["native"] = native
        if openvino or not self._adapters:
            import_nncf()
            self._adapters["openvino"] = cache(partial(openvino_int8, sample))
        self.backends = set(self._adapters)
        if gpu:
            from .tensorrt import tensorrt_int8

            floats[INT8_TENSORRT], changed = tensorrt_int8(sample, gpu)
            scores["int8_gpu"] = {"count": len(gpu.wanted), "changed": changed}

    def within(self, allowed: float) -> Contents | None:
        spec, files = self._model
        for backend, adapter in self._adapters.items():
            self._meter.say(f"Choosing the int8 layers for the {backend} back end")
            with coarsest_int8():
                encoder = adapter(allowed)
            if encoder is None:
                return None
            spec = replace(spec, int8_weight_bits=encoder.weight_bits or spec.int8_weight_bits)
            files = files | encoder.files
        return Contents(spec, files)
