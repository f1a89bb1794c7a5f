"""The threads, the memory and the cache folder that this process may really use."""

from __future__ import annotations

import ctypes
import math
import os
import platform
from collections.abc import Iterator
from pathlib import Path

from .errors import OptionError

MOST_THREADS = 1024


def check_threads(threads: int | None) -> None:
    if threads is not None and threads > MOST_THREADS:
        raise OptionError(f"threads may be at most {MOST_THREADS:,}, not {threads:,}")


def thread_budget(root: Path = Path("/")) -> int:
    """The lower of the CPU affinity and the cgroup quota, rounded up."""
    affinity = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [affinity or 1]
    for folder in _cgroups(root, "cpu"):
        quota = _text(folder / "cpu.max").split() or [
            _text(folder / f"cpu.cfs_{part}_us") for part in ("quota", "period")
        ]
        if all(part.isdigit() for part in quota):  # No limit is "max" or -1.
            limits.append(math.ceil(int(quota[0]) / int(quota[1])))
    return max(1, min(limits))


def memory_limit(root: Path = Path("/")) -> int:
    """The lower of the machine's memory and the cgroup's limit, in bytes."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for folder in _cgroups(root, "memory"):
        limit = _text(folder / "memory.max") or _text(folder / "memory.limit_in_bytes")
        if limit.isdigit():
            limits.append(int(limit))
    return min(limits)


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of each one above it, in version 2 or 1."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            for level in (group, *group.parents):
                yield root / "sys/fs/cgroup" / controllers / level


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def cache_folder() -> Path:
    if named := os.environ.get("ORDFAST_CACHE_DIR"):
        return Path(named)
    import platformdirs  # Here, since a machine that only runs `make gpu-check` may lack it.

    try:
        return Path(platformdirs.user_cache_dir("ordfast"))
    except RuntimeError:  # The user has no home, so there is nowhere to write.
        return Path(os.devnull)


def keep_freed_memory() -> None:
    """By default each step's large tensors go back to the system, and are faulted in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mappings = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(most_mappings, 0)
