"""Where the time goes."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from .mutex import Mutex

STRETCHED = "stretched"  # A deep image that was scaled by its own range.


class Clock:
    """Seconds by stage, summed over the threads that do them."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        # Images, by the number of the model's member that answered, or by what befell them.
        self.counts: Counter[int | str] = Counter()
        self._lock = Mutex()

    def count(self, kinds: Iterable[int | str]) -> None:
        with self._lock:
            self.counts.update(kinds)

    def add(self, stage: str, seconds: float) -> None:
        with self._lock:
            self.seconds[stage] += seconds

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.add(stage, time.perf_counter() - start)
