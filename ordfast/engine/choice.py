"""Choosing a back end: the best that works, and never another than the one that was asked for."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import partial

from ..errors import BackendError, InputError, MissingExtraError
from . import probe
from .cuda import fit_in_memory
from .encoders.base import Encoder
from .engine import Engine
from .forks import claim_process
from .gpu import why_unavailable
from .heads.cpu import CpuHead
from .heads.logits import LogitsHead
from .processor import fastest_float, instruction_set
from .request import Request

BACKENDS = ("auto", "openvino", "tensorrt", "torch")
PRECISIONS = ("auto", "fp32", "bf16", "fp16", "int8")
DEVICE = re.compile(r"auto|cpu|cuda(:\d{1,3})?")

Maker = Callable[[], Engine]


def choose(request: Request) -> Engine:
    """The first candidate that loads and passes the model's probe."""
    _check_names(request)
    claim_process()
    failures: list[str] = []
    for makers in _candidates(request):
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
                engine.passed_over = [f"passed over: {reason}" for reason in failures]
                return engine
    raise BackendError("; ".join(dict.fromkeys(failures)))


def _check_names(request: Request) -> None:
    if not DEVICE.fullmatch(request.device):
        raise BackendError(f"the device is auto, cpu, cuda or cuda:N, not {request.device}")
    for what, name, known in (
        ("back end", request.backend, BACKENDS),
        ("precision", request.precision, PRECISIONS),
    ):
        if name not in known:
            raise BackendError(f"the {what} is one of {', '.join(known)}, not {name}")
    if request.precision == "int8" and not request.folder.has_int8:
        raise BackendError(
            f"{request.folder.name} has no int8 encoder: `ordfast quantize` adds one"
        )
    if request.precision == "int8" and request.backend == "torch":
        raise BackendError("int8 needs the openvino back end")
    if request.batch_size and request.batch_size > 4096:
        raise InputError("batch_size is at most 4096")


def _candidates(request: Request) -> Iterator[list[Maker]]:
    """For each back end that the request allows, its ways to run, the fastest first."""
    wanted = {"device": request.device, "backend": request.backend, "precision": request.precision}
    for_gpu = [v for v in wanted.values() if v.startswith("cuda") or v in ("tensorrt", "fp16")]
    for_cpu = [v for v in wanted.values() if v in ("cpu", "openvino", "bf16", "int8")]
    if for_gpu and for_cpu:
        raise BackendError(f"{for_gpu[0]} is for GPUs and {for_cpu[0]} is for CPUs: choose one")
    if not for_cpu:
        index = int(request.device.partition(":")[2] or 0)
        missing = why_unavailable(index)
        if missing and for_gpu:
            raise BackendError(f"{for_gpu[0]} can't be used: {missing}")
        if not missing:
            yield from _on_gpu(request, index)
    if not for_gpu:
        yield _on_cpu(request)


def _on_gpu(request: Request, index: int) -> Iterator[list[Maker]]:
    precisions = ["fp16", "fp32"] if request.precision == "auto" else [request.precision]

    def tensorrt(precision: str, careful: bool) -> Engine:
        from .encoders.tensorrt import TensorRtEncoder

        encoder = partial(TensorRtEncoder, careful=careful)
        return fit_in_memory(request, index, precision, encoder)

    def torch(precision: str) -> Engine:
        from .encoders.torch import TorchGpuEncoder

        return fit_in_memory(request, index, precision, TorchGpuEncoder)

    if request.backend != "torch":
        ways = [("fp16", False), ("fp16", True), ("fp32", False)]
        yield [partial(tensorrt, *way) for way in ways if way[0] in precisions]
    if request.backend != "tensorrt":
        yield [partial(torch, precision) for precision in precisions]


def _on_cpu(request: Request) -> list[Maker]:
    precisions = [request.precision]
    if request.precision == "auto":
        precisions = [fastest_float(), "fp32"]
        if request.folder.has_int8 and request.backend != "torch":
            precisions.insert(0, "int8")
    return [partial(_cpu_engine, request, precision) for precision in dict.fromkeys(precisions)]


def _cpu_engine(request: Request, precision: str) -> Engine:
    folder = request.folder
    head = CpuHead(folder, precision) if folder.spec.decoder else LogitsHead(folder)
    threads = "1 thread" if request.threads == 1 else f"{request.threads} threads"
    encoder = _cpu_encoder(request, precision)
    # Python's work is mostly by the batch, and it shows beside an encoder of small images.
    batch_size = request.batch_size or (32 if folder.spec.preprocessing.size <= 64 else 8)
    return Engine(encoder, head, batch_size, f"{instruction_set()}, {threads}")


def _cpu_encoder(request: Request, precision: str) -> Encoder:
    if request.backend == "torch":
        from .encoders.torch import TorchCpuEncoder

        return TorchCpuEncoder(request, precision)
    from .encoders.openvino import OpenVinoEncoder

    return OpenVinoEncoder(request, precision)
