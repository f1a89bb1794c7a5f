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
from ordfast.images.resize import centre_of
from ordfast.labels import Example, problem
from ordfast.model.spec import Preprocessing
from ordfast.resources import thread_budget

from ..recipe import Recipe

_STRAY_SHARE = 0.02  # Of deep images, which may be on another scale than the rest.
_DARK_SHARE = 1 / 8  # Of the levels' range. A 12-bit image has 1/16 of a 16-bit one's.
_AHEAD = 256
_NEAR, _FAR = 1.15, 1.4  # Ratios between two shapes.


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
    threads: int | None = None,
) -> Decoded:
    """Write the readable images, margin and all, in order.

    With `choose_levels`, the deep training images decide what is black and white in all deep ones.
    """
    failures: dict[int, str] = {}
    guesses: dict[int, tuple[Example, Levels]] = {}  # By where the image starts in the file.
    lines, proportions = [], []
    with file.open("wb") as stream:
        for index, prepared in enumerate(_prepared(examples, settings, threads)):
            if isinstance(prepared, InputError):
                failures[index] = str(prepared)
            else:
                if prepared.scale and prepared.scale.guess:
                    guesses[stream.tell()] = examples[index], prepared.scale.guess
                stream.write(prepared.pixels.data)
                proportions.append(prepared.proportion)
            advance()

        learned = [guess for example, guess in guesses.values() if example.split == "train"]
        if choose_levels and settings.white_level is None and (levels := _common_levels(learned)):
            settings = replace(settings, black_level=levels.black, white_level=levels.white)
            lines = _about_levels(levels, list(guesses.values()))
            stale = {start: example for start, (example, _) in guesses.items()}
            again = _prepared(list(stale.values()), settings, threads)
            for start, prepared in zip(stale, again, strict=True):
                if isinstance(prepared, InputError):
                    raise InputError(f"{stale[start].path} changed while it was read: {prepared}")
                stream.seek(start)
                stream.write(prepared.pixels.data)
    return Decoded(settings, failures, lines + _better_shape(proportions, settings))


def _prepared(
    examples: Sequence[Example], settings: Preprocessing, threads: int | None
) -> Iterator[Prepared | InputError]:
    canvas = replace(settings, size=settings.canvas, margin=0)

    def decode(example: Example) -> Prepared | InputError:
        try:
            return prepare(example.image, canvas)
        except InputError as error:
            return error

    with ThreadPoolExecutor(threads or thread_budget()) as pool:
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


def _better_shape(proportions: Sequence[float], settings: Preprocessing) -> list[str]:
    """A suggestion, if most pictures have one shape, and that is far from the model's."""
    if not proportions:
        return []
    (height, width), usual = settings.sides, float(np.median(proportions))
    alike = np.abs(np.log(np.divide(proportions, usual))) < np.log(_NEAR)
    if alike.mean() <= 0.5 or abs(np.log(usual * height / width)) < np.log(_FAR):
        return []
    areas = height * width / usual, height * width * usual
    tall, wide = (max(16, 16 * round(area**0.5 / 16)) for area in areas)
    return [
        f"Most images are {usual:.2g} times as wide as they are high, and the model sees "
        f"{height}x{width} pixels. --image-size {tall}x{wide} has their shape, at a like cost"
    ]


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
        self._file, self._recipe = file, recipe
        self._settings = recipe.preprocessing
        self._pixels = np.memmap(file, np.uint8, "r").reshape(-1, *self._settings.canvas, 3)

    def under(self, recipe: Recipe) -> PixelCache:
        """The same images, with other flips and shifts."""
        return PixelCache(self._file, recipe)

    def centred(self, indices: NDArray[np.intp]) -> Pixels:
        """What grading would see."""
        return np.ascontiguousarray(centre_of(self._pixels[indices], self._settings))

    def cropped(self, indices: NDArray[np.intp], generator: np.random.Generator) -> Pixels:
        """Random crops and flips. A shift past the margin repeats the edge."""
        recipe = self._recipe
        sides = self._settings.sides
        reach = np.array([recipe.margin + round(recipe.shift * side) for side in sides])
        crops = []
        for index in indices:
            top, left = recipe.margin + generator.integers(-reach, reach + 1)
            rows, columns = top + np.arange(sides[0]), left + np.arange(sides[1])
            if recipe.flip and generator.random() < 0.5:
                columns = columns[::-1]
            crops.append(
                self._pixels[index].take(rows, 0, mode="clip").take(columns, 1, mode="clip")
            )
        return np.stack(crops)
