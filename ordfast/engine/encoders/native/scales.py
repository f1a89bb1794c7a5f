"""What `ordfast quantize` stores for the native encoder, and the int8 layers that follow from it.

Each int8 layer has a `centre` and a `spread` for each input, and multiplies (x - centre) / spread,
where a convolution's x includes its padding. The centre's share of the product moves into the bias,
where it is exact, and the spread moves into the weights. The kernels then choose a scale for each
row as they run.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ....model.folder import Tensors
from . import blocks
from .weights import Affine, Floats, pack

_DECODER = "decoder.int8"


@dataclass(frozen=True)
class Smoothing:
    centre: Floats
    spread: Floats


@dataclass(frozen=True)
class Scales:
    layers: dict[str, Smoothing]  # A layer that isn't here stays in the fastest other precision.
    decoder: bool  # Whether the decoder's weights are int8 too.

    def tensors(self) -> Tensors:
        tensors: Tensors = {_DECODER: np.array([self.decoder])}
        for name, layer in self.layers.items():
            tensors |= {f"{name}.centre": layer.centre, f"{name}.spread": layer.spread}
        return tensors

    @staticmethod
    def of(tensors: Tensors) -> Scales:
        """Raises ValueError for tensors that `tensors()` couldn't have given."""
        names = {key.rpartition(".")[0] for key in tensors if key != _DECODER}
        wanted = {_DECODER, *(f"{name}.{part}" for name in names for part in ("centre", "spread"))}
        if odd := sorted(wanted ^ tensors.keys()):
            raise ValueError(f"{odd[0]} is {'missing' if odd[0] in wanted else 'unknown'}")
        floats = {key: tensor.astype(np.float32) for key, tensor in tensors.items()}
        layers = {
            name: Smoothing(floats[f"{name}.centre"], floats[f"{name}.spread"]) for name in names
        }
        for name, layer in layers.items():
            finite = np.isfinite(layer.centre).all() and np.isfinite(layer.spread).all()
            if not finite or not (layer.spread > 0).all():
                raise ValueError(f"{name} needs finite centres and positive spreads")
        return Scales(layers, bool(tensors[_DECODER].any()))


def pack_int8(layer: Affine, smoothing: Smoothing, isa: str) -> blocks.Linear:
    centre, spread = smoothing.centre, smoothing.spread
    if not centre.shape == spread.shape == layer.weight.shape[2:]:
        raise ValueError(f"the int8 scales of {layer.name} are for another number of inputs")
    bias = layer.bias + np.einsum("oti,i->o", layer.weight, centre)  # With no thread of BLAS.
    packed = pack(replace(layer, weight=layer.weight * spread, bias=bias), isa, "int8")
    packed.gain, packed.shift = 1 / spread, -centre / spread
    return packed
