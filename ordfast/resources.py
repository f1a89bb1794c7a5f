"""How many threads this process may really use."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from pathlib import Path


def thread_budget(root: Path = Path("/")) -> int:
    """The lower of the CPU affinity and the cgroup quota, rounded up."""
    affinity = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min([affinity or 1, *map(math.ceil, _quotas(root))]))


def _quotas(root: Path) -> Iterator[float]:
    """The CPUs allowed by this process's cgroup and each one above it, in version 2 or 1."""
    mount = root / "sys/fs/cgroup"
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            folder = mount / controllers / level
            limit = _text(folder / "cpu.max").split() or [
                _text(folder / f"cpu.cfs_{part}_us").strip() for part in ("quota", "period")
            ]
            if all(part.isdigit() for part in limit):  # No limit is "max" or -1.
                yield int(limit[0]) / int(limit[1])


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
