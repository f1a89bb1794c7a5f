"""What every head offers."""

from __future__ import annotations

from abc import ABC, abstractmethod

from ..prediction import Memory, Prediction


class Head(ABC):
    """Several threads may call it at once."""

    @abstractmethod
    def decode(self, memory: Memory, greedy: bool, threads: int = 1) -> Prediction: ...
