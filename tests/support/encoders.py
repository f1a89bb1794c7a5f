"""PyTorch modules with no idle parameter, and their native twins."""

import numpy as np
import torch

from ordfast import _native
from ordfast.engine.encoders.native.scales import Smoothing, pack_int8
from ordfast.engine.encoders.native.weights import Backbone, Weights, pack

# The most that an output may differ from float64's, as a share of the root mean square of either.
TOLERANCES = {"fp32": 2e-5, "int16": 0.002, "bf16": 0.02, "int8": 0.06}


def enlivened(module):
    """No bias is zero, no gain is one, and a layer's outputs are about as large as its inputs."""
    torch.manual_seed(0)
    with torch.no_grad():
        for name, parameter in module.named_parameters():
            if parameter.dim() == 1:
                parameter.normal_(1 if name.endswith(("weight", "gamma")) else 0, 0.2)
            else:
                parameter.normal_(0, parameter[0].numel() ** -0.5)
        for name, buffer in module.named_buffers():
            if name.endswith("running_mean"):
                buffer.normal_(0, 0.2)
            elif name.endswith("running_var"):
                buffer.uniform_(0.5, 1.5)
    return module.eval()


def weights_of(module, isa, precision):
    """In int8, with centres and spreads that are wrong, which must only cost precision."""

    def pack_layer(layer):
        if precision != "int8" or layer.stem:
            return pack(layer, isa, precision)
        chance = np.random.default_rng(0)
        centre, spread = chance.uniform([[-0.3], [0.7]], [[0.3], [1.4]], (2, layer.weight.shape[2]))
        return pack_int8(layer, Smoothing(np.float32(centre), np.float32(spread)), isa)

    return Weights({k: v.float().numpy() for k, v in module.state_dict().items()}, pack_layer)


def backbone_of(size, name="", stage=None):
    """It makes a pixel (pixel - 128) / 64, as `normalised` does."""
    return Backbone(name, size, stage, (128 / 255,) * 3, (64 / 255,) * 3)


def normalised(pixels):
    return (torch.from_numpy(pixels).double().permute(0, 3, 1, 2) - 128) / 64


def native_encoder(blocks, size, isa, precision):
    attention = "fp32" if precision == "int8" else precision
    return _native.CpuEncoder(list(blocks), size=size, isa=isa, attention=attention)


def noise(count, size):
    return np.random.default_rng(0).integers(0, 256, (count, *size, 3), np.uint8)


def error_of(got, want):
    """Of the worst token, so that a mistake at an edge isn't averaged away."""
    want = np.asarray(want)
    assert got.shape == want.shape
    return np.sqrt(np.square(got - want).mean(-1).max() / np.square(want).mean())
