"""Grading on Ray Data. One task streams the listing, and Ray spreads it over warm graders."""

from __future__ import annotations

import os
import pickle
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..clock import Clock
from ..errors import BackendError, OrdfastError
from ..grading import BaseGrader
from ..model.folder import ModelFolder
from ..sources.item import Item
from .ids import IdSet
from .job import Job, Tally
from .models import Models
from .ray_cluster import Plan, alive_nodes, connected, needs_gpu
from .segments import Entry
from .selection import Listed, Selection, lines

_PARCEL_ITEMS, _PARCEL_BYTES = 64, 32 * 2**20
_PARCELS_FOR_A_GPU = 16  # As one. A GPU idles at the start and the end of each.
_MOST_ATTEMPTS = 9
_MINUTES_FOR_A_WORKER = 10
_LISTING = -1  # A parcel is known by its first item's position, and the listing by this.


@contextmanager
def on_ray(
    address: str | None, models: Models, loading: dict[str, Any], report: Callable[[str], None]
) -> Iterator[RayRunner]:
    """Each node must see a local model and any local inputs at the same paths."""
    home = None if address else Path.home()
    setup = _Setup(models.places, models.model_id, loading, os.getcwd(), home)
    with connected(address) as ray:
        yield RayRunner(ray, setup, report, grows=address is not None)


@dataclass(frozen=True)
class _Setup:
    """What a worker needs in order to read and grade as the command's own process would."""

    models: tuple[str, ...]
    model_id: str
    loading: dict[str, Any]
    folder: str
    home: Path | None  # A local cluster is started in another, which has no credentials or cache.

    def enter(self) -> None:
        if self.home:
            os.environ["HOME"] = str(self.home)
        if os.path.isdir(self.folder):  # A node with no such folder can still read URLs.
            os.chdir(self.folder)

    def load(self) -> BaseGrader[Any]:
        self.enter()
        grader = Models.of(self.models).load(**self.loading)
        if grader.model_id != self.model_id:
            raise BackendError(
                f"a node of the cluster has another model at {', '.join(self.models)}"
            )
        return grader

    def with_loading(self, **changes: Any) -> _Setup:
        return replace(self, loading=self.loading | changes)


class RayRunner:
    """A `Runner` whose graders all use one precision, however the nodes differ."""

    def __init__(
        self, ray: Any, setup: _Setup, report: Callable[[str], None], *, grows: bool
    ) -> None:
        self._ray, self._setup, self._grows = ray, setup, grows
        if not any("CPU" in node for node in alive_nodes(ray)):
            report("Waiting for the Ray cluster to start a worker")
            self._wait_for_a_worker()
        # Only a worker knows what `auto` comes to, and whether it has the means to use a GPU.
        is_open = setup.loading["precision"] in ("auto", "int8")
        if is_open or Plan.of(alive_nodes(ray), setup.loading).gpus:
            self._setup = setup.with_loading(**self._ask_a_worker())
        self._plan = Plan.of(alive_nodes(ray), self._setup.loading)
        self.precision: str = self._setup.loading["precision"]
        self.backend: str = self._setup.loading["backend"]
        self.description = f"{self.precision}, {self._plan}"

    def run(
        self, job: Job, done: IdSet, tally: Tally, state: Path | None
    ) -> Generator[Entry, None, None]:
        for batch in self._dataset(job, done, state).iter_batches(
            batch_size=None, prefetch_batches=0
        ):
            for parcel in map(pickle.loads, batch["parcel"]):
                if isinstance(parcel, OrdfastError):
                    raise parcel
                listed, entries, seconds, counts = parcel
                tally.clock.count(counts)
                tally.listed.found, tally.listed.skipped = listed.found, listed.skipped
                tally.listed.tables = listed.tables
                for stage, spent in seconds.items():
                    tally.clock.add(stage, spent)
                yield from entries

    def _wait_for_a_worker(self) -> None:
        """A task that waits for a node is what makes an autoscaler start one."""
        loading = self._setup.loading
        needs = {"num_cpus": loading["threads"] or 1, "num_gpus": int(needs_gpu(loading))}
        task = self._ray.remote(_arrive).options(**needs).remote()
        ready, _ = self._ray.wait([task], timeout=60 * _MINUTES_FOR_A_WORKER)
        if not ready:
            raise BackendError(
                f"the Ray cluster started no worker in {_MINUTES_FOR_A_WORKER} minutes"
            )

    def _ask_a_worker(self) -> dict[str, str]:
        plan = Plan.of(alive_nodes(self._ray), self._setup.loading)
        # One call for each process, so that the worker gives its memory back.
        task = self._ray.remote(max_calls=1)(_choices).options(
            num_cpus=plan.threads, num_gpus=plan.gpus
        )
        answer = self._ray.get(task.remote(self._setup.with_loading(threads=plan.threads)))
        if isinstance(answer, OrdfastError):
            raise answer
        return answer

    def _dataset(self, job: Job, done: IdSet, state: Path | None) -> Any:
        ray, plan, selection = self._ray, self._plan, job.selection
        if selection.lists:  # A pipe can be read once, and only here.
            listed = tuple(line for name in selection.lists for line in lines(name))
            selection = Selection(selection.inputs + listed, (), selection.shard)
        setup = self._setup.with_loading(threads=plan.threads)
        counter = ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=-1)(_Attempts)
        self._attempts = attempts = counter.remote(
            _MOST_ATTEMPTS
        )  # It lives as long as this handle.

        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order = True
        context.target_max_block_size = 1  # Each parcel leaves at once, as a block of its own.
        seed = ray.data.from_items([{"work": pickle.dumps((selection, done, state is not None))}])
        listing = setup, attempts, _PARCELS_FOR_A_GPU if plan.gpus else 1
        parcels = seed.map_batches(_list, batch_size=1, fn_args=listing, num_cpus=0)
        return parcels.map_batches(
            _Actor,
            batch_size=1,
            fn_constructor_args=(
                setup,
                replace(job, selection=Selection(())),
                state and state.absolute(),
                attempts,
            ),
            compute=ray.data.ActorPoolStrategy(
                min_size=plan.actors, max_size=None if self._grows else plan.actors
            ),
            num_cpus=plan.threads,
            num_gpus=plan.gpus,
        )


class _Attempts:
    """Ray Data runs a task whose worker died again and again, so the limit is counted here."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._begun: Counter[int] = Counter()

    def begin(self, number: int) -> str | None:
        """Why that work may not begin again, if it may not."""
        self._begun[number] += 1
        if self._begun[number] > self._most:
            return f"a Ray worker died {self._most} times"
        return None

    def end(self, number: int) -> None:
        del self._begun[number]


def _begin(attempts: Any, number: int, what: str) -> None:
    import ray

    if refusal := ray.get(attempts.begin.remote(number)):
        raise BackendError(f"{refusal} while {what}")


def _arrive() -> None:
    pass


def _choices(setup: _Setup) -> dict[str, str] | OrdfastError:
    """What `auto` comes to on a worker."""
    try:
        with setup.load() as grader:
            chosen = {"precision": grader.precision, "device": grader.device.partition(":")[0]}
            # Each back end has an int8 of its own. Of two networks, each may need another.
            is_single = all(len(ModelFolder(model).members) == 1 for model in setup.models)
            pinned = "int8" in grader.precision and is_single
            return chosen | ({"backend": grader.backend} if pinned else {})
    except OrdfastError as error:
        return error


def _parcel(contents: object) -> dict[str, list[bytes]]:
    return {"parcel": [pickle.dumps(contents)]}


def _list(
    batch: Mapping[str, Any], setup: _Setup, attempts: Any, joined: int
) -> Iterator[dict[str, list[bytes]]]:
    """Parcels of items. If Ray runs this again after a failure, it gives the same parcels."""
    from ..sources.remote import Download

    _begin(attempts, _LISTING, "listing the inputs")
    selection, done, stamped = pickle.loads(batch["work"][0])
    setup.enter()
    listed, items, size = Listed(), [], 0
    for item in selection.items(done, listed, stamped=stamped):
        if not isinstance(item.fetch, Download):  # An actor does its own downloading.
            size += item.taken().size
        items.append(item)
        if len(items) == joined * _PARCEL_ITEMS or size > joined * _PARCEL_BYTES:
            yield _parcel((Listed(listed.found, listed.skipped), items))
            items, size = [], 0
    yield _parcel((listed, items))


class _Actor:
    def __init__(self, setup: _Setup, job: Job, state: Path | None, attempts: Any) -> None:
        self._job, self._attempts, self._failure = job, attempts, None
        try:
            self._grader = setup.load()
            self._guard = job.guard(self._grader, state)
        except OrdfastError as error:  # Raised here, Ray would restart the actor for ever.
            self._failure = error

    def __call__(self, batch: Mapping[str, Any]) -> Iterator[dict[str, list[bytes]]]:
        for listed, items in map(pickle.loads, batch["parcel"]):
            try:
                yield _parcel(self._failure or self._graded(listed, items))
            except OrdfastError as error:
                yield _parcel(error)

    def _graded(self, listed: Listed, items: list[Item]) -> tuple[Any, ...]:
        if not items:
            return listed, [], {}, {}
        number, clock = items[0].position, Clock()
        span = items[0].id if len(items) == 1 else f"{items[0].id} to {items[-1].id}"
        _begin(self._attempts, number, f"grading {span}")
        entries = list(self._job.grade(self._grader, items, clock, self._guard))
        self._attempts.end.remote(number)
        return listed, entries, dict(clock.seconds), clock.counts
