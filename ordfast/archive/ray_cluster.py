"""Starting or joining a Ray cluster, and sharing its CPUs and GPUs out among graders."""

from __future__ import annotations

import logging
import os
import shutil
import site
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import BackendError, one_line, require

Resources = Mapping[str, float]

_LOCAL = {
    "address": "local",
    "include_dashboard": False,
    "resources": {"TPU": 0},  # Ray asks a metadata address about any TPU that it counts.
    "_node_ip_address": "127.0.0.1",
}


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """The `ray` module, joined to the cluster at `address`, or else to a new one on loopback."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    os.environ.setdefault("RAY_DATA_DISABLE_PROGRESS_BARS", "1")
    if address is None:
        # Read on import. Or Ray finds its address by a route to 8.8.8.8, and listens on that.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    require("ray.data", "ray", "--ray")
    import ray

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    # For a small job, Ray advises a setting that the command's user can't reach.
    warnings.filterwarnings("ignore", "The minimum number of concurrent actors")
    where: dict[str, Any] = {"address": address} if address else _LOCAL
    with ExitStack() as stack:
        home = None if address else stack.enter_context(_quiet_home())
        try:
            ray.init(logging_level=logging.ERROR, log_to_driver=False, **where)
        except (OSError, ValueError, RuntimeError) as error:
            raise BackendError(
                f"can't start Ray at {address or 'this machine'}: {one_line(error)}"
            ) from error
        if home:  # Not before now: a Ray that half started may have a process yet to read it.
            stack.callback(shutil.rmtree, home, ignore_errors=True)
        stack.callback(ray.shutdown)
        try:
            yield ray
        except ray.exceptions.RayError as error:
            cause = one_line(RuntimeError(str(error)[-400:]))  # A remote traceback ends with it.
            raise BackendError(f"Ray failed: {cause}") from error


@contextmanager
def _quiet_home() -> Iterator[Path]:
    """A home folder that keeps a new cluster off the network, and out of the user's own.

    Even with usage statistics off, Ray asks cloud metadata addresses which cloud it is in, unless
    it finds a cluster's config in the home folder.
    """
    home, real = Path(tempfile.mkdtemp(prefix="ordfast-ray-")), str(Path.home())
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    os.environ.setdefault("PYTHONUSERBASE", site.getuserbase())  # For `pip install --user`.
    os.environ["HOME"] = str(home)
    try:
        yield home
    finally:
        os.environ["HOME"] = real


def alive_nodes(ray: Any) -> list[Resources]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def needs_gpu(loading: Mapping[str, Any]) -> bool:
    return (
        loading["device"].startswith("cuda")
        or loading["backend"] == "tensorrt"
        or loading["precision"] == "fp16"
    )


def _may_use_gpu(loading: Mapping[str, Any]) -> bool:
    return (
        loading["device"] != "cpu"
        and loading["backend"] in ("auto", "tensorrt", "torch")
        and loading["precision"] in ("auto", "fp32", "fp16")
    )


@dataclass(frozen=True)
class Plan:
    """How many graders the cluster has room for now, and what each one reserves."""

    actors: int
    threads: int
    gpus: int

    def __str__(self) -> str:
        return f"graders: {self.actors}, CPUs for each: {self.threads}, GPUs for each: {self.gpus}"

    @classmethod
    def of(cls, nodes: Sequence[Resources], loading: Mapping[str, Any]) -> Plan:
        workers = [node for node in nodes if node.get("CPU", 0) >= 1]
        with_gpus = [node for node in workers if node.get("GPU", 0) >= 1]
        if needs_gpu(loading) and not with_gpus:
            raise BackendError("the Ray cluster has no GPU")
        if not workers:
            raise BackendError("the Ray cluster has no node with a CPU")
        on_gpus = needs_gpu(loading) or (bool(with_gpus) and _may_use_gpu(loading))
        if on_gpus:
            cpus = [int(node["CPU"]) for node in with_gpus]
            share = min(int(node["CPU"] // node["GPU"]) for node in with_gpus)
        else:
            cpus = [int(node["CPU"]) for node in workers]
            share = min(4, sum(cpus) // 2, *cpus)
        threads = loading["threads"] or max(1, share)
        if threads > max(cpus):
            raise BackendError(
                f"--threads is {threads}, but the cluster's largest node has {max(cpus)} CPUs"
            )
        slots = [count // threads for count in cpus]
        if on_gpus:
            slots = [min(fit, int(node["GPU"])) for fit, node in zip(slots, with_gpus, strict=True)]
        return cls(sum(slots), threads, int(on_gpus))
