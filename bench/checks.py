"""Every contestant is given the same pixels, and held to the tolerance of its precision."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ordfast.engine.probe import TOLERANCES

from .timing import Row

Answers = Sequence[Any]  # Grades, and confidences.

_FEWEST_SAME = 0.9  # Random weights leave many decisions close to a tie.


@dataclass
class Checks:
    want: Answers = ()  # Stock PyTorch's.
    failures: dict[str, str] = field(default_factory=dict)

    def notes(self, name: str, got: Answers, precision: str) -> Row:
        """Columns that say how close `got` is."""
        same = np.equal(got[0], self.want[0])
        gap = float(np.abs(np.asarray(got[1]) - np.asarray(self.want[1]))[same].max(initial=0))
        passes = same.mean() >= _FEWEST_SAME and gap <= TOLERANCES[precision].probabilities
        if not passes:
            self.failures[name] = (
                f"{name}: {same.mean():.0%} of grades agree, and a confidence is off by {gap:.2g}"
            )
        return {"same grades %": 100 * float(same.mean()), "check": "ok" if passes else "FAILED"}

    def token_notes(self, name: str, got: Any, want: np.ndarray, precision: str) -> Row:
        """For an encoder. int8 has no tolerance from fp32's tokens, so its error is only shown."""
        gaps = np.linalg.norm(np.asarray(got) - want, axis=(1, 2))
        error = float(np.max(gaps / np.linalg.norm(want, axis=(1, 2))))
        if precision == "int8":
            return {"error": error}
        passes = error <= TOLERANCES[precision].memory  # NaN must fail.
        if not passes:
            self.failures[name] = f"{name}: the tokens are off by {error:.2g}"
        return {"error": error, "check": "ok" if passes else "FAILED"}

    def conclude(self) -> None:
        """Our failure fails the benchmark. A rival's stays in its row, beside its time."""
        ours = [text for name, text in self.failures.items() if name.startswith("ordfast")]
        assert not ours, ours
        for text in self.failures.values():
            warnings.warn(text, RivalWarning, stacklevel=2)


class RivalWarning(UserWarning):
    pass
