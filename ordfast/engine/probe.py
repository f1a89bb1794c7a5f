"""Before its first grade, an engine must give the answers that the model folder stores."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..clock import Clock
from ..errors import BackendError
from ..model.folder import ModelFolder, Tensors
from ..model.spec import ModelSpec
from .distributions import log_probabilities
from .engine import Engine
from .prediction import Floats, Prediction, Wanted

Finding = tuple[str, Any, float]  # What was compared, how far off it is, and the limit.

_ROUNDING = 1e-4  # Between two ways to work out one probability from the same numbers.


@dataclass(frozen=True)
class Tolerance:
    """How far a whole engine may be from PyTorch in fp32."""

    memory: float  # Root mean square, relative to the memory's own.
    logits: float  # Relative to the largest logit, or to 1 if that is less.
    probabilities: float


TOLERANCES = {
    "fp32": Tolerance(1e-3, 1e-3, 1e-3),
    "int16": Tolerance(0.01, 0.01, 0.01),
    "fp16": Tolerance(0.02, 0.03, 0.02),
    "bf16": Tolerance(0.08, 0.1, 0.08),
    "int8": Tolerance(0.15, 0.1, 0.08),  # The encoder from its own stored output, not from fp32's.
}


class ProbeError(BackendError):
    """The engine runs, but its results are wrong."""


def check(engine: Engine, folder: ModelFolder) -> None:
    """Run the probe through both schedules, on one thread and on all. This also warms up."""
    encoder = engine.encoder
    for what, error, limit in _findings(engine, folder):
        if not np.max(error) <= limit:  # NaN must fail.
            raise ProbeError(
                f"{encoder.name} in {encoder.precision} on {engine.device} fails the probe of "
                f"{folder.name}: {what} off by {np.max(error):.2g}, and the limit is {limit:.2g}"
            )


def probabilities_of(answers: Tensors, spec: ModelSpec) -> Floats:
    """What the margins or the logits among a probe's answers imply."""
    margins = answers["margins" if spec.decoder else "logits"]
    return np.exp(log_probabilities(margins, spec, spec.temperature))


def _findings(engine: Engine, folder: ModelFolder) -> Iterator[Finding]:
    probe, encoder = folder.probe, engine.encoder
    if "probabilities" in probe:  # Format 1 has none for Ord2Seq.
        implied = probabilities_of(probe, folder.spec)
        yield "the probabilities are", np.abs(implied - probe["probabilities"]), _ROUNDING
    int8 = folder.int8_probe(encoder.name) if encoder.precision == "int8" else None
    for start in range(0, len(probe["pixels"]), engine.batch_size):
        part = slice(start, start + engine.batch_size)
        want = {name: values[part] for name, values in probe.items()}
        for threads in sorted({1, encoder.lone_threads}):
            if int8:
                stored = {name: values[part] for name, values in int8.items()}
                yield from _of_int8(engine, folder, want, stored, threads)
            else:
                yield from _of_floats(engine, folder, want, threads)
    if engine.graph_sizes:
        yield from _of_graphs(engine, folder, int8)


def _of_graphs(engine: Engine, folder: ModelFolder, int8: Tensors | None) -> Iterator[Finding]:
    """A GPU runs other code for each batch size, so each one grades the probe in every place."""
    probe, tolerance = folder.probe, TOLERANCES[engine.encoder.precision]
    answers = {name: values for name, values in probe.items() if name != "memory"}
    memory = (int8 or probe).get("memory")
    if int8:  # The head has passed, so it can say what follows from the stored memory.
        decoded = [
            engine.head.decode(one[None].astype(np.float32), False) for one in int8["memory"]
        ]
        name = "margins" if folder.spec.decoder else "logits"
        answers[name] = np.concatenate([getattr(one, name) for one in decoded])
    for turn, (size, greedy) in enumerate(itertools.product(engine.graph_sizes, (False, True))):
        # The images move on each time, so that what the last run left behind is no right answer.
        images = (turn + np.arange(size)) % len(probe["pixels"])
        want = {name: values[images] for name, values in answers.items()}
        got = engine.run(want["pixels"], Wanted(greedy, pooled=True), Clock())
        findings: list[Finding] = []
        if int8:
            findings += [
                ("the probabilities are", _gaps(got, want, folder), tolerance.probabilities)
            ]
        else:
            findings += _of_prediction(got, want, folder, tolerance)
        if memory is not None and got.pooled is not None:
            # Against the tokens' size, since their mean can be close to 0.
            gaps = _norms(got.pooled - memory.mean(1)[images]) * memory.shape[1] ** 0.5
            findings.append(
                ("the pooled memory is", gaps / _norms(memory)[images], tolerance.memory)
            )
        for what, error, limit in findings:
            yield f"in a batch of {size}, {what}", error, limit


def _of_floats(
    engine: Engine, folder: ModelFolder, want: Tensors, threads: int
) -> Iterator[Finding]:
    tolerance = TOLERANCES[engine.encoder.precision]
    memory = engine.encoder.encode(want["pixels"], threads)
    if "memory" in want:
        yield "the memory is", _relative(memory, want["memory"]), tolerance.memory
    for greedy in (False, True):
        got = engine.head.decode(memory, greedy, threads)
        yield from _of_prediction(got, want, folder, tolerance)


def _of_int8(
    engine: Engine, folder: ModelFolder, want: Tensors, stored: Tensors, threads: int
) -> Iterator[Finding]:
    """`stored` is what the int8 encoder gave when it was made."""
    tolerance, head = TOLERANCES["int8"], engine.head
    memory = engine.encoder.encode(want["pixels"], threads)
    got = head.decode(memory, False, threads)
    if "memory" in stored:
        yield "the memory is", _relative(memory, stored["memory"]), tolerance.memory
        expected = head.decode(stored["memory"].astype(np.float32), False, threads).probabilities
    else:
        yield "the logits are", _relative(got.logits, stored["logits"]), tolerance.memory
        expected = probabilities_of(stored, folder.spec)
    if "memory" in want:  # Only fp32's memory has known decisions.
        for greedy in (False, True):
            exact = head.decode(want["memory"], greedy, threads)
            yield from _of_prediction(exact, want, folder, tolerance)
    assert got.probabilities is not None and expected is not None
    yield "the probabilities are", np.abs(got.probabilities - expected), tolerance.probabilities


def _of_prediction(
    got: Prediction, want: Tensors, folder: ModelFolder, tolerance: Tolerance
) -> Iterator[Finding]:
    limit = tolerance.logits * max(1.0, float(np.abs(folder.probe["logits"]).max()))
    if folder.spec.decoder:
        yield from _of_walk(got, want, folder, limit)
    else:
        yield "the logits are", np.abs(got.logits - want["logits"]), limit
    yield "the probabilities are", _gaps(got, want, folder), tolerance.probabilities


def _of_walk(
    got: Prediction, want: Tensors, folder: ModelFolder, limit: float
) -> Iterator[Finding]:
    """Against the reference at the nodes that the engine went through, and against itself."""
    path, margins, tree = got.path, got.margins, folder.tree
    assert path is not None and margins is not None
    if not ((path >= -1) & (path < tree.grades - 1)).all() or (path[:, 0] != 0).any():
        yield "the path is", np.inf, 0
    images, steps = np.nonzero(path >= 0)
    splits = path[images, steps]
    gaps = np.abs(margins - want["margins"])
    yield (
        "the logits are",
        np.abs(got.logits[images, steps] - want["logits"][images, splits]),
        limit,
    )
    yield "the margins are", gaps[images, splits] if got.probabilities is None else gaps, 2 * limit
    yield "the probabilities are", _gaps(got, {"margins": margins}, folder), _ROUNDING
    middles = np.array([tree.nodes[node].middle for node in tree.splits])
    towards = np.where(got.walk[images] < middles[splits], 1, -1) * margins[images, splits]
    yield "the walk is", -towards, _ROUNDING  # It must take the likelier side.


def _gaps(got: Prediction, answers: Tensors, folder: ModelFolder) -> Any:
    """How far the confidence and the probabilities are from what `answers` imply."""
    expected = probabilities_of(answers, folder.spec)
    if not ((got.walk >= 0) & (got.walk < expected.shape[1])).all():
        return np.inf
    gaps = np.abs(got.confidence - expected[np.arange(len(got)), got.walk])
    if got.probabilities is None:
        return gaps
    return np.maximum(gaps, np.abs(got.probabilities - expected).max(1))


def _relative(got: Floats, want: Floats) -> Floats:
    return _norms(got - want) / _norms(want)


def _norms(values: Floats) -> Floats:
    return np.sqrt(np.square(values, dtype=float).reshape(len(values), -1).sum(1)) + 1e-12
