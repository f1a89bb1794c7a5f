"""One way to run a model, in a process of its own, so that its start and its memory are its own."""

from __future__ import annotations

import multiprocessing
import re
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import cycle
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from ..errors import BackendError, OrdfastError
from ..grader import Grader
from ..sources.inputs import items_of
from .timing import turn

_BATCHES_A_THREAD = 3  # In a job. With fewer, its start and its end would show in the rate.


class Contestant:
    """Its process waits between turns. Making one takes until it has given its first grade."""

    def __init__(self, model: str, loading: dict[str, Any], images: list[str | bytes]) -> None:
        context, start = multiprocessing.get_context("spawn"), time.perf_counter()
        self._name = f"{loading['backend']} in {loading['precision']}"
        self._pipe, theirs = context.Pipe()
        arguments = theirs, model, loading, images[0]
        self._process = context.Process(target=_serve, args=arguments, daemon=True)
        self._process.start()
        theirs.close()
        self._answer()
        self.start_seconds = time.perf_counter() - start
        self._pipe.send(images)
        self.images_a_job: int = self._answer()
        self.jobs: list[float] = []
        self.lone: list[float] = []

    def time_jobs(self) -> None:
        self.jobs += self.ask("jobs")

    def time_lone_images(self) -> None:
        self.lone += self.ask("lone")

    def ask(self, what: str) -> Any:
        with suppress(BrokenPipeError):
            self._pipe.send(what)
        return self._answer()

    def close(self) -> None:
        self._process.kill()
        self._process.join()

    def _answer(self) -> Any:
        try:
            answer = self._pipe.recv()
        except (EOFError, ConnectionError):
            raise BackendError(f"the process that ran {self._name} died") from None
        if isinstance(answer, OrdfastError):
            raise answer
        return answer


def _serve(pipe: Connection, model: str, loading: dict[str, Any], first: str | bytes) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # It ends when its pipe does.
    with suppress(EOFError, ConnectionError):
        try:
            grader = Grader(model, **loading)
            grader.predict(first)
            pipe.send(None)
            _take_turns(pipe, grader, pipe.recv())
        except OrdfastError as error:
            pipe.send(error)


def _take_turns(pipe: Connection, grader: Grader, images: list[str | bytes]) -> None:
    slots = grader.engine.accelerator_slots or grader.threads
    least = _BATCHES_A_THREAD * slots * grader.engine.batch_size
    job, each = images * -(-least // len(images)), cycle(images)
    options = grader.options(wanted=grader.row_maker.wanted(False))

    def grade_the_job() -> None:
        for part in grader.parts(items_of(job), options):
            list(grader.row_maker.rows(part, False, "raise"))

    answers: dict[str, Callable[[], object]] = {
        "jobs": lambda: turn(grade_the_job),
        "lone": lambda: turn(lambda: grader.predict(next(each))),
        "stages": lambda: dict(options.clock.seconds),
        "memory": _peak_bytes,
    }
    grader.predict(job[: least // _BATCHES_A_THREAD])  # A batch for each thread, to warm it up.
    pipe.send(len(job))
    while True:
        pipe.send(answers[pipe.recv()]())


def _peak_bytes() -> int | None:
    """Only Linux says. `getrusage` would count what the parent held."""
    status = Path("/proc/self/status")
    found = status.exists() and re.search(r"VmHWM:\s*(\d+) kB", status.read_text())
    return int(found[1]) * 1024 if found else None
