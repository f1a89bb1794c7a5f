"""A calibrated model's grade, from its probabilities: the twin of model/rules.py."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from ..model.calibration import Calibration
from ..model.scale import rising_values
from .decoder import Decoded


def grade_by_rule(decoded: Decoded, calibration: Calibration, grades: Sequence[str]) -> Tensor:
    probabilities = decoded.probabilities.detach()
    if calibration.rule == "likeliest":
        return probabilities.argmax(1)
    if calibration.rule == "median":
        return (probabilities[:, :-1].cumsum(1) < 0.5).sum(1)
    if calibration.rule == "cuts":
        score = (probabilities * probabilities.new_tensor(rising_values(grades))).sum(1)
        return torch.bucketize(score, score.new_tensor(calibration.cuts), right=True)
    return decoded.grade
