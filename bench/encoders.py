"""Other runtimes' encoders on one thread: uint8 pixels (batch, H, W, 3) to each image's tokens."""

from __future__ import annotations

import copy
import subprocess
import tempfile
import timeit
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from timm.layers import LayerNorm2d, Mlp
from timm.models.convnext import ConvNeXtBlock
from torch import Tensor, nn

from ordfast.engine.encoders.openvino import import_openvino
from ordfast.images import Pixels
from ordfast.model.folder import ENCODER, ModelFolder

from . import rivals
from .setting import Setting

Encode = Callable[[Pixels], Sequence[np.ndarray]]


class Way(NamedTuple):
    """One of a runtime's settings, of which it keeps the fastest."""

    precision: str
    make: Callable[[], Encode]


def fastest(ways: dict[str, Way], pixels: Pixels) -> str:
    def seconds(name: str) -> float:
        return min(timeit.repeat(partial(ways[name].make(), pixels), number=1, repeat=3))

    return min(ways, key=seconds)


def openvino_ways(model: Path, setting: Setting, precision: str) -> dict[str, Way]:
    make = partial(_openvino, model, setting, precision)
    return {f"batch {batch}": Way(precision, partial(make, batch)) for batch in (1, 2, 4, 8)}


def _openvino(model: Path, setting: Setting, precision: str, batch: int) -> Encode:
    core, folder = import_openvino().Core(), ModelFolder(model)
    file, size = model / ENCODER, folder.spec.preprocessing.size
    if precision == "int8":
        file = rivals.quantised(file, f"encoder-{folder.model_id}", model, setting)
    graph = core.read_model(file)
    graph.reshape([batch, size, size, 3])
    settings = {
        "INFERENCE_PRECISION_HINT": rivals.openvino_hint(precision),
        "INFERENCE_NUM_THREADS": 1,
        "ENABLE_CPU_PINNING": False,  # As for the others.
    }
    request = core.compile_model(graph, "CPU", settings).create_infer_request()

    def encode(pixels: Pixels) -> list[np.ndarray]:
        parts = np.split(pixels, len(pixels) // batch)
        return [memory for part in parts for memory in request.infer(part, share_inputs=True)[0]]

    return encode


def is_convolutional(encoder: Any) -> bool:
    return not any("Attention" in type(part).__name__ for part in encoder.backbone.modules())


def ncnn_ways(model: Path, setting: Setting, encoder: Any, precision: str) -> dict[str, Way]:
    """ncnn takes the largest Winograd tile that it may, and that isn't always the fastest."""
    make = partial(_ncnn, converted(model, setting, encoder), encoder)
    return {
        f"{one}, Winograd up to F({tile},3)": Way(one, partial(make, one, tile))
        for one in dict.fromkeys(["fp32", precision])
        for tile in (6, 4)
    }


class _Backbone(nn.Module):
    """Normalised images to the last feature map, with channels first in both."""

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.backbone, self.stage = copy.deepcopy(encoder.backbone), encoder.stage
        for block in self.backbone.modules():
            if isinstance(block, ConvNeXtBlock) and isinstance(block.mlp, Mlp):
                _use_convolutions(block)

    def forward(self, images: Tensor) -> Tensor:
        if self.stage is None:
            return self.backbone.forward_features(images)
        return self.backbone.forward_intermediates(
            images, indices=[self.stage], stop_early=True, intermediates_only=True
        )[0]


def _use_convolutions(block: Any) -> None:
    """timm's other form of the block: ncnn's reshapes around a linear layer are very slow."""
    if block.use_conv_mlp:
        return
    for name in ("fc1", "fc2"):
        linear = getattr(block.mlp, name)
        convolution = nn.Conv2d(linear.in_features, linear.out_features, 1)
        convolution.weight.data, convolution.bias = linear.weight[..., None, None], linear.bias
        setattr(block.mlp, name, convolution)
    norm = LayerNorm2d(len(block.norm.weight), block.norm.eps)
    norm.load_state_dict(block.norm.state_dict())
    block.norm, block.use_conv_mlp = norm, True


def converted(model: Path, setting: Setting, encoder: Any) -> Path:
    """A folder with the backbone as ncnn's files."""
    folder = ModelFolder(model)
    kept, size = setting.work / f"ncnn-{folder.model_id}", folder.spec.preprocessing.size
    if not kept.exists():
        import pnnx

        setting.work.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=setting.work) as scratch:  # pnnx writes many files.
            with warnings.catch_warnings(action="ignore"), torch.no_grad():
                example = torch.zeros(1, 3, size, size)
                traced = torch.jit.trace(_Backbone(encoder).eval(), example, check_trace=False)
                traced.save(Path(scratch, "backbone.pt"))
            Path(scratch, "ncnn").mkdir()
            options = f"inputshape=[1,3,{size},{size}] fp16=0 ncnnparam=ncnn/param ncnnbin=ncnn/bin"
            command = [pnnx.EXEC_PATH, "backbone.pt", *options.split()]
            subprocess.run(command, cwd=scratch, check=True)
            Path(scratch, "ncnn").rename(kept)
    return kept


def _ncnn(files: Path, encoder: Any, precision: str, tile: int) -> Encode:
    """Packing and Winograd are on by default, and so are its pools of memory."""
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads, net.opt.use_winograd63_convolution = 1, tile == 6
    net.opt.use_bf16_storage = net.opt.use_bf16_packed = precision == "bf16"
    if net.load_param(str(files / "param")) or net.load_model(str(files / "bin")):
        raise RuntimeError(f"ncnn can't load {files}")
    mean, scale = encoder.mean.tolist(), (1 / encoder.std).tolist()

    def encode(pixels: np.ndarray) -> np.ndarray:
        image = ncnn.Mat.from_pixels(pixels, ncnn.Mat.PixelType.PIXEL_RGB, *pixels.shape[:2])
        image.substract_mean_normalize(mean, scale)
        with net.create_extractor() as extractor:
            extractor.input("in0", image)
            failed, features = extractor.extract("out0")
        assert not failed
        return np.asarray(features).reshape(features.c, -1).T

    return lambda pixels: list(map(encode, pixels))
