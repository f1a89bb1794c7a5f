"""What every encoder offers."""

from __future__ import annotations

from abc import ABC, abstractmethod

from ...images import Pixels
from ..prediction import Memory


class Encoder(ABC):
    """Several threads may call it at once."""

    name: str  # The back end's.
    precision: str
    careful = False  # Whether it keeps more in fp32 than its precision says.
    lone_threads: int = 1  # That one call can use.

    @abstractmethod
    def encode(self, pixels: Pixels, threads: int = 1) -> Memory:
        """uint8 (batch, H, W, 3) to (batch, tokens, width). `threads` is 1 or `lone_threads`."""
