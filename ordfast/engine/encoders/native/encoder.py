"""The native encoder of a model folder. Its packed weights are cached."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from .... import _native
from ....errors import BackendError, one_line
from ....images import Pixels
from ....model.folder import INT8_SCALES, SPEC, WEIGHTS, ModelFolder, Tensors
from ...cache import CacheEntry
from ...prediction import Memory
from ...processor import instruction_set, unquantised
from ...request import Request
from ..base import Encoder
from .blocks import Block, Linear
from .networks import encoder_blocks, why_unsupported
from .scales import Scales, pack_int8
from .weights import Affine, Backbone, Packer, Weights, pack


class NativeEncoder(Encoder):
    name = "native"

    def __init__(self, request: Request, precision: str) -> None:
        self.precision, self.lone_threads = precision, request.lone_threads
        folder = request.folder
        if reason := why_unsupported(folder.spec):
            raise BackendError(reason)
        scales = read_scales(folder) if precision == "int8" else None
        rest = unquantised(precision)
        contents = [folder.spec.checksums.get(name) for name in (WEIGHTS, INT8_SCALES)]
        code = [Path(_native.__file__), *sorted(Path(__file__).parent.glob("*.py"))]
        entry = CacheEntry(
            "native",
            [(file.st_size, file.st_mtime_ns) for file in map(Path.stat, code)],
            (instruction_set(), precision),
            (contents, folder.spec.backbone, folder.spec.encoder, folder.spec.decoder),
            folder.spec.preprocessing.size,
        )
        if stored := entry.read_parts():
            self._encoder = assemble(folder, _from_parts(stored), rest)
        else:
            blocks = read_blocks(folder, folder.tensors(WEIGHTS), packer(rest, scales))
            self._encoder = assemble(folder, blocks, rest)
            entry.write_parts(_to_parts(blocks))

    def encode(self, pixels: Pixels, threads: int = 1) -> Memory:
        return self._encoder.encode(np.ascontiguousarray(pixels), threads=threads)


def read_scales(folder: ModelFolder) -> Scales:
    try:
        return Scales.of(folder.tensors(INT8_SCALES))
    except ValueError as error:
        raise folder.error(INT8_SCALES, f"is not valid: {one_line(error)}") from error


def packer(precision: str, scales: Scales | None) -> Packer:
    isa = instruction_set()

    def pack_layer(layer: Affine) -> Linear:
        if scales and layer.name in scales.layers:
            return pack_int8(layer, scales.layers[layer.name], isa)
        return pack(layer, isa, precision)

    return pack_layer


def read_blocks(folder: ModelFolder, tensors: Tensors, pack_layer: Packer) -> list[Block]:
    try:
        return encoder_blocks(Weights(tensors, pack_layer) / "encoder", folder.spec)
    except ValueError as error:
        raise folder.error(WEIGHTS, f"doesn't fit {SPEC}: {one_line(error)}") from error


def assemble(folder: ModelFolder, blocks: list[Block], attention: str) -> _native.CpuEncoder:
    size = Backbone.of(folder.spec).size
    try:
        encoder = _native.CpuEncoder(blocks, size=size, isa=instruction_set(), attention=attention)
        if encoder.shape != folder.memory_shape:
            raise ValueError(f"it gives a memory of {encoder.shape}, not {folder.memory_shape}")
    except ValueError as error:
        raise folder.error(WEIGHTS, f"doesn't fit {SPEC}: {one_line(error)}") from error
    return encoder


def _to_parts(blocks: list[Block]) -> list[Any]:
    """Each array, and then the blocks, with the arrays' places for the arrays."""
    arrays: list[Any] = []

    def place_of(array: Any) -> msgspec.msgpack.Ext:
        arrays.append(array)
        return msgspec.msgpack.Ext(0, str(len(arrays) - 1).encode())

    described = msgspec.msgpack.encode(blocks, enc_hook=place_of)
    return [*arrays, described]


def _from_parts(parts: list[memoryview]) -> list[Block]:
    def array_at(_: int, place: memoryview) -> Any:
        return np.frombuffer(parts[int(bytes(place))], np.float32)

    return msgspec.msgpack.decode(parts[-1], type=list[Block], ext_hook=array_at)
