"""Train some recipes with several seeds, and compare each with the first on the test split.

Example:
  python scripts/check_methods.py knees/ --out runs --set epochs=4 softmax:head=softmax ord2seq

A recipe is a name, and after a colon its own settings, with commas. The data needs all three
splits, so that only the training differs between seeds. Finished runs are kept and not repeated.
"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import ordfast.train
from ordfast.train.recipe import read_settings

import ordfast
from ordfast.evaluation.metrics import Outcomes, minority_grades, ratios
from ordfast.labels import Dataset, read_labels
from ordfast.labels.choosing import images_to_score
from ordfast.labels.splits import unit_of
from ordfast.meter import Meter
from ordfast.model.folder import ModelFolder
from ordfast.text import table_lines

FIGURES = {  # Each one's heading, scale and decimals.
    "accuracy": ("Accuracy, %", 100, 1),
    "mae": ("Mean error", 1, 3),
    "qwk": ("Kappa", 1, 3),
    "minority_accuracy": ("Minority recall, %", 100, 1),
}
RESAMPLES = 2000


def outcomes_of(model: Path, test: Dataset, *, median: bool) -> Outcomes:
    with ordfast.load(model, precision="fp32") as grader:
        rows = grader.predict([example.image for example in test.examples], on_error="raise")
        minority = minority_grades(grader.spec.training["images_by_grade"])
    given, shares = [row.grade_index for row in rows], [row.probabilities for row in rows]
    if median:
        given = (np.cumsum(shares, axis=1) < 0.5).sum(1).tolist()
    return Outcomes(test.positions(test.examples), given, shares, minority)


def figures(runs: list[Outcomes], weights: Any) -> Any:
    """(seeds, figures)"""
    found = [ratios(run.shares(), weights) | run.figures(weights) for run in runs]
    return np.array([[one[name] for name in FIGURES] for one in found], float)


def row(name: str, runs: list[Outcomes], control: list[Outcomes], subjects: Any) -> list[str]:
    """The means, and their differences from the control's, with 95% intervals.

    Those add the noise of the test subjects, by resampling, to that of the seeds, by Student's t.
    """
    generator, ones, seeds = np.random.default_rng(0), np.ones(len(subjects)), len(runs)
    by_seed, draws = figures(runs, ones) - figures(control, ones), []
    for _ in range(RESAMPLES if runs is not control else 0):
        weights = generator.exponential(size=subjects.max() + 1)[subjects]
        draws.append((figures(runs, weights) - figures(control, weights)).mean(0))
        if seeds > 1:
            draws[-1] += generator.standard_t(seeds - 1) * by_seed.std(0, ddof=1) / seeds**0.5
    means, cells = figures(runs, ones).mean(0), [name]
    gaps = by_seed.mean(0)
    for at, (_, scale, places) in enumerate(FIGURES.values()):
        cells.append(f"{scale * means[at]:.{places}f}")
        if draws:
            ends = gaps[at], *np.percentile(draws, [2.5, 97.5], axis=0)[:, at]
            cells[-1] += ": {} ({} to {})".format(*(f"{scale * end:+.{places}f}" for end in ends))
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("recipes", nargs="+")
    parser.add_argument("--labels", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--set", action="append", default=[], help="KEY=VALUE, for every recipe")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--threads", type=int)
    parser.add_argument("--median", action="store_true", help="in place of each model's own rule")
    options = parser.parse_args()
    models: dict[str, list[Path]] = {}
    for name, _, own in (recipe.partition(":") for recipe in options.recipes):
        settings = read_settings(None, [*options.set, *filter(None, own.split(","))])
        running = {"labels": options.labels, "threads": options.threads, "resume": True}
        models[name] = [
            ordfast.train.fit(
                options.data, options.out / f"{name}-{seed}", seed=seed, **running | settings
            )
            for seed in options.seeds
        ]
    folders = [ModelFolder(model) for own in models.values() for model in own]
    dataset = read_labels(options.data, labels=options.labels)
    _, test, _ = images_to_score(dataset, "test", folders, Meter(shown=True).warn)
    subjects = np.unique(list(map(unit_of, test.examples)), return_inverse=True)[1]
    runs = {
        name: [outcomes_of(model, test, median=options.median) for model in own]
        for name, own in models.items()
    }
    control = next(iter(runs.values()))
    counts = f"Images: {len(test.examples):,}, seeds: {len(options.seeds)}"
    heading = [counts, *(title for title, _, _ in FIGURES.values())]
    rows = [row(name, own, control, subjects) for name, own in runs.items()]
    print(*table_lines([heading, *rows]), sep="\n")


if __name__ == "__main__":
    main()
