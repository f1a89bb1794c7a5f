"""Training pixels: each image is decoded once, into a file that batches are cut from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from ordfast.errors import InputError
from ordfast.images import Pixels, preprocess
from ordfast.resources import thread_budget

from ..recipe import Recipe
from .labels import Example


def decode_all(
    examples: Sequence[Example], recipe: Recipe, file: Path, advance: Callable[[], None]
) -> dict[int, str]:
    """Write the readable images, margin and all, in order. Returns why each other one failed."""
    canvas = msgspec.structs.replace(recipe.preprocessing, size=_side(recipe), margin=0)

    def decode(example: Example) -> Pixels | str:
        try:
            return preprocess(example.image, canvas)
        except InputError as error:
            return str(error)

    failures = {}
    with ThreadPoolExecutor(thread_budget()) as pool, file.open("wb") as stream:
        for start in range(0, len(examples), 256):
            for index, pixels in enumerate(pool.map(decode, examples[start : start + 256]), start):
                if isinstance(pixels, str):
                    failures[index] = pixels
                else:
                    stream.write(pixels.data)
                advance()
    return failures


class PixelCache:
    """The file that `decode_all` wrote."""

    def __init__(self, file: Path, recipe: Recipe) -> None:
        self._recipe = recipe
        self._pixels = np.memmap(file, np.uint8, "r").reshape(-1, _side(recipe), _side(recipe), 3)

    def centred(self, indices: NDArray[np.intp]) -> Pixels:
        """What grading would see."""
        centre = slice(self._recipe.margin, self._recipe.margin + self._recipe.image_size)
        return np.ascontiguousarray(self._pixels[indices][:, centre, centre])

    def cropped(self, indices: NDArray[np.intp], generator: np.random.Generator) -> Pixels:
        """Random crops and flips. A shift past the margin repeats the edge."""
        recipe = self._recipe
        reach = recipe.margin + round(recipe.shift * recipe.image_size)
        span = recipe.margin + np.arange(recipe.image_size)
        crops = []
        for index in indices:
            rows, columns = span + generator.integers(-reach, reach + 1, (2, 1))
            if recipe.flip and generator.random() < 0.5:
                columns = columns[::-1]
            crops.append(
                self._pixels[index].take(rows, 0, mode="clip").take(columns, 1, mode="clip")
            )
        return np.stack(crops)


def _side(recipe: Recipe) -> int:
    return recipe.image_size + 2 * recipe.margin
