"""What a calibration is asked to achieve."""

from __future__ import annotations

from typing import NamedTuple

from ..model.calibration import Pooling, Rule
from ..model.spec import ModelSpec
from .guarantees import DEFAULT_CONFIDENCE

_PAPERS_PRESETS = ("paper-vgg", "paper-pvt", "cig-vgg", "cig-pvt")


class Targets(NamedTuple):
    """`at_least` comes with either `sensitivity` or `threshold`."""

    rule: Rule | None = None  # None leaves the choice to the labels.
    coverage: float = 0.9
    at_least: str | None = None
    sensitivity: float | None = None
    threshold: float | None = None
    by_subject: Pooling | None = None
    confidence: float = DEFAULT_CONFIDENCE
    offsets: bool = True  # Whether the probabilities may follow how common each grade is.

    @classmethod
    def of_preset(cls, preset: object) -> Targets:
        return cls("walk" if preset in _PAPERS_PRESETS else None)

    @classmethod
    def of(cls, spec: ModelSpec) -> Targets:
        """A sensitivity is met again on new images, and a threshold that was given is kept."""
        stored, recipe = spec.calibration, spec.training.get("recipe")
        recipe = recipe if isinstance(recipe, dict) else {}
        offsets = not recipe.get("balance")  # They would undo it.
        if stored is None:
            return cls.of_preset(recipe.get("preset"))._replace(offsets=offsets)
        kept = cls(stored.rule, stored.coverage, confidence=stored.confidence or DEFAULT_CONFIDENCE)
        kept = kept._replace(offsets=offsets or bool(stored.offsets))
        if (point := stored.operating_point) is None:
            return kept
        return kept._replace(
            at_least=point.at_least,
            sensitivity=point.sensitivity,
            threshold=None if point.sensitivity else point.threshold,
            by_subject=point.by_subject,
        )

    def without_threshold(self) -> Targets:
        return self._replace(at_least=None, sensitivity=None, threshold=None, by_subject=None)
