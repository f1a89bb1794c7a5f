"""How many threads, and how much memory, this process may really use."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from pathlib import Path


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
