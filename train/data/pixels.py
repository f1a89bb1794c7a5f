"""Training pixels: each image is decoded once, into a file that batches are cut from."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from ordfast.errors import InputError
from ordfast.images import Levels, Pixels, Prepared, prepare
from ordfast.model.spec import Preprocessing
from ordfast.resources import thread_budget

from ..recipe import Recipe
from .labels import Example, problem

_STRAY_SHARE = 0.02  # Of deep images, which may be on another scale than the rest.
_DARK_SHARE = 1 / 8  # Of the levels' range. A 12-bit image has 1/16 of a 16-bit one's.
_AHEAD = 256


class Decoded(NamedTuple):
    """`failures` says why an example, by its index, isn't in the file. `lines` are for the user."""

    preprocessing: Preprocessing
    failures: dict[int, str]
    lines: list[str]


def decode_all(
    examples: Sequence[Example],
    settings: Preprocessing,
    file: Path,
    advance: Callable[[], None],
    *,
    choose_levels: bool,
) -> Decoded:
    """Write the readable images, margin and all, in order.

    With `choose_levels`, the deep training images decide what is black and white in all deep ones.
    """
    failures: dict[int, str] = {}
    guesses: dict[int, tuple[Example, Levels]] = {}  # By where the image starts in the file.
    lines = []
    with file.open("wb") as stream:
        for index, prepared in enumerate(_prepared(examples, settings)):
            if isinstance(prepared, InputError):
                failures[index] = str(prepared)
            else:
                if prepared.guess:
                    guesses[stream.tell()] = examples[index], prepared.guess
                stream.write(prepared.pixels.data)
            advance()

        learned = [guess for example, guess in guesses.values() if example.split == "train"]
        if choose_levels and settings.white_level is None and (levels := _common_levels(learned)):
            settings = replace(settings, black_level=levels.black, white_level=levels.white)
            lines = _about_levels(levels, list(guesses.values()))
            stale = {start: e for start, (e, guess) in guesses.items() if guess != levels}
            again = _prepared(list(stale.values()), settings)
            for start, prepared in zip(stale, again, strict=True):
                if isinstance(prepared, InputError):
                    raise InputError(f"{stale[start].path} changed while it was read: {prepared}")
                stream.seek(start)
                stream.write(prepared.pixels.data)
    return Decoded(settings, failures, lines)


def _prepared(
    examples: Sequence[Example], settings: Preprocessing
) -> Iterator[Prepared | InputError]:
    canvas = replace(settings, size=settings.side, margin=0)

    def decode(example: Example) -> Prepared | InputError:
        try:
            return prepare(example.image, canvas)
        except InputError as error:
            return error

    with ThreadPoolExecutor(thread_budget()) as pool:
        for start in range(0, len(examples), _AHEAD):
            yield from pool.map(decode, examples[start : start + _AHEAD])


def _common_levels(guesses: Sequence[Levels]) -> Levels | None:
    """The widest, less a few strays: a dark picture seems to have fewer bits than it has."""
    if not guesses:
        return None
    strays = round(_STRAY_SHARE * len(guesses))
    black = sorted(guess.black for guess in guesses)[strays]
    white = sorted(guess.white for guess in guesses)[-1 - strays]
    return Levels(float(black), float(white)) if black < white else None


def _about_levels(levels: Levels, guesses: Sequence[tuple[Example, Levels]]) -> list[str]:
    least = _DARK_SHARE * (levels.white - levels.black)
    dark = [e.path for e, guess in guesses if guess.white - guess.black < least and guess != (0, 1)]
    what = (
        "Warning: these images use little of that range. If they have fewer bits than the rest, "
        "pass --set white_level=each"
    )
    chosen = (
        f"{len(guesses):,} deep images don't state their depth: {levels.black:g} is taken as black "
        f"and {levels.white:g} as white. --set white_level=N chooses another"
    )
    return [chosen, *problem(what, dark)]


class PixelCache:
    """The file that `decode_all` wrote."""

    def __init__(self, file: Path, recipe: Recipe) -> None:
        self._recipe = recipe
        side = recipe.preprocessing.side
        self._pixels = np.memmap(file, np.uint8, "r").reshape(-1, side, side, 3)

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
