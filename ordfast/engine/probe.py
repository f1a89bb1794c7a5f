"""Before its first grade, a back end must give the answers that the model folder stores."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..clock import Clock
from ..errors import BackendError
from ..model.folder import ModelFolder
from .base import Backend
from .cpu import CpuBackend
from .heads.logits import LogitDecisions
from .heads.records import TreeDecisions


@dataclass(frozen=True)
class Tolerance:
    """How far a whole back end may be from PyTorch in fp32."""

    memory: float  # Root mean square, relative to the memory's own.
    logits: float  # Relative to the largest logit, or to 1 if that is less.
    probabilities: float


TOLERANCES = {
    "fp32": Tolerance(1e-3, 1e-3, 1e-3),
    "fp16": Tolerance(0.02, 0.03, 0.02),
    "bf16": Tolerance(0.08, 0.1, 0.08),
    "int8": Tolerance(0.15, 0.1, 0.08),  # The encoder from its own stored output, not from fp32's.
}


class ProbeError(BackendError):
    """The back end runs, but its results are wrong."""


def check(backend: Backend, folder: ModelFolder) -> None:
    """Run the probe through both schedules and both ways of using threads. This also warms up."""
    probe, tolerance = folder.probe, TOLERANCES[backend.precision]

    def demand(what: str, error: Any, limit: float) -> None:
        if not np.max(error) <= limit:  # NaN must fail.
            raise ProbeError(
                f"{backend.name} in {backend.precision} on {backend.device} fails the probe of "
                f"{folder.name}: {what} off by {np.max(error):.2g}, and the limit is {limit:.2g}"
            )

    count, name = len(probe["pixels"]), folder.spec.output_name
    limit = tolerance.logits * max(1.0, float(np.abs(probe["logits"]).max()))
    int8 = backend.precision == "int8"
    for start in range(0, count, backend.batch_size):
        part = slice(start, start + backend.batch_size)
        pixels, want = list(probe["pixels"][part]), {k: v[part] for k, v in probe.items()}
        outputs = [backend.encode(pixels)]
        if isinstance(backend, CpuBackend) and backend.has_wide_encoder:
            outputs.append(backend.encode(pixels, spread=True))
        if int8 or name == "memory":
            reference = folder.int8_probe[part] if int8 else want["memory"]
            errors = [_norms(output - reference) / _norms(reference) for output in outputs]
            demand(
                "the memory is" if name == "memory" else "the logits are", errors, tolerance.memory
            )
        for greedy, output in ((False, outputs[0]), (True, outputs[-1])):
            if isinstance(backend, CpuBackend):  # In int8, only fp32's memory has known decisions.
                decisions = backend.decode(want[name] if int8 else output, greedy, spread=greedy)
            else:
                decisions = backend.run(pixels, greedy, Clock(), greedy)
            if isinstance(decisions, LogitDecisions):
                demand("the logits are", np.abs(decisions.logits - want["logits"]), limit)
                stored = LogitDecisions(want["logits"], folder.spec, greedy).probabilities
                demand("the probabilities are", np.abs(stored - want["probabilities"]), 1e-4)
                continue
            for what, error in _errors(decisions, want["logits"], want["margins"], folder).items():
                demand(what, error, limit * (1 if what == "the logits are" else 2))
            demand("the probabilities are", _inconsistency(decisions, folder), 1e-4)


def _norms(memory: NDArray[Any]) -> NDArray[Any]:
    return np.sqrt(np.square(memory, dtype=float).reshape(len(memory), -1).sum(1)) + 1e-12


def _errors(
    decisions: TreeDecisions, logits: NDArray[Any], margins: NDArray[Any], folder: ModelFolder
) -> dict[str, Any]:
    """Against the reference, at the nodes that the back end went through."""
    path = decisions.path
    if not ((path >= -1) & (path < folder.tree.grades - 1)).all() or (path[:, 0] != 0).any():
        return {"the path is": np.inf}
    images, steps = np.nonzero(path >= 0)
    splits = path[images, steps]
    gaps = np.abs(decisions.margins - margins)
    return {
        "the logits are": np.abs(decisions.step_logits[images, steps] - logits[images, splits]),
        "the margins are": gaps[images, splits] if decisions.greedy else gaps,
    }


def _inconsistency(decisions: TreeDecisions, folder: ModelFolder) -> float:
    """How far the grade and the probabilities are from what the back end's own margins imply."""
    tree, worst = folder.tree, [0.0]
    for image, grade in enumerate(decisions.grade):
        if not 0 <= grade < tree.grades:
            return np.inf
        expected = np.ones(tree.grades)
        for margin, index in zip(decisions.margins[image], tree.splits, strict=True):
            node = tree.nodes[index]
            left = (1 + np.tanh(margin / folder.spec.temperature / 2)) / 2
            expected[node.first : node.middle] *= left
            expected[node.middle : node.end] *= 1 - left
            if node.first <= grade < node.end:  # The walk took the likelier side.
                worst.append(0.5 - left if grade < node.middle else left - 0.5)
        worst.append(abs(expected[grade] - decisions.confidence[image]))
        if not decisions.greedy:
            worst.append(np.abs(expected - decisions.probabilities[image]).max())
    return float(np.max(worst))
