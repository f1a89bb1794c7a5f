"""What Prometheus reads at /metrics. No label holds anything that a client sent."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..grader import Grader
from ..rows.row import Row

_RECENT = 1000
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_BATCH_SIZES = (1, 2, 4, 8, 16, 32, 64, 128)


class Metrics:
    def __init__(self, grader: Grader, queue_depth: Callable[[], int]) -> None:
        self.registry = registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"ordfast_{name}", meaning, labels, registry=registry)

        self._requests = counter("requests", "Requests answered.", "route", "status")
        self._seconds = Histogram(
            "ordfast_request_seconds",
            "From a request's headers to its answer.",
            ["route"],
            registry=registry,
            buckets=_SECONDS,
        )
        grades = counter("grades", "Images given each grade.", "grade")
        self._grades = {grade: grades.labels(grade) for grade in grader.grades}
        self._errors = counter("image_errors", "Images that couldn't be graded.", "error_code")
        self._flagged = counter("flagged", "Images over the screening threshold, or unfamiliar.")
        self._unfamiliar = counter("unfamiliar", "Images unlike the calibration images.")
        self._recent: deque[bool] = deque(maxlen=_RECENT)
        for name, meaning, value in (
            ("queue_depth", "Images accepted and not yet answered.", queue_depth),
            ("unfamiliar_share", f"Of the last {_RECENT} images. 0.01 is normal.", self._share),
        ):
            Gauge(f"ordfast_{name}", meaning, registry=registry).set_function(value)
        facts = {"model_id": grader.model_id, "device": grader.device}
        facts |= {"backend": grader.backend, "precision": grader.precision}
        Info("ordfast_model", "What is being served.", registry=registry).info(facts)
        registry.register(_Batches(grader))
        ProcessCollector(registry=registry)

    def see_rows(self, rows: Sequence[Row]) -> None:
        for row in rows:
            if row.grade is None:
                self._errors.labels(row.error_code).inc()
                continue
            self._grades[row.grade].inc()
            if row.flagged:
                self._flagged.inc()
            if row.unfamiliar:
                self._unfamiliar.inc()
            if row.unfamiliar is not None:
                self._recent.append(row.unfamiliar)

    def see_request(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def _share(self) -> float:
        return sum(self._recent) / len(self._recent) if self._recent else float("nan")


class _Batches(Collector):
    def __init__(self, grader: Grader) -> None:
        self._grader = grader

    def collect(self) -> Iterator[HistogramMetricFamily]:
        counts = self._grader.batch_sizes()
        buckets = [
            (str(most), sum(n for size, n in counts.items() if size <= most))
            for most in _BATCH_SIZES
        ]
        yield HistogramMetricFamily(
            "ordfast_batch_size",
            "Images in each batch that the engine ran.",
            [*buckets, ("+Inf", sum(counts.values()))],
            sum(size * n for size, n in counts.items()),
        )


class Timing:
    """ASGI middleware that counts and times each request, by its route's pattern."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), 500

        async def watched(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, watched)
        finally:
            route = getattr(scope.get("route"), "path", "other")
            self._metrics.see_request(route, status, time.perf_counter() - start)
