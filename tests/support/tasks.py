"""A small task that a tiny model learns in seconds: the size of a disc."""

import numpy as np
from PIL import Image, ImageDraw

import ordfast

TINY = {
    "backbone": "test_resnet",
    "pretrained": False,
    "image_size": 32,
    "width": 32,
    "heads": 2,
    "ffn": 32,
    "batch_size": 16,
    "learning_rate": 0.005,
    "head_learning_rate": 0.005,
    "mixed_precision": False,
}
TINY_FLAGS = [f"--set={name}={str(value).lower()}" for name, value in TINY.items()]


def disc(grade, seed):
    rng = np.random.default_rng([grade, seed])
    image = Image.fromarray(rng.integers(0, 80, (32, 32, 3), np.uint8))
    ImageDraw.Draw(image).circle(tuple(rng.uniform(14, 18, 2)), 3 + 3.5 * grade, (250, 220, 160))
    return image


def write_discs(root, counts=(40, 24, 32, 16), first=0):
    for grade, count in enumerate(counts):
        (root / str(grade)).mkdir(parents=True)
        for seed in range(first, first + count):
            disc(grade, seed).save(root / str(grade) / f"{grade}-{seed}.png")
    return root


def fit(data, out="model", **settings):
    return ordfast.train.fit(data, out, progress=False, **TINY | settings)


def loss_of(model):
    """The head's own, as CIG calls it."""
    return lambda features, grades: model.head.loss(model.encoder.memory(features), grades[:, 0])


def accuracy(model):
    unseen = [disc(grade, 999 + seed) for grade in range(4) for seed in range(10)]
    rows = ordfast.predict(unseen, model)
    return np.mean([row.grade_index for row in rows] == np.arange(40) // 10)
