"""An encoder and a head, as a pair."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ..clock import Clock
from ..errors import InputError
from ..images import Pixels
from .encoders.base import Encoder
from .heads.base import Head
from .prediction import Prediction, Wanted


class Engine:
    """Runs both on the calling thread. Several threads may call it at once."""

    device = "cpu"
    # How many batches an accelerator holds at once. It takes no CPU, and a small batch costs it
    # about as much as a full one. 0 means that batches run on the CPU.
    accelerator_slots = 0
    accelerators = 1  # That share those slots.
    graph_sizes: Sequence[int] = ()  # Batch sizes that run code of their own, for the probe.

    def __init__(self, encoder: Encoder, head: Head, batch_size: int, hardware: str) -> None:
        self.encoder, self.head, self.hardware = encoder, head, hardware
        self.batch_size = batch_size  # The most images that `run` is given.
        self.passed_over: Sequence[str] = ()  # Why faster choices weren't taken.

    def run(self, pixels: Pixels, wanted: Wanted, clock: Clock, threads: int = 1) -> Prediction:
        with clock("encoding"):
            memory = self.encoder.encode(pixels, threads)
        with clock("decoding"):
            prediction = self.head.decode(memory, wanted.greedy, threads)
            return replace(prediction, pooled=memory.mean(1)) if wanted.pooled else prediction

    def lend_pixels(self) -> Pixels | None:
        """Room for a batch that `run` reads faster than ordinary memory, if any is free."""
        return None

    def take_back(self, pixels: Pixels) -> None:
        """What `lend_pixels` gave is free again. Other arrays are ignored."""

    def run_on_device(self, array: Any, wanted: Wanted) -> Iterator[Prediction]:
        """A prediction for each batch of the pixels in a GPU's array."""
        raise InputError("a CUDA tensor needs a grader on its GPU, and this one is on the CPU")

    def describe(self) -> str:
        encoder = self.encoder
        text = f"{self.device} ({self.hardware}) with {encoder.name} in {encoder.precision}"
        return "; ".join([text, *self.passed_over])
