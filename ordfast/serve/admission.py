"""Where requests meet the grader. It accepts only what the queue has room for.

All of it runs on the event loop's thread, so its counts need no lock.
"""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from ..errors import BackendError, InputError
from ..explaining.explanation import Explanation
from ..grader import Grader
from ..rows.row import Row
from .body import Hold
from .limits import Limits, Refusal, of_image
from .metrics import Metrics
from .uploads import Upload

_MOST_TO_EXPLAIN = 4  # Waiting or running. Each costs as much as a large request.


class Admission:
    def __init__(self, grader: Grader, limits: Limits) -> None:
        self.grader, self.limits = grader, limits
        self.metrics = Metrics(grader, lambda: self._images)
        self._images = self._bytes = self._explanations = 0
        self._explaining = asyncio.Lock()

    @contextmanager
    def admit(self) -> Iterator[Hold]:
        """For the whole of one request. It is refused at once if the queue is full."""
        self._check_room(images=1)
        held = 0

        def hold(size: int) -> None:
            nonlocal held
            self._check_room(size=size)
            held += size
            self._bytes += size

        try:
            yield hold
        finally:
            self._bytes -= held

    async def grade(self, uploads: Sequence[Upload]) -> list[Row]:
        """A bad image among several is an error row, and a lone one a `Refusal`."""
        self._check_room(images=len(uploads))
        self._images += len(uploads)
        try:
            # Only bytes go in, so nothing that a request says can be taken for a path or a URL.
            futures = [self.grader.submit_admitted(upload.data) for upload in uploads]
            found = [await asyncio.wrap_future(future) for future in futures]
        finally:
            self._images -= len(uploads)
        rows = [replace(row, id=upload.id) for row, upload in zip(found, uploads, strict=True)]
        self.metrics.see_rows(rows)
        if len(rows) == 1 and rows[0].error_code:
            raise of_image(rows[0].error_code, str(rows[0].error))
        return rows

    async def explain(self, upload: Upload) -> Explanation:
        """One at a time, so that grading goes on beside it."""
        if self._explanations == _MOST_TO_EXPLAIN:
            raise Refusal(503, "busy", "too many heat maps are waiting: try again shortly")
        self._explanations += 1
        try:
            async with self._explaining:
                found = await asyncio.to_thread(self.grader.explain, upload.data)
        except InputError as error:
            raise of_image(error.code, str(error.__cause__ or error)) from error
        except BackendError as error:
            raise of_image("model_failed", str(error)) from error
        finally:
            self._explanations -= 1
        return replace(found, row=replace(found.row, id=upload.id))

    def _check_room(self, images: int = 0, size: int = 0) -> None:
        limits = self.limits
        if self._images + images > limits.queue or self._bytes + size > limits.queue_bytes:
            raise Refusal(503, "busy", "the queue is full: try again shortly")
