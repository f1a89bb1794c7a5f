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
from .prediction import Memory, Prediction, Wanted

_NO_GPU = "a CUDA tensor needs a grader on its GPU, and this one is on the CPU"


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
        self._added_heads: list[Head] = []

    def add_head(self, other: Engine) -> None:
        """That of a model whose encoder is the same as this one's."""
        self._added_heads.append(other.head)

    def run(self, pixels: Pixels, wanted: Wanted, clock: Clock, threads: int = 1) -> Prediction:
        return self.run_heads(pixels, [wanted], clock, threads)[0]

    def run_heads(
        self, pixels: Pixels, wanted: Sequence[Wanted], clock: Clock, threads: int = 1
    ) -> list[Prediction]:
        """One run of the encoder, for its own head and then for those that were added."""
        with clock("encoding"):
            memory = self.encoder.encode(pixels, threads)
        with clock("decoding"):
            return decode_each([self.head, *self._added_heads], memory, wanted, threads)

    def lend_pixels(self) -> Pixels | None:
        """Room for a batch that `run` reads faster than ordinary memory, if any is free."""
        return None

    def take_back(self, pixels: Pixels) -> None:
        """What `lend_pixels` gave is free again. Other arrays are ignored."""

    def run_on_device(self, array: Any, wanted: Wanted) -> Iterator[Prediction]:
        """A prediction for each batch of the pixels in a GPU's array."""
        raise InputError(_NO_GPU)

    def download(self, array: Any) -> Pixels:
        """The batch of pixels in a GPU's array."""
        raise InputError(_NO_GPU)

    def describe(self) -> str:
        encoder = self.encoder
        text = f"{self.device} ({self.hardware}) with {encoder.name} in {encoder.precision}"
        return "; ".join([text, *self.passed_over])


def decode_each(
    heads: Sequence[Head], memory: Memory, wanted: Sequence[Wanted], threads: int = 1
) -> list[Prediction]:
    pooled = memory.mean(1) if any(own.pooled for own in wanted) else None
    return [
        replace(head.decode(memory, own.greedy, threads), pooled=pooled)
        for head, own in zip(heads, wanted, strict=True)
    ]
