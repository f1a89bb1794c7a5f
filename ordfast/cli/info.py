"""`ordfast info`."""

from __future__ import annotations

import json
import platform
from collections.abc import Iterator
from importlib import metadata
from typing import Annotated, Any

import msgspec
import typer

from .. import __version__, _native
from ..engine.choice import preferred_on_cpu
from ..engine.gpu import why_unavailable
from ..engine.processor import instruction_set
from ..model.folder import DEFAULT_MODEL, ModelFolder
from ..resources import cache_folder, thread_budget
from ..rows.wording import about_model, member_facts
from ..text import harmless
from .terminal import AsJson

_PACKAGES = "openvino tensorrt tensorrt-rtx-cu13 torch pillow pydicom pillow-heif s3fs ray".split()


def command(
    model: Annotated[
        str | None,
        typer.Argument(help=f"A model folder to check and describe. By default, {DEFAULT_MODEL}."),
    ] = None,
    named: Annotated[
        list[str] | None, typer.Option("--model", metavar="DIR", help="The same, as an option.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Describe a model, what was built, and what this machine has.

    Example: ordfast info knee-model --json
    """
    models = {*(named or ()), *([] if model is None else [model])}
    if len(models) > 1:
        raise typer.BadParameter("name one model")
    folder = ModelFolder(models.pop() if models else DEFAULT_MODEL)
    for member in folder.members:
        for name in member.files:
            member.read(name)
    backend, reason = preferred_on_cpu(folder)
    facts = {
        "model": folder.name,
        "model_id": folder.model_id,
        **msgspec.to_builtins(folder.spec),
        **member_facts(folder),
        **machine(),
        "cpu_backend": backend,
        "chosen_because": reason,
        "int8_backends": folder.int8_backends,
        "cache": str(cache_folder()),
    }
    if as_json:
        print(json.dumps(facts))
        return
    for line in (*_about_the_model(folder), "", *_about_the_machine(facts)):
        print(harmless(line))


def _about_the_model(folder: ModelFolder) -> Iterator[str]:
    spec, calibration = folder.spec, folder.spec.calibration
    yield about_model(folder.name, folder.model_id, spec)
    yield f"Grades, lowest first: {', '.join(spec.grades)}"
    for member in folder.members:
        height, width = member.spec.preprocessing.sides
        yield (
            f"Network: {member.spec.backbone} with the {member.spec.head} head, on images of "
            f"{height} x {width} pixels"
        )
    if point := calibration and calibration.operating_point:
        yield (
            f"Flags a probability of {point.threshold:g} or more that the grade is at least "
            f"{point.at_least}"
        )
    match spec.scores.get("val"):
        case {"count": int(count), "accuracy": float(accuracy), "mae": float(error)}:
            yield (
                f"On its {count:,} validation images: {accuracy:.1%} right, and off by "
                f"{error:.2f} grades on average"
            )
    if folder.int8_backends:
        yield f"Quantised to int8 for: {', '.join(folder.int8_backends)}"


def _about_the_machine(facts: dict[str, Any]) -> Iterator[str]:
    yield f"ordfast {facts['version']} on {facts['platform']}"
    yield f"CPU threads: {facts['threads']}, with the instruction set {facts['instruction_set']}"
    yield f"Back end on the CPU: {facts['cpu_backend']}, because {facts['chosen_because']}"
    gpus, missing = ", ".join(facts["gpus"]), facts["no_gpu_because"]
    yield f"No GPU: {missing}" if missing else f"GPUs: {gpus}"
    if facts["cuda_targets"]:
        yield f"Built with CUDA for: {facts['cuda_targets']}"
    yield f"Cache: {facts['cache']}"
    yield "--json gives every setting, and the libraries' versions."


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
