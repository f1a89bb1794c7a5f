"""Other ways to run a whole model: uint8 pixels (batch, H, W, 3) to grades and confidences."""

from __future__ import annotations

import copy
import importlib.util
import threading
import warnings
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

import ordfast
from ordfast import atomic
from ordfast.engine.encoders.openvino import import_openvino, int8_weight_bits
from ordfast.engine.processor import float_type
from ordfast.model.folder import ModelFolder

from .checks import Answers
from .decoders import RIVALS, CachedDecoder, StockDecoder
from .installed import digest
from .setting import Setting

Rival = Callable[[Tensor], Answers]

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class Runtime(NamedTuple):
    name: str
    precision: str
    make: Callable[[int], Rival]  # For a batch size.
    batches: tuple[int, ...]  # Those that are tried.
    shared: bool = False  # Each thread calls it, and it gives each call one thread.


def runtimes(model: Path, precision: str, setting: Setting, *, lone: bool = False) -> list[Runtime]:
    """The rivals at one precision. With `lone`, each is set up for the latency of one image."""
    batches = (8, 16, 32) if setting.on_gpu else (1, 4, 16)
    found = [Runtime("stock PyTorch", "fp32", lambda _: stock(model, setting), batches)]
    if precision != "int8" and (setting.on_gpu or setting.full):
        compiled = setting.full and not setting.smoke  # Which takes minutes.

        # One pass is more arithmetic than the walk, but a third of the launches.
        kind = "PyTorch, all nodes" if setting.on_gpu else "PyTorch, cached"

        def tuned(batch: int) -> Rival:
            return at_its_best(whole(model, RIVALS[kind]), setting, precision, compiled=compiled)

        name = f"{kind}, {'compiled, ' if compiled else ''}{precision}"
        found.append(Runtime(name, precision, tuned, batches))
    if setting.on_gpu:
        if precision == "fp16" and importlib.util.find_spec("tensorrt"):
            make = partial(tensorrt, model, setting)
            found.append(Runtime("TensorRT, whole model, fp16", precision, make, batches))
    else:
        if precision == "fp32" and setting.full:
            make = partial(onnx_runtime, model, setting, lone)
            found.append(Runtime("ONNX Runtime, whole model", precision, make, (1, 4, 8), not lone))
        make = partial(openvino, model, setting, precision, lone)
        name = f"OpenVINO, whole model, {precision}"
        found.append(Runtime(name, precision, make, (1, 2, 4, 8), not lone))
    return [runtime for runtime in found if setting.wants(runtime.name)]


@lru_cache(2)
def _loaded(model: Path) -> ordfast.nn.OrdinalModel:
    """Building a VGG takes seconds, and copying one doesn't."""
    return ordfast.nn.load(model)


def whole(model: Path, decoder: type[nn.Module]) -> nn.Module:
    loaded = copy.deepcopy(_loaded(model))
    if loaded.head_name != "ord2seq":
        raise ValueError(
            f"the benchmarks need an ord2seq model, and {model} has {loaded.head_name}"
        )
    return nn.Sequential(loaded.encoder, decoder(loaded.head)).eval()


def eager(module: Callable[[Tensor], Any], device: str) -> Rival:
    @torch.inference_mode()
    def run(given: Tensor) -> Answers:
        return [part.cpu().numpy() for part in module(given.to(device))]

    return run


def stock(model: Path, setting: Setting) -> Rival:
    return eager(whole(model, StockDecoder).to(setting.device), setting.device)


def at_its_best(module: Any, setting: Setting, precision: str, *, compiled: bool) -> Rival:
    """In `precision` and channels-last; on a GPU, in a CUDA graph."""
    module = module.to(setting.device, DTYPES[precision], memory_format=torch.channels_last)
    if compiled:
        module = torch.compile(module, dynamic=False, options={"freezing": True})
    return eager(Graphed(module) if setting.on_gpu else module, setting.device)


class Graphed:
    """A module in a CUDA graph for each shape. `graphs` holds each, with its input and output."""

    def __init__(self, module: Callable[[Tensor], Any]) -> None:
        self._module = module
        self.graphs: dict[torch.Size, tuple[Any, Tensor, Any]] = {}

    def __call__(self, given: Tensor) -> Any:
        if given.shape not in self.graphs:
            graph, held, side = torch.cuda.CUDAGraph(), given.clone(), torch.cuda.Stream()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                self._module(held)
            with torch.cuda.graph(graph, stream=side):
                self.graphs[given.shape] = graph, held, self._module(held)
        graph, held, answers = self.graphs[given.shape]
        held.copy_(given)
        graph.replay()
        return answers


def exported(model: Path, setting: Setting) -> Path:
    """The encoder and the cached decode as one ONNX graph."""
    folder = ModelFolder(model)
    file = setting.work / f"whole-{folder.model_id}.onnx"
    if not file.exists():
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                whole(model, CachedDecoder),
                (torch.from_numpy(folder.probe["pixels"]),),
                input_names=["pixels"],
                output_names=["grade", "confidence"],
                dynamic_shapes=({0: torch.export.Dim("batch")},),
                opset_version=20,
                verbose=False,
            )
        file.parent.mkdir(parents=True, exist_ok=True)
        atomic.write_bytes(file, program.model_proto.SerializeToString())
    return file


def onnx_runtime(model: Path, setting: Setting, lone: bool, batch: int) -> Rival:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = setting.threads if lone else 1
    session = onnxruntime.InferenceSession(exported(model, setting), options)
    return lambda pixels: session.run(None, {"pixels": pixels.numpy()})


def for_openvino(model: Path, setting: Setting, precision: str) -> Path:
    onnx = exported(model, setting)
    return quantised(onnx, onnx.stem, model, setting) if precision == "int8" else onnx


def quantised(onnx: Path, name: str, model: Path, setting: Setting) -> Path:
    """As NNCF quantises a transformer.

    On convolutional backbones, its default setting is no faster and changes more grades.
    """
    file = setting.work / f"{name}-int8-{digest(int8_weight_bits(), setting.own_photos)}.xml"
    if not file.exists():
        from ordfast.quantization.openvino import import_nncf

        nncf, ov = import_nncf(), import_openvino()
        overflow = nncf.OverflowFix.ENABLE if int8_weight_bits() == 7 else nncf.OverflowFix.DISABLE
        graph = nncf.quantize(
            ov.Core().read_model(onnx),
            nncf.Dataset(np.split(setting.pixels(model, 16), 4)),
            subset_size=4,
            model_type=nncf.ModelType.TRANSFORMER,
            advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=overflow),
        )
        ov.save_model(graph, file, compress_to_fp16=False)
    return file


def openvino_hint(precision: str) -> str:
    return "f32" if float_type(precision) == "fp32" else "bf16"


def openvino(model: Path, setting: Setting, precision: str, lone: bool, batch: int) -> Rival:
    """A stream of one thread for each caller, or one stream of all the threads."""
    core, size = import_openvino().Core(), ModelFolder(model).spec.preprocessing.size
    graph = core.read_model(for_openvino(model, setting, precision))
    graph.reshape([batch, size, size, 3])
    settings = {
        "INFERENCE_PRECISION_HINT": openvino_hint(precision),
        "INFERENCE_NUM_THREADS": setting.threads,
        "NUM_STREAMS": 1 if lone else setting.threads,
    }
    compiled, mine = core.compile_model(graph, "CPU", settings), threading.local()

    def run(pixels: Tensor) -> Answers:
        mine.request = getattr(mine, "request", None) or compiled.create_infer_request()
        mine.request.start_async([pixels.numpy()])
        mine.request.wait()
        return [tensor.data.copy() for tensor in mine.request.output_tensors]

    return run


def tensorrt(model: Path, setting: Setting, batch: int) -> Rival:
    from ordfast import _native
    from ordfast.engine.encoders import half, tensorrt_build

    trt = tensorrt_build.import_tensorrt()
    graph = half.to_fp16(exported(model, setting).read_bytes())
    gpu = tensorrt_build.Target.of(_native.cuda, torch.device(setting.device).index or 0)
    plan = tensorrt_build.build_engine(trt, graph, batch, gpu, print)
    runtime, stream = trt.Runtime(tensorrt_build.logger(trt)), torch.cuda.Stream(setting.device)
    engine = runtime.deserialize_cuda_engine(plan)
    context = engine.create_execution_context()
    full_batch = engine.num_optimization_profiles - 1
    assert context.set_optimization_profile_async(full_batch, stream.cuda_stream)

    def run(pixels: Tensor, owners: object = (runtime, engine)) -> Answers:
        with torch.cuda.stream(stream):
            tensors = {"pixels": pixels.to(setting.device)}
            for name, dtype in (("grade", torch.long), ("confidence", torch.float32)):
                tensors[name] = torch.empty(len(pixels), dtype=dtype, device=setting.device)
            assert context.set_input_shape("pixels", tuple(pixels.shape))
            for name, tensor in tensors.items():
                context.set_tensor_address(name, tensor.data_ptr())
            assert context.execute_async_v3(stream.cuda_stream)
            return tensors["grade"].cpu().numpy(), tensors["confidence"].cpu().numpy()

    return run
