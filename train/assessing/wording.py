"""A calibration in words, as `train` and `calibrate` print it."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ordfast.model.spec import ModelSpec

from .calibration import Fitted

_MOST_RECALLS = 12


def rule_rows(fitted: Fitted, grades: Sequence[str]) -> list[list[str]]:
    """A header, and each rule's scores on the calibration images."""
    recalled = range(len(grades)) if len(grades) <= _MOST_RECALLS else ()
    rows = [["rule", "accuracy", "kappa", *(f"recall of {grades[g]}" for g in recalled)]]
    for rule, scores in fitted.by_rule.items():
        name = f"{rule} (stored)" if rule == fitted.calibration.rule else rule
        kappa = "" if scores["qwk"] is None else f"{scores['qwk']:.3f}"
        recalls = [_percent(scores["recall"][g]) for g in recalled]
        rows.append([name, _percent(scores["accuracy"]), kappa, *recalls])
    return rows


def calibration_lines(fitted: Fitted) -> list[str]:
    calibration = fitted.calibration
    coverage, images = calibration.coverage, calibration.images
    lines = [f"Calibrated on {images:,} images, with a temperature of {fitted.temperature:g}"]
    if calibration.tail:
        give_or_take = 196 * math.sqrt(coverage * (1 - coverage) / images)
        lines.append(
            f"Ranges hold {fitted.mean_range:.2f} grades on average. On new images like these they "
            f"cover {100 * coverage:g}% of labels, give or take {give_or_take:.1f} points"
        )
    if calibration.operating_point and fitted.screening:
        point, figures = calibration.operating_point, fitted.screening
        lines.append(
            f"An image is flagged if its probability of at least {point.at_least} reaches "
            f"{point.threshold:g}. On these images the sensitivity is "
            f"{_percent(figures['sensitivity']) or 'unknown'}, and the specificity "
            f"{_percent(figures['specificity']) or 'unknown'}"
        )
    return lines


def cascade_lines(spec: ModelSpec) -> list[str]:
    if (cascade := spec.cascade) is None:
        return []
    return [
        f"Of {cascade.images:,} held-out images, the student passes {cascade.passed_on:.1%} on to "
        f"the teacher, and {cascade.changed:.1%} get another grade than the teacher's (the limit "
        f"is {100 * cascade.max_changed:g}%)"
    ]


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"
