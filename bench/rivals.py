"""Other ways to run a whole model: uint8 pixels (batch, H, W, 3) to grades and confidences."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

import ordfast
from ordfast.engine.probe import TOLERANCES
from ordfast.model.folder import ModelFolder

from .decoders import CachedDecoder, StockDecoder
from .setting import WORK, Setting

Answers = Sequence[Any]  # Grades, and confidences.
Rival = Callable[[Tensor], Answers]

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def same_grades(got: Answers, want: Answers) -> NDArray[np.bool_]:
    return np.equal(got[0], want[0])


def check(name: str, got: Answers, want: Answers, precision: str) -> None:
    """A contestant that gives other results than stock PyTorch isn't timed."""
    same = same_grades(got, want)
    gap = np.abs(np.asarray(got[1]) - np.asarray(want[1]))[same].max(initial=0)
    if same.mean() < 0.9 or not gap <= TOLERANCES[precision].probabilities:
        raise SystemExit(
            f"{name}: {same.mean():.0%} of grades agree, and a confidence is off by {gap:.2g}"
        )


def joined(batches: Iterable[Answers]) -> Answers:
    return [np.concatenate(parts) for parts in zip(*batches, strict=True)]


def answers_of(rows: ordfast.Results) -> Answers:
    return [row.grade_index for row in rows], [row.confidence for row in rows]


def whole(model: Path, decoder: type[StockDecoder]) -> nn.Module:
    loaded = ordfast.nn.load(model)
    if loaded.head_name != "ord2seq":
        raise SystemExit(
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


def at_its_best(module: Any, setting: Setting, *, compiled: bool) -> Rival:
    """In the device's 16-bit type and channels-last; on a GPU, in a CUDA graph."""
    module = module.to(setting.device, DTYPES[setting.precision], memory_format=torch.channels_last)
    if compiled:
        module = torch.compile(module, dynamic=False, options={"freezing": True})
    return eager(_graphed(module) if setting.on_gpu else module, setting.device)


def _graphed(module: Callable[[Tensor], Any]) -> Callable[[Tensor], Any]:
    graphs = {}

    def run(given: Tensor) -> Any:
        if given.shape not in graphs:
            graph, held, side = torch.cuda.CUDAGraph(), given.clone(), torch.cuda.Stream()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                module(held)
            with torch.cuda.graph(graph, stream=side):
                graphs[given.shape] = graph, held, module(held)
        graph, held, answers = graphs[given.shape]
        held.copy_(given)
        graph.replay()
        return answers

    return run


def exported(model: Path) -> Path:
    """The encoder and the cached decode as one ONNX graph."""
    folder = ModelFolder(model)
    file = WORK / f"whole-{folder.model_id}.onnx"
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
        file.write_bytes(program.model_proto.SerializeToString())
    return file


def onnx_runtime(model: Path) -> Rival:
    """On one thread, for each of several callers."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported(model), options)
    return lambda pixels: session.run(None, {"pixels": pixels.numpy()})


def openvino(model: Path, setting: Setting, batch: int, *, int8: bool = False) -> Rival:
    """A stream of one thread for each caller. In int8, it is as NNCF quantises a transformer."""
    from ordfast.train.exporting.quantisation import import_nncf

    from ordfast.engine.encoders.openvino import import_openvino

    core, size = import_openvino().Core(), ModelFolder(model).spec.preprocessing.size
    graph = core.read_model(exported(model))
    graph.reshape([batch, size, size, 3])
    if int8:
        nncf = import_nncf()
        with setting.load(model) as grader:
            pixels = np.stack([grader.preprocess(path) for path in setting.photos[: 4 * batch]])
        batches, kind = nncf.Dataset(np.split(pixels, 4)), nncf.ModelType.TRANSFORMER
        graph = nncf.quantize(graph, batches, subset_size=4, model_type=kind)
    hint = {"INFERENCE_PRECISION_HINT": "f32" if setting.precision == "fp32" else "bf16"}
    streams = {"NUM_STREAMS": setting.threads, "INFERENCE_NUM_THREADS": setting.threads}
    compiled, mine = core.compile_model(graph, "CPU", hint | streams), threading.local()

    def run(pixels: Tensor) -> Answers:
        mine.request = getattr(mine, "request", None) or compiled.create_infer_request()
        mine.request.start_async([pixels.numpy()])
        mine.request.wait()
        return [tensor.data.copy() for tensor in mine.request.output_tensors]

    return run


def tensorrt(model: Path, setting: Setting, batch: int) -> Rival:
    from ordfast.engine import cache
    from ordfast.engine.encoders import half, tensorrt_build

    trt, graph = tensorrt_build.import_tensorrt(), half.to_fp16(exported(model).read_bytes())
    plan = tensorrt_build.build_engine(
        trt, graph, batch, cache.CacheEntry("timings", "bench"), print
    )
    runtime, stream = trt.Runtime(tensorrt_build.logger(trt)), torch.cuda.Stream(setting.device)
    engine = runtime.deserialize_cuda_engine(plan)
    context = engine.create_execution_context()

    def run(pixels: Tensor, owners: object = (runtime, engine)) -> Answers:
        with torch.cuda.stream(stream):
            tensors = {"pixels": pixels.to(setting.device)}
            for name, dtype in (("grade", torch.long), ("confidence", torch.float32)):
                tensors[name] = torch.empty(len(pixels), dtype=dtype, device=setting.device)
            context.set_input_shape("pixels", tuple(pixels.shape))
            for name, tensor in tensors.items():
                context.set_tensor_address(name, tensor.data_ptr())
            context.execute_async_v3(stream.cuda_stream)
            return tensors["grade"].cpu().numpy(), tensors["confidence"].cpu().numpy()

    return run
