"""Choosing a back end: the best that works, and never another than the one that was asked for."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, get_args

from ..errors import BackendError, InputError, MissingExtraError
from ..model.folder import ModelFolder
from . import probe
from .cuda import CudaEngine, fit_in_memory
from .encoders.base import Encoder
from .encoders.native.encoder import NativeEncoder, read_scales
from .encoders.native.networks import is_mostly_winograd, why_unsupported
from .engine import Engine
from .forks import claim_process
from .gpu import devices_of, has_driver, why_unavailable
from .heads.cpu import CpuHead
from .heads.logits import LogitsHead
from .processor import default_precision, fastest_float, instruction_set, kernels
from .request import Request
from .several_gpus import on_each

Backend = Literal["auto", "native", "openvino", "tensorrt", "torch"]
Precision = Literal["auto", "fp32", "bf16", "fp16", "int16", "int8"]
BACKENDS, PRECISIONS = get_args(Backend), get_args(Precision)
DEVICE = re.compile(r"auto|cpu|cuda(:\d{1,3})?")

Maker = Callable[[], Engine]


def choose(request: Request) -> Engine:
    """The first candidate that loads and passes the model's probe."""
    _check_names(request)
    claim_process()
    failures: list[str] = []
    for makers in _candidates(request, failures):
        for make in makers:
            try:
                engine = make()
                probe.check(engine, request.folder)
            except probe.ProbeError as error:  # The same back end may pass with more precision.
                failures.append(str(error))
            except (BackendError, MissingExtraError) as error:
                failures.append(str(error))
                break
            else:
                engine.passed_over = [f"not used: {reason}" for reason in failures]
                return engine
    raise BackendError("; ".join(dict.fromkeys(failures)))


def _check_names(request: Request) -> None:
    if not DEVICE.fullmatch(request.device):
        raise BackendError(f"the device must be auto, cpu, cuda or cuda:N, not {request.device}")
    for what, name, known in (
        ("back end", request.backend, BACKENDS),
        ("precision", request.precision, PRECISIONS),
    ):
        if name not in known:
            raise BackendError(f"the {what} must be one of {', '.join(known)}, not {name}")
    if request.precision == "int8" and _names_a_gpu(request):
        if request.backend == "torch":
            raise BackendError("int8 on a GPU needs the tensorrt back end")
        if "tensorrt" not in request.folder.int8_backends:
            raise BackendError(
                f"{request.folder.name} has no int8 encoder for GPUs: "
                "`ordfast quantize --gpu` adds one"
            )
    elif request.precision == "int8":
        name, stored = request.folder.name, request.folder.int8_on_cpus
        if not stored:
            raise BackendError(f"{name} has no int8 encoder: `ordfast quantize` adds one")
        if request.backend not in ("auto", *stored):
            message = f"int8 needs the {' or '.join(stored)} back end for {name}"
            if request.backend == "openvino":
                message += ": `ordfast quantize --openvino` makes one for OpenVINO"
            raise BackendError(message)
    elif request.precision == "int16" and request.backend not in ("auto", "native"):
        raise BackendError(f"int16 needs the native back end, not {request.backend}")
    if request.batch_size and request.batch_size > 4096:
        raise InputError("batch_size must be at most 4096")


def _names_a_gpu(request: Request) -> bool:
    """int8 is for the CPU unless the device or the back end says otherwise."""
    return request.device.startswith("cuda") or request.backend == "tensorrt"


def _candidates(request: Request, failures: list[str]) -> Iterator[list[Maker]]:
    """For each back end that the request allows, its ways to run, the fastest first."""
    wanted = {"device": request.device, "backend": request.backend, "precision": request.precision}
    for_gpu = [v for v in wanted.values() if v.startswith("cuda") or v in ("tensorrt", "fp16")]
    for_cpu = [v for v in wanted.values() if v in ("cpu", "native", "openvino", "bf16", "int16")]
    if request.precision == "int8" and not _names_a_gpu(request):
        for_cpu.append("int8")
    if for_gpu and for_cpu:
        raise BackendError(f"{for_gpu[0]} is for GPUs and {for_cpu[0]} is for CPUs: choose one")
    if not for_cpu:
        index = int(request.device.partition(":")[2] or 0)
        missing = why_unavailable(index)
        if missing and for_gpu:
            raise BackendError(f"{for_gpu[0]} can't be used: {missing}")
        if not missing:
            yield from _on_gpu(request)
        elif has_driver():  # With none, nobody expects a GPU.
            failures.append(missing)
    if not for_gpu:
        yield from _on_cpu(request)


def _on_gpu(request: Request) -> Iterator[list[Maker]]:
    precisions = ["fp16", "fp32"] if request.precision == "auto" else [request.precision]

    def tensorrt(precision: str, careful: bool, index: int) -> CudaEngine:
        from .encoders.tensorrt import TensorRtEncoder

        encoder = partial(TensorRtEncoder, careful=careful)
        return fit_in_memory(request, index, precision, encoder)

    def torch(precision: str, index: int) -> CudaEngine:
        from .encoders.torch import TorchGpuEncoder

        return fit_in_memory(request, index, precision, TorchGpuEncoder)

    def maker(make: Callable[..., CudaEngine], *way: object) -> Maker:
        return partial(on_each, partial(make, *way), devices_of(request.device), request.folder)

    if request.backend != "torch":
        ways = [("int8", False), ("int8", True), ("fp16", False), ("fp16", True), ("fp32", False)]
        yield [maker(tensorrt, *way) for way in ways if way[0] in precisions]
    if request.backend != "tensorrt" and request.precision != "int8":
        yield [maker(torch, precision) for precision in precisions]


def preferred_on_cpu(folder: ModelFolder) -> tuple[str, str]:
    """The back end that `auto` tries first, and why."""
    if reason := why_unsupported(folder.spec):
        return "openvino", reason
    if not kernels().tuned:
        return "openvino", "the native encoder has fast kernels only for x86 with AVX2 or later"
    return "native", f"it knows this backbone, and has kernels for {instruction_set()}"


def _on_cpu(request: Request) -> Iterator[list[Maker]]:
    if request.precision in ("int8", "auto"):
        for backend in _int8_backends(request):
            yield [partial(_cpu_engine, request, backend, "int8")]
    if request.precision == "int8":
        return
    for backend in _backends(request):
        fastest = default_precision() if backend == "native" else fastest_float()
        precisions = [fastest, "fp32"] if request.precision == "auto" else [request.precision]
        yield [partial(_cpu_engine, request, backend, one) for one in dict.fromkeys(precisions)]


def _backends(request: Request) -> list[str]:
    """For any precision but int8, the fastest first."""
    if request.precision == "int16":
        return ["native"]
    if request.backend != "auto":
        return [request.backend]
    if why_unsupported(request.folder.spec):
        return ["openvino"]
    preferred = preferred_on_cpu(request.folder)[0]
    return sorted(["native", "openvino"], key=lambda backend: backend != preferred)


def _int8_backends(request: Request) -> list[str]:
    """Of those that the model has an int8 encoder for, the fastest first."""
    folder, stored = request.folder, request.folder.int8_on_cpus
    if request.backend != "auto":
        return [backend for backend in stored if backend == request.backend]
    if request.precision == "auto":
        stored = [backend for backend in stored if _int8_gains(folder, backend)]
    preferred = preferred_on_cpu(folder)[0]
    return sorted(stored, key=lambda backend: backend != preferred)


def _int8_gains(folder: ModelFolder, backend: str) -> bool:
    """Whether that back end's int8 is faster than what `auto` runs a model with no int8 in."""
    if preferred_on_cpu(folder)[0] == "openvino":
        return backend == "openvino" or kernels().tuned
    # OpenVINO's gains little without VNNI, and with it, no more than Winograd's method does.
    return backend == "native" or (kernels().vnni and not is_mostly_winograd(folder.spec))


def _cpu_engine(request: Request, backend: str, precision: str) -> Engine:
    folder = request.folder
    int8_decoder = (backend, precision) == ("native", "int8") and read_scales(folder).decoder
    head = CpuHead(folder, precision, int8_decoder) if folder.spec.decoder else LogitsHead(folder)
    threads = "1 thread" if request.threads == 1 else f"{request.threads} threads"
    encoder = _cpu_encoder(request, backend, precision)
    # Python's work is mostly by the batch, and it shows beside an encoder of small images.
    batch_size = request.batch_size or (32 if max(folder.spec.preprocessing.sides) <= 64 else 8)
    return Engine(encoder, head, batch_size, f"{instruction_set()}, {threads}")


def _cpu_encoder(request: Request, backend: str, precision: str) -> Encoder:
    if backend == "native":
        return NativeEncoder(request, precision)
    if backend == "torch":
        from .encoders.torch import TorchCpuEncoder

        return TorchCpuEncoder(request, precision)
    from .encoders.openvino import OpenVinoEncoder

    return OpenVinoEncoder(request, precision)
