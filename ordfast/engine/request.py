"""What an engine is asked to be."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ..model.folder import ModelFolder


@dataclass(frozen=True)
class Request:
    folder: ModelFolder
    device: str
    backend: str
    precision: str
    threads: int
    batch_size: int | None
    lone_threads: int  # That one image may be given: `threads`, or 1.
    report: Callable[[str], None]
