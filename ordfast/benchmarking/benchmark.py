"""Every back end and precision that runs a model here, timed in turns."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from ..engine.choice import BACKENDS, PRECISIONS
from ..engine.gpu import why_unavailable
from ..engine.processor import instruction_set, kernels
from ..errors import BackendError, InputError, MissingExtraError
from ..grader import Grader
from ..model.folder import ModelFolder
from ..text import Printable, Table
from .contestant import Contestant
from .sample import sample_of
from .timing import RUNS_FOR_A_TAIL, Times

_STAGES = {  # With the clock's own. A GPU encodes and decodes in one go.
    "reading": ("listing", "reading"),
    "encoding": ("encoding", "GPU"),
    "decoding": ("decoding",),
}
_LEAST_JOBS = 3
_COLUMNS = {
    "images_per_second": ("Images/s", "{:,.1f}"),
    "median_ms": ("Median ms", "{:,.1f}"),
    "p99_ms": ("p99 ms", "{:,.1f}"),
    "start_seconds": ("Start s", "{:.2f}"),
    "memory_mb": ("Memory MB", "{:,.0f}"),
    **{f"{stage}_share": (stage.capitalize(), "{:.0%}") for stage in _STAGES},
}


@dataclass(repr=False)
class Benchmark(Printable):
    scores: dict[str, Any]
    warnings: list[str] = field(default_factory=list)

    def _blocks(self) -> Iterator[str | Table]:
        facts = self.scores
        yield (
            f"{facts['model']} ({facts['model_id']}) on {facts['images']}. "
            f"CPU threads: {facts['threads']}, with the instruction set {facts['instruction_set']}"
        )
        header = ["Runs on", "Precision", *(title for title, _ in _COLUMNS.values())]
        yield [header, *map(_cells, facts["rows"])]
        yield "* is what these options choose. Median and p99 are for one image alone."
        yield "Start is from a new process to its first grade. Memory is that process's peak."
        if any(row["p99_ms"] is None for row in facts["rows"]):
            yield f"A p99 needs {RUNS_FOR_A_TAIL} runs: raise --seconds for the rows that lack one."


def _cells(row: dict[str, Any]) -> list[str]:
    place = f"{row['device']}, {row['backend']}{' *' * row['default']}"
    figures = ("" if row[k] is None else form.format(row[k]) for k, (_, form) in _COLUMNS.items())
    return [place, row["precision"], *figures]


def benchmark(
    inputs: Sequence[str], model: str, seconds: float, say: Callable[[str], None], **loading: Any
) -> Benchmark:
    """`loading` has `Grader`'s options. A device, back end or precision narrows the rows."""
    folder = ModelFolder(model)  # One in S3 is fetched once, and not for each row.
    if len(folder.members) > 1 and not inputs:
        raise InputError(f"how fast {model} is depends on how hard the images are: name some")
    with Grader(folder.path, report=say, **loading) as grader:
        sample = sample_of(inputs, grader)
    ways, passed_over = _ways(grader, loading, say)
    say(f"Timing {', '.join(way['backend'] + ' in ' + way['precision'] for way in ways)}")
    with ExitStack() as stack:
        contestants = [
            stack.enter_context(closing(Contestant(grader.model, way, sample.images)))
            for way in ways
        ]
        _race(contestants, seconds)
        rows = [_row(way, one, way is ways[0]) for way, one in zip(ways, contestants, strict=True)]
    return Benchmark(
        {
            "model": model,
            "model_id": grader.model_id,
            "images": sample.description,
            "threads": grader.threads,
            "instruction_set": instruction_set(),
            "rows": rows,
            "not_run": passed_over,
        }
    )


def _ways(
    chosen: Grader, loading: dict[str, Any], say: Callable[[str], None]
) -> tuple[list[dict[str, Any]], dict[str, str]]:
    """Those that load and pass the probe, the chosen one first; and why the others don't.

    Loading each also fills the cache, so that no timed start has to build anything.
    """

    def allowed(option: str, values: Sequence[str]) -> list[str]:
        return (
            [v for v in values if v != "auto"] if loading[option] == "auto" else [loading[option]]
        )

    first = (chosen.device, chosen.backend, chosen.precision)
    devices = allowed("device", ["cpu"] if why_unavailable(0) else ["cuda", "cpu"])
    ways, passed_over = {first: first}, {}
    for way in product(devices, allowed("backend", BACKENDS), allowed("precision", PRECISIONS)):
        device, backend, precision = way
        if way == first:
            continue
        try:
            if precision == "bf16" and not kernels().bf16:
                raise BackendError("this processor has no bf16 instructions")
            options: dict[str, Any] = loading | {
                "device": device,
                "backend": backend,
                "precision": precision,
            }
            with Grader(chosen.model, report=say, **options) as grader:
                ways.setdefault((grader.device, grader.backend, grader.precision), way)
        except (BackendError, MissingExtraError) as error:
            passed_over[" ".join(way)] = str(error)
    names = ("device", "backend", "precision")
    return [loading | dict(zip(names, way, strict=True)) for way in ways], passed_over


def _race(contestants: list[Contestant], seconds: float) -> None:
    """Half of the time is for each kind of run. The first contestant always gets its p99."""
    end = time.perf_counter() + seconds / 2
    while late := [
        c for c in contestants if time.perf_counter() < end or len(c.jobs) < _LEAST_JOBS
    ]:
        for contestant in late:
            contestant.time_jobs()
    end, late = time.perf_counter() + seconds / 2, contestants
    while late:
        for contestant in late:
            contestant.time_lone_images()
        in_time = contestants if time.perf_counter() < end else contestants[:1]
        late = [contestant for contestant in in_time if len(contestant.lone) < RUNS_FOR_A_TAIL]


def _row(way: dict[str, Any], contestant: Contestant, default: bool) -> dict[str, Any]:
    jobs, lone = Times.of(contestant.jobs), Times.of(contestant.lone)
    clock, memory = contestant.ask("stages"), contestant.ask("memory")
    spent = {stage: sum(clock.get(part, 0) for part in parts) for stage, parts in _STAGES.items()}
    return {
        **{name: way[name] for name in ("device", "backend", "precision")},
        "default": default,
        "images_per_second": contestant.images_a_job / jobs.median,
        "spread": jobs.spread,
        "median_ms": 1000 * lone.median,
        "p99_ms": lone.p99 and 1000 * lone.p99,
        "lone_runs": len(contestant.lone),
        "start_seconds": contestant.start_seconds,
        "memory_mb": memory and memory / 1e6,
        **{f"{stage}_share": own / sum(spent.values()) or None for stage, own in spent.items()},
    }
