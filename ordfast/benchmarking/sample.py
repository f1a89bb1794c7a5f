"""The images that are timed: some of the user's, or generated photographs."""

from __future__ import annotations

import io
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..errors import InputError
from ..grader import Grader
from ..sources.inputs import items_of

IMAGES = 32
_MOST_TRIED = 256
_MOST_BYTES_HELD = 2**28


class Sample(NamedTuple):
    """A local file stays a path, so that opening it is timed. Any other is fetched once."""

    images: list[str | bytes]
    description: str


def sample_of(inputs: Sequence[str], grader: Grader) -> Sample:
    """The first images that can be read. Timing one that is refused would flatter the rate."""
    if not inputs:
        photos: list[str | bytes] = [_photo(seed) for seed in range(IMAGES)]
        return Sample(photos, f"{IMAGES} generated JPEGs of 500 x 375 pixels")
    images: list[str | bytes] = []
    refused: list[str] = []
    for item in islice(items_of(list(inputs), grader.max_pixels), _MOST_TRIED):
        try:
            image = item.readable()
            assert isinstance(image, str | bytes)
            grader.preprocess(image)
        except InputError as error:
            refused.append(f"{item.id}: {error}")
            continue
        images.append(image if isinstance(image, str) else bytes(image))
        if len(images) == IMAGES or sum(map(len, images)) > _MOST_BYTES_HELD:
            break
    if not images:
        raise InputError(refused[0] if refused else f"no images were found in {', '.join(inputs)}")
    description = "1 image" if len(images) == 1 else f"the first {len(images)} images"
    if refused:
        description += f", leaving out {len(refused)} that can't be read"
    return Sample(images, description)


def _photo(seed: int) -> bytes:
    """Detail at every scale, so that the file is about as large as a photograph's."""
    generator, pixels = np.random.default_rng(seed), np.zeros((375, 500, 3))
    for cells, weight in ((4, 0.55), (24, 0.25), (100, 0.12), (400, 0.08)):
        coarse = Image.fromarray(generator.integers(0, 256, (cells, cells, 3), np.uint8))
        pixels += weight * np.asarray(coarse.resize((500, 375), Image.Resampling.BICUBIC))
    Image.fromarray(pixels.astype(np.uint8)).save(encoded := io.BytesIO(), "JPEG", quality=90)
    return encoded.getvalue()
