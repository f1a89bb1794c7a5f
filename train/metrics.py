"""Scores on grade positions, always over the whole scale."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def score(truth: ArrayLike, predicted: ArrayLike, probabilities: ArrayLike) -> dict[str, Any]:
    """`mae` is of the predicted grade and `mae_expected` of the expected one, as in the papers."""
    truth, predicted = np.asarray(truth), np.asarray(predicted)
    probabilities = np.asarray(probabilities, np.float64)
    count, grades = probabilities.shape
    confusion = np.zeros((grades, grades), np.int64)
    np.add.at(confusion, (truth, predicted), 1)
    return {
        "count": count,
        "accuracy": float(np.mean(truth == predicted)),
        "mae": float(np.mean(np.abs(truth - predicted))),
        "mae_expected": float(np.mean(np.abs(truth - probabilities @ np.arange(grades)))),
        "qwk": quadratic_kappa(confusion),
        "log_loss": float(-np.log(probabilities[np.arange(count), truth].clip(1e-15)).mean()),
        "confusion": confusion.tolist(),
    }


def quadratic_kappa(confusion: NDArray[np.int64]) -> float | None:
    """None where it is undefined: every label and every prediction is the same grade."""
    positions = np.arange(len(confusion))
    cost = (positions[:, None] - positions) ** 2
    by_chance = (cost * np.outer(confusion.sum(1), confusion.sum(0))).sum() / confusion.sum()
    return float(1 - (cost * confusion).sum() / by_chance) if by_chance else None
