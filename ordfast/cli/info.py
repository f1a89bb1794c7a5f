"""`ordfast info`."""

from __future__ import annotations

import json
import platform
from importlib import metadata
from typing import Annotated, Any

import msgspec
import typer

from .. import __version__, _native
from ..engine.cache import cache_folder
from ..engine.choice import preferred_on_cpu
from ..engine.gpu import why_unavailable
from ..engine.processor import instruction_set
from ..model.folder import DEFAULT_MODEL, ModelFolder
from ..resources import thread_budget
from .terminal import AsJson, harmless

_PACKAGES = "openvino tensorrt tensorrt-rtx-cu13 torch pillow pydicom pillow-heif s3fs ray".split()


def command(
    model: Annotated[
        str, typer.Argument(help="A model folder to check and describe.")
    ] = DEFAULT_MODEL,
    as_json: AsJson = False,
) -> None:
    """Describe a model, what was built, and what this machine has.

    Example: ordfast info knee-model --json
    """
    folder = ModelFolder(model)
    for member in dict.fromkeys([folder, folder.first]):
        for name in member.files:
            member.read(name)
    described = {"model": folder.name, "model_id": folder.model_id}
    backend, reason = preferred_on_cpu(folder)
    facts = {
        **described,
        **msgspec.to_builtins(folder.spec),
        **_student(folder),
        **machine(),
        "cpu_backend": backend,
        "chosen_because": reason,
        "int8_backends": folder.int8_backends,
        "cache": str(cache_folder()),
    }
    if as_json:
        print(json.dumps(facts))
        return
    for name, value in facts.items():
        if name not in ("checksums", "training"):
            print(harmless(f"{name + ':':<18}{_text(value)}"))


def _student(folder: ModelFolder) -> dict[str, Any]:
    if folder.student is None:
        return {}
    spec = folder.student.spec
    return {"student": {"backbone": spec.backbone, "size": spec.preprocessing.size}}


def machine() -> dict[str, Any]:
    missing = why_unavailable(0)
    found = [] if missing else map(_native.cuda.device_info, range(_native.cuda.device_count()))
    return {
        "version": __version__,
        "platform": f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
        "threads": thread_budget(),
        "instruction_set": instruction_set(),
        "instruction_sets": _native.instruction_sets(),
        "cuda_targets": _native.cuda_targets,
        "gpus": [
            f"{gpu.name} (sm_{gpu.major}{gpu.minor}, {gpu.memory >> 30} GiB)" for gpu in found
        ],
        "no_gpu_because": missing,
        "packages": {name: _version(name) for name in _PACKAGES},
    }


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _text(value: Any) -> str:
    if isinstance(value, dict):
        shown = {k: v for k, v in value.items() if v is not None and not isinstance(v, list)}
        return ", ".join(f"{key} {_text(inner)}" for key, inner in shown.items()) or "none"
    if isinstance(value, list | tuple) and all(isinstance(inner, str) for inner in value):
        return ", ".join(value) or "none"
    return f"{value:.4g}" if isinstance(value, float) else "none" if value is None else str(value)
