"""Small pictures that differ from each other and have no symmetry."""

import io

import numpy as np
from PIL import Image


def picture(seed=0, size=(60, 44)):
    rng = np.random.default_rng(seed)
    coarse = rng.uniform(0, 255, 3) + rng.normal(0, 60, (rng.integers(2, 7), rng.integers(2, 7), 3))
    return Image.fromarray(coarse.clip(0, 255).astype(np.uint8)).resize(size, Image.BICUBIC)


def encoded(image, kind="PNG", **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def png(seed=0):
    return encoded(picture(seed))


def write_folder(folder, count):
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(count):
        (folder / f"{seed:0{max(2, len(str(count - 1)))}}.png").write_bytes(png(seed))
    return folder


def difference(a, b):
    """The mean absolute difference of two images, out of 255."""
    assert np.shape(a) == np.shape(b)
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()
