"""Does covering what a heat map shows change the score more than covering elsewhere?

Usage: python scripts/check_heat_maps.py MODEL IMAGE...

For each image it covers the hottest tenth with the picture's mean colour, and then the same shape
at random places, and prints how far the score moves on average.
"""

from __future__ import annotations

import sys

import numpy as np

import ordfast

PLACES = 8


def changes(grader: ordfast.Grader, pixels: np.ndarray, heat: np.ndarray, seed: int) -> list[float]:
    """With the hottest tenth covered, and the mean with it moved. It wraps around the edges."""
    hottest = np.zeros(heat.shape, bool)
    hottest.flat[np.argsort(heat, axis=None)[-heat.size // 10 :]] = True
    shifts = np.random.default_rng(seed).integers(len(heat), size=(PLACES, 2))
    masks = [hottest, *(np.roll(hottest, shift, (0, 1)) for shift in shifts)]
    colour = pixels.mean((0, 1)).round().astype(np.uint8)
    pictures = [pixels, *(np.where(mask[..., None], colour, pixels) for mask in masks)]
    scores = np.array([row.score for row in grader.predict(pictures, preprocessed=True)])
    moved = np.abs(scores[1:] - scores[0])
    return [moved[0], moved[1:].mean()]


def main(model: str, images: list[str]) -> None:
    with ordfast.load(model) as grader:
        explanations = map(grader.explain, images)
        found = [changes(grader, e.pixels, e.heat, seed) for seed, e in enumerate(explanations)]
    hottest, elsewhere = np.mean(found, 0)
    print(f"{len(images)} images: {hottest:.3f} for the hottest tenth, {elsewhere:.3f} elsewhere")
    print(f"{hottest / elsewhere:.2f} times as much")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
