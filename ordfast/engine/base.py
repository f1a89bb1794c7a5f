"""What every back end is asked for, and what it offers."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..clock import Clock
from ..errors import BackendError, InputError
from ..images import Pixels
from ..model.folder import ModelFolder
from .heads.records import Decisions

Memory = NDArray[np.float32]  # (batch, tokens, width), or another head's (batch, k) logits

_engine_process: int | None = None


@dataclass(frozen=True)
class Request:
    folder: ModelFolder
    device: str
    backend: str
    precision: str
    threads: int
    batch_size: int | None
    lone_images: bool
    report: Callable[[str], None]


class Backend(ABC):
    """All methods may be called from several threads at once."""

    name: str
    device: str
    precision: str
    batch_size: int  # The most images that `run` is given.
    hardware: str
    passed_over: Sequence[str] = ()  # Why faster choices weren't taken.

    @abstractmethod
    def run(self, pixels: Sequence[Pixels], greedy: bool, clock: Clock, spread: bool) -> Decisions:
        """Encode and decode, on one thread's share of the CPU, or on all of it if `spread`."""

    @abstractmethod
    def encode(self, pixels: Sequence[Pixels]) -> Memory:
        """The encoder's output, for the probe."""

    def run_on_device(self, array: Any, greedy: bool) -> Decisions:
        raise InputError("a CUDA tensor needs a grader on its GPU, and this one is on the CPU")

    def workers(self, threads: int) -> int:
        """How many threads keep this back end busy within a budget of `threads`."""
        return threads

    def describe(self) -> str:
        text = f"{self.device} ({self.hardware}) with {self.name} in {self.precision}"
        return "; ".join([text, *self.passed_over])


def claim_process() -> None:
    """Note that an engine's threads, or a CUDA context, now live in this process."""
    global _engine_process
    refuse_after_fork()
    _engine_process = os.getpid()


def refuse_after_fork() -> None:
    """A forked child has the engine's locks but not its threads, so it would wait for ever."""
    if _engine_process not in (None, os.getpid()):
        raise BackendError(
            "this process was forked after a model was loaded: load the model after the fork, "
            'or start workers with the "spawn" method'
        )
