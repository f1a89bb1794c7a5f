"""A PyTorch model as the files of a model folder."""

from __future__ import annotations

import copy
import logging
import warnings
from pathlib import Path

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
from PIL import Image
from torch import Tensor

from ordfast.errors import ModelError, one_line
from ordfast.labels import PathName
from ordfast.model import folder
from ordfast.model.writing import staged, write_files, writer_of
from ordfast.nn import OrdinalModel

from .stale_scores import drop_stale_claims

_exportable: set[object] = set()


def export(model: OrdinalModel, out: PathName, *, overwrite: bool = False) -> Path:
    """Write `model` as the model folder `out`, which appears whole or not at all.

    A model that has changed since it was loaded loses its scores, temperature and calibration.
    """
    out = Path(out).resolve()
    with writer_of(out, overwrite):
        _write(_for_export(model), out)
    return out


def _write(model: OrdinalModel, out: Path) -> None:
    drop_stale_claims(model)
    probe = _probe(model)
    files = {
        folder.ENCODER: _encoder_onnx(model, probe["pixels"]),
        folder.WEIGHTS: _pack(model.weights()),
        folder.PROBE: _pack(probe),
    }
    if model.familiar:
        files[folder.FAMILIAR] = safetensors.numpy.save(model.familiar._asdict())
    with staged(out) as new:
        write_files(new, model.spec, files)


def check_exportable(model: OrdinalModel) -> None:
    """Raise now what `export` would raise, for the model's layers, after it has been trained."""
    spec = model.spec
    layers = spec.backbone, spec.head, spec.encoder, spec.decoder, spec.preprocessing.size
    if layers not in _exportable:  # The folds of a cross-validation need it only once.
        with torch.random.fork_rng(devices=[]):
            _encoder_onnx(_for_export(model), _pictures(model.preprocessing.sides))
        _exportable.add(layers)


def _for_export(model: OrdinalModel) -> OrdinalModel:
    return copy.deepcopy(model).to("cpu", torch.float32).eval()


def _pack(tensors: dict[str, Tensor]) -> bytes:
    return safetensors.torch.save({k: v.contiguous().clone() for k, v in tensors.items()})


def _pictures(sides: tuple[int, int]) -> Tensor:
    """Three generated pictures, from smooth to busy."""
    generator, pictures = np.random.default_rng(0), []
    for cells in (3, 12, 48):
        coarse = Image.fromarray(generator.integers(0, 256, (cells, cells, 3), np.uint8))
        pictures.append(np.asarray(coarse.resize(sides[::-1], Image.Resampling.BICUBIC)))
    return torch.from_numpy(np.stack(pictures))


@torch.no_grad()
def _probe(model: OrdinalModel) -> dict[str, Tensor]:
    """Some pictures, and the reference's answers for them."""
    pixels = _pictures(model.preprocessing.sides)
    memory = model.encoder(pixels)
    decoded = model.head.decode(memory)
    if not decoded.logits.isfinite().all():
        raise ModelError("the model gives NaN or infinite logits, so it wasn't exported")
    probe = {"pixels": pixels, "logits": decoded.logits, "probabilities": decoded.probabilities}
    if model.head_name == "ord2seq":
        return probe | {"memory": memory, "margins": decoded.margins}
    return probe


def _encoder_onnx(model: OrdinalModel, pixels: Tensor) -> bytes:
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)  # The exporter warns about operators that we don't use.
    try:
        # An attention bias that wants a gradient, as in MaxViT and BEiT, can't be exported.
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.onnx.export(
                model.graph(),
                (pixels,),  # An example batch of 1 would silently fix the batch size.
                input_names=["pixels"],
                output_names=[model.spec.output_name],
                dynamic_shapes=({0: torch.export.Dim("batch")},),
                opset_version=20,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = one_line(error.__cause__ or error)
        raise ModelError(f"{model.backbone_name} can't be exported to ONNX: {cause}") from error
    finally:
        logger.setLevel(level)
    assert program is not None
    proto = program.model_proto
    graph = proto.graph
    if not graph.input[0].type.tensor_type.shape.dim[0].dim_param:
        raise ModelError(f"{model.backbone_name} was exported with a fixed batch size")
    # The exporter's notes hold stack traces, with paths from the machine that trained.
    for item in (
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        del item.metadata_props[:]
    return proto.SerializeToString()
