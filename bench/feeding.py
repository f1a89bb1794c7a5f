"""A rival from JPEG files to answers, at the batch size that suits it best."""

from __future__ import annotations

import timeit
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torchvision.transforms import v2

from ordfast.model.folder import ModelFolder

from .checks import Answers
from .rivals import Rival, Runtime


def joined(batches: Iterable[Answers]) -> Answers:
    return [np.concatenate(parts) for parts in zip(*batches, strict=True)]


class Feeder:
    """Reads with torchvision's transforms, on all the threads."""

    def __init__(self, model: Path, threads: int) -> None:
        settings = ModelFolder(model).spec.preprocessing
        if settings.fit == "pad" or not settings.enlarge:
            raise ValueError("torchvision has no transform for this model's preprocessing")
        side = settings.canvas[0]
        resize = v2.Resize(side if settings.fit == "crop" else (side, side))
        self._transform = v2.Compose([resize, v2.CenterCrop(settings.size), v2.PILToTensor()])
        self._pool, self._threads = ThreadPoolExecutor(threads), threads

    def feed(self, rival: Rival, shared: bool, batch: int, photos: Sequence[Path]) -> Answers:
        """A `shared` rival is called by each thread, with a batch that the thread has read."""

        def grade(paths: Sequence[Path]) -> Answers:
            read = map if shared or len(paths) == 1 else self._pool.map
            return rival(torch.stack(list(read(self._read, paths))))

        batches = [photos[first : first + batch] for first in range(0, len(photos), batch)]
        return joined((self._pool.map if shared else map)(grade, batches))

    def best_batch(self, runtime: Runtime, photos: Sequence[Path]) -> int:
        seconds = {}
        for batch in runtime.batches:
            few = photos[: max(16, 2 * self._threads * batch, max(runtime.batches))]
            run: Callable[[], object] = partial(
                self.feed, runtime.make(batch), runtime.shared, batch, few
            )
            seconds[batch] = min(timeit.repeat(run, number=1, repeat=2)) / len(few)
        return min(seconds, key=seconds.__getitem__)

    def _read(self, path: Path) -> torch.Tensor:
        return self._transform(Image.open(path).convert("RGB")).permute(1, 2, 0)
