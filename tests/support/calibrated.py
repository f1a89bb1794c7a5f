"""Labelled pictures for the small models, and those models calibrated on them."""

import csv

import numpy as np
from typer.testing import CliRunner

import ordfast
from ordfast.cli import app

from .pictures import png

TRUE_TEMPERATURE = 0.25  # The small models store 1.3.


def run(*arguments):
    """A command, in this process. An error that `main` would print is raised."""
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


def write_labelled(folder, model, counts):
    """Pictures whose labels are drawn from the model's own probabilities at `TRUE_TEMPERATURE`.

    `counts` are by split, and each two pictures in a row are one patient's.
    """
    import torch

    network, generator = ordfast.nn.load(model), np.random.default_rng(0)
    network.head.temperature = TRUE_TEMPERATURE
    splits = [split for split, count in counts.items() for _ in range(count)]
    files = [png(1000 + number) for number in range(len(splits))]
    pixels = np.stack([ordfast.images.preprocess(file, network.preprocessing) for file in files])
    with torch.no_grad():
        at_most = network(torch.from_numpy(pixels)).probabilities.cumsum(1).numpy()
    labels = (at_most[:, :-1] < generator.random((len(files), 1))).sum(1)
    folder.mkdir()
    with (folder / "labels.csv").open("w", newline="") as text:
        table = csv.writer(text)
        table.writerow(["image", "label", "split", "patient"])
        for number, (file, label, split) in enumerate(zip(files, labels, splits, strict=True)):
            (folder / f"{number:04}.png").write_bytes(file)
            table.writerow([f"{number:04}.png", label, split, f"p{number // 2:03}"])
    return folder


def foreign_pictures():
    generator = np.random.default_rng(0)
    stripes = np.zeros((48, 48, 3), np.uint8)
    stripes[::2] = 255
    checks = np.kron(generator.integers(0, 2, (12, 12, 1)) * 255, np.ones((4, 4, 3)))
    return [stripes, checks.astype(np.uint8), generator.integers(0, 256, (48, 48, 3), np.uint8)]
