"""Grading on Ray Data. One task streams the listing, and Ray spreads it over warm graders."""

from __future__ import annotations

import os
import pickle
from collections.abc import Generator, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..clock import Clock
from ..errors import BackendError, OrdfastError, one_line, require
from ..grader import Grader
from ..model.folder import DEFAULT_MODEL, ModelFolder, ModelName
from ..resources import thread_budget
from ..rows.results import Results
from .job import Job, Tally
from .journal import Entry, IdSet
from .selection import Listed, Selection, lines

_PARCEL_ITEMS, _PARCEL_BYTES = 64, 32 * 2**20
_RESTARTS = 8


class GradeBatch:
    """A callable for Ray Data's `map_batches`, which gives each actor one warm `Grader`.

    It grades `column`, which holds paths, bytes or pixels, and returns the batch's other columns
    beside the row's. An unreadable image gets an error row. `loading` goes to `ordfast.load`.
    """

    def __init__(
        self,
        model: ModelName = DEFAULT_MODEL,
        *,
        column: str = "image",
        greedy: bool = False,
        **loading: Any,
    ) -> None:
        self._column, self._greedy = column, greedy
        self._grader = Grader(
            model, **{"threads": _actor_threads(), "lone_images": False, **loading}
        )

    def __call__(self, batch: Mapping[str, Any]) -> Any:
        import pyarrow

        images = list(batch[self._column])
        rows = self._grader.predict(images, greedy=self._greedy, on_error="record")
        if len(rows) != len(images):
            raise OrdfastError(f"each value of {self._column} must be one image, not a folder")
        table = Results(rows, self._grader.grades).to_arrow()
        if not isinstance(images[0], str) or "id" in batch:  # A position in a batch names nothing.
            table = table.drop_columns("id")
        for name in batch.keys() - {self._column}:
            if name in table.column_names:
                raise OrdfastError(f"the column {name} is also one of ordfast's: rename it")
        for name in (name for name in batch.keys() if name != self._column):  # noqa: SIM118
            table = table.append_column(name, pyarrow.array(list(batch[name])))
        return table


def _actor_threads() -> int:
    import ray

    if not ray.is_initialized() or ray.get_runtime_context().get_actor_id() is None:
        return thread_budget()
    return max(1, int(ray.get_runtime_context().get_assigned_resources().get("CPU", 1)))


def run_on_ray(
    address: str | None,
    model: ModelFolder,
    loading: dict[str, Any],
    job: Job,
    done: IdSet,
    tally: Tally,
    state: Path | None,
) -> Generator[Entry, None, None]:
    """As `run_locally`. Each node must see the model and any local inputs at the same paths."""
    ray = _start(address)
    try:
        yield from _run(ray, model, loading, job, done, tally, state)
    except ray.exceptions.RayError as error:
        raise BackendError(f"Ray failed: {one_line(RuntimeError(str(error)[-400:]))}") from error
    finally:
        ray.shutdown()


def _start(address: str | None) -> Any:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    os.environ.setdefault("RAY_DATA_DISABLE_PROGRESS_BARS", "1")
    require("ray.data", "ray", "--ray")
    import logging

    import ray

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    local = {"address": "local", "include_dashboard": False, "_node_ip_address": "127.0.0.1"}
    try:
        where: dict[str, Any] = {"address": address} if address else local
        ray.init(logging_level=logging.ERROR, log_to_driver=False, **where)
    except (OSError, ValueError, RuntimeError) as error:
        raise BackendError(
            f"can't start Ray at {address or 'this machine'}: {one_line(error)}"
        ) from error
    return ray


def _run(
    ray: Any,
    model: ModelFolder,
    loading: dict[str, Any],
    job: Job,
    done: IdSet,
    tally: Tally,
    state: Path | None,
) -> Iterator[Entry]:
    resources = ray.cluster_resources()
    cpus, gpus = int(resources.get("CPU", 0)), int(resources.get("GPU", 0))
    if loading["device"].startswith("cuda") and not gpus:
        raise BackendError("the Ray cluster has no GPU")
    on_gpus = gpus > 0 and loading["device"] != "cpu" and loading["backend"] != "openvino"
    smallest = min(
        int(n["Resources"]["CPU"]) for n in ray.nodes() if n["Alive"] and "CPU" in n["Resources"]
    )
    threads = loading["threads"] or min(
        smallest, max(1, cpus // gpus) if on_gpus else max(1, min(4, cpus // 2))
    )
    if threads > smallest:
        raise BackendError(f"--threads is {threads}, but a node of the cluster has {smallest} CPUs")
    actors = max(1, min(gpus, cpus // threads) if on_gpus else cpus // threads)
    name = model.name if model.name.startswith("builtin:") else str(model.path)

    selection = job.selection
    if selection.lists:  # A pipe can be read once, and only here.
        listed = tuple(line for name in selection.lists for line in lines(name))
        selection = Selection(selection.inputs + listed, (), selection.shard)
    job = replace(job, selection=Selection(()))

    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.target_max_block_size = 1  # Each parcel leaves at once, as a block of its own.
    seed = ray.data.from_items([{"work": pickle.dumps((selection, done, os.getcwd()))}])
    dataset = seed.map_batches(
        _list, batch_size=None, num_cpus=0, max_retries=_RESTARTS
    ).map_batches(
        _Actor,
        batch_size=None,
        fn_constructor_args=(
            name,
            model.model_id,
            {**loading, "threads": threads},
            job,
            state and state.absolute(),
            os.getcwd(),
        ),
        compute=ray.data.ActorPoolStrategy(size=actors),
        num_cpus=threads,
        num_gpus=int(on_gpus),
        max_task_retries=_RESTARTS,
    )
    for batch in dataset.iter_batches(batch_size=None, prefetch_batches=0):
        for parcel in map(pickle.loads, batch["parcel"]):
            if isinstance(parcel, OrdfastError):
                raise parcel
            listed_so_far, entries, seconds = parcel
            tally.listed.found, tally.listed.skipped = listed_so_far.found, listed_so_far.skipped
            for stage, spent in seconds.items():
                tally.clock.add(stage, spent)
            yield from entries


def _parcel(contents: object) -> dict[str, list[bytes]]:
    return {"parcel": [pickle.dumps(contents)]}


def _enter(folder: str) -> None:
    if os.path.isdir(folder):  # A node with no such folder can still read URLs.
        os.chdir(folder)


def _list(batch: Mapping[str, Any]) -> Iterator[dict[str, list[bytes]]]:
    """Parcels of items. If Ray runs this again after a failure, it gives the same parcels."""
    from ..sources.remote import Download

    selection, done, folder = pickle.loads(batch["work"][0])
    _enter(folder)
    listed, items, size = Listed(), [], 0
    for item in selection.items(done, listed):
        if not isinstance(item.fetch, Download):  # An actor does its own downloading.
            size += item.taken().size
        items.append(item)
        if len(items) == _PARCEL_ITEMS or size > _PARCEL_BYTES:
            yield _parcel((listed, items))
            items, size = [], 0
    yield _parcel((listed, items))


class _Actor:
    def __init__(
        self,
        model: str,
        model_id: str,
        loading: dict[str, Any],
        job: Job,
        state: Path | None,
        folder: str,
    ) -> None:
        _enter(folder)
        self._job, self._failure = job, None
        try:
            self._grader = Grader(model, lone_images=False, **loading)
            if self._grader.model_id != model_id:
                raise BackendError(f"a node of the cluster has another model at {model}")
            self._guard = job.guard(self._grader, state)
        except OrdfastError as error:  # Raised here, Ray would restart the actor for ever.
            self._failure = error

    def __call__(self, batch: Mapping[str, Any]) -> Iterator[dict[str, list[bytes]]]:
        for listed, items in map(pickle.loads, batch["parcel"]):
            if self._failure:
                yield _parcel(self._failure)
                continue
            clock = Clock()
            entries = list(self._job.grade(self._grader, items, clock, self._guard))
            yield _parcel((listed, entries, dict(clock.seconds)))
