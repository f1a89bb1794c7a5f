"""Pictures whose grade is set by one patch, which may be anywhere: the redder, the higher.

Grade 0 has no patch. Or a model could take one colour for the default, and never look at it.
"""

import numpy as np
from PIL import Image

COLOURS = [None, (40, 70, 230), (150, 220, 60), (240, 50, 40)]


def patch_picture(grade, seed, size):
    """Its pixels, and where the patch is."""
    generator = np.random.default_rng([grade, seed])
    pixels = generator.integers(70, 150, (size, size, 3), np.uint8)
    side = size // 6
    top, left = generator.integers(0, size - side + 1, 2)
    patch = np.zeros((size, size), bool)
    patch[top : top + side, left : left + side] = True
    if grade:
        pixels[patch] = COLOURS[grade]
    return pixels, patch


def write_patches(root, count, size):
    for grade in range(len(COLOURS)):
        (root / str(grade)).mkdir(parents=True)
        for seed in range(count):
            pixels, _ = patch_picture(grade, seed, size)
            Image.fromarray(pixels).save(root / str(grade) / f"{grade}-{seed}.png")
    return root
