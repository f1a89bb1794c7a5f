"""A calibration in words, as `train` and `calibrate` print it."""

from __future__ import annotations

from collections.abc import Sequence

from .fitting import Fitted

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
    """Each says what is promised, and on how many subjects that rests."""
    calibration, point = fitted.calibration, fitted.calibration.operating_point
    sure = f"{100 * (calibration.confidence or 0):g}% confidence"
    lines = [
        f"Calibrated on {calibration.images:,} images of {calibration.subjects:,} subjects, with a "
        f"temperature of {fitted.temperature:g}"
        + (", and offsets for how common each grade is in them" if calibration.offsets else "")
    ]
    if fitted.least_coverage < 1:
        lines.append(
            f"Ranges hold {fitted.mean_range:.2f} grades on average. On new subjects like these "
            f"they are expected to cover {100 * calibration.coverage:g}% of labels or more, and "
            f"cover at least {fitted.least_coverage:.1%} with {sure}"
        )
    if point is None or fitted.screening is None:
        return lines
    whose = {
        None: "An image is flagged if its",
        "worst": "A subject is flagged if any image's",
        "mean": "A subject is flagged if its images' mean",
    }
    sensitivity, specificity = (fitted.screening[name] for name in ("sensitivity", "specificity"))
    lines.append(
        f"{whose[point.by_subject]} probability of at least {point.at_least} reaches "
        f"{point.threshold:g}. Here the sensitivity is {_percent(sensitivity) or 'unknown'}, and "
        f"the specificity {_percent(specificity) or 'unknown'}"
    )
    if point.promised is not None:
        lines.append(
            f"On new subjects like these, the sensitivity is at least {point.promised:.1%} with "
            f"{sure}. That rests on {point.subjects:,} subjects of at least {point.at_least}"
        )
    return lines


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"
