"""Fitting a calibration to a model's answers for labelled images that it didn't train on."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, get_args

import msgspec
import numpy as np

from ordfast.engine.distributions import log_probabilities
from ordfast.engine.prediction import Floats
from ordfast.errors import InputError
from ordfast.model.calibration import UNFAMILIAR_SHARE, Calibration, OperatingPoint, Rule
from ordfast.model.familiar import Familiar
from ordfast.model.scale import rising_values
from ordfast.model.spec import ModelSpec
from ordfast.rows.rules import Positions, grade_by, range_around, tails_beyond
from ordfast.rows.scale import position_of

from .familiarity import FEWEST_IMAGES, fit_familiar
from .metrics import Figures, Outcomes, never_given
from .screening import Screen, threshold_for

DEFAULT_COVERAGE = 0.9
_PAPERS_PRESETS = ("paper-vgg", "paper-pvt", "cig-vgg", "cig-pvt")
_FEW_TO_SCREEN = 30
_ENOUGH_TO_MISS = 10  # Labels of a grade. With fewer, not giving it may be chance.
_LEAST_GIVEN = 1 / 4  # Of the times that the labels have it.


class Observations(NamedTuple):
    """A model's answers for labelled images."""

    truth: Positions
    walk: Positions
    margins: Floats  # (images, n - 1), or another head's logits.
    pooled: Floats  # (images, width)
    subjects: list[str]


class Aims(NamedTuple):
    """What the user asks for. `at_least` comes with either `sensitivity` or `threshold`."""

    rule: Rule | None = None  # None leaves it to `_rule_that_suits`.
    coverage: float = DEFAULT_COVERAGE
    at_least: str | None = None
    sensitivity: float | None = None
    threshold: float | None = None

    @classmethod
    def of_preset(cls, preset: object) -> Aims:
        return cls("walk" if preset in _PAPERS_PRESETS else None)

    @classmethod
    def of(cls, spec: ModelSpec) -> Aims:
        """A sensitivity is met again on new images, and a threshold that was given is kept."""
        stored = spec.calibration
        if stored is None:
            recipe = spec.training.get("recipe")
            return cls.of_preset(recipe.get("preset") if isinstance(recipe, dict) else None)
        point = stored.operating_point
        if point is None:
            return cls(stored.rule, stored.coverage)
        threshold = None if point.sensitivity else point.threshold
        return cls(stored.rule, stored.coverage, point.at_least, point.sensitivity, threshold)


@dataclass(frozen=True)
class Fitted:
    temperature: float
    calibration: Calibration
    familiar: Familiar | None
    by_rule: dict[Rule, Figures]  # Each rule's scores on the same images.
    mean_range: float  # In grades.
    screening: Figures | None  # Of the operating point, on the same images.
    warnings: list[str]

    @property
    def scores(self) -> Figures:
        chosen = self.by_rule[self.calibration.rule]
        return {name: value for name, value in chosen.items() if value is not None}


def fit_calibration(
    spec: ModelSpec, seen: Observations, aims: Aims, kept: ModelSpec | None = None
) -> Fitted:
    """`kept` is a model whose temperature and cuts stay, for when the images are too few."""
    temperature = kept.temperature if kept else fit_temperature(spec, seen.margins, seen.truth)
    probabilities = np.exp(log_probabilities(seen.margins, spec, temperature))
    cuts = kept.calibration.cuts if kept and kept.calibration else None
    spec = msgspec.structs.replace(spec, temperature=temperature)
    return calibration_of(spec, seen, probabilities, aims, cuts)


def calibration_of(
    spec: ModelSpec,
    seen: Observations,
    probabilities: Floats,
    aims: Aims,
    cuts: tuple[float, ...] | None = None,
) -> Fitted:
    """All but the temperature, for these probabilities. With no `cuts`, they are fitted too."""
    truth, warnings, values = seen.truth, [], rising_values(spec.grades)
    cuts = cuts or _cuts_at_the_shares((probabilities * values).sum(1), truth, values)
    grades = {
        rule: grade_by(rule, probabilities, seen.walk, values, cuts) for rule in get_args(Rule)
    }
    by_rule = {rule: Outcomes(truth, got, probabilities).scores() for rule, got in grades.items()}
    rule = aims.rule or _rule_that_suits(truth, grades["median"], len(spec.grades))
    grade = grades[rule]
    warnings += never_given(spec.grades, by_rule[rule]["confusion"], rule)
    if absent := [name for position, name in enumerate(spec.grades) if position not in truth]:
        text = f"no calibration image is labelled {', '.join(absent[:12])}: the range may miss it"
        warnings.append(text + (", and the cuts never give it" if rule == "cuts" else ""))

    tail = _conformal_tail(grade, probabilities, truth, aims.coverage, warnings.append)
    low, high = range_around(grade, probabilities, tail)
    familiar, limit = _familiar(seen, warnings.append)
    point, screening = _operating_point(spec, probabilities, truth, aims, warnings.append)
    calibration = Calibration(
        images=len(truth),
        rule=rule,
        cuts=cuts if rule == "cuts" else None,
        coverage=aims.coverage,
        tail=tail,
        familiar_limit=limit,
        operating_point=point,
    )
    mean_range = float(np.mean(high - low + 1))
    return Fitted(spec.temperature, calibration, familiar, by_rule, mean_range, screening, warnings)


def _rule_that_suits(truth: Positions, medians: Positions, grades: int) -> Rule:
    """The median has the least error. But where it all but drops a grade, cuts keep the scale."""
    labelled, given = (np.bincount(each, minlength=grades) for each in (truth, medians))
    dropped = (labelled >= _ENOUGH_TO_MISS) & (given < _LEAST_GIVEN * labelled)
    return "cuts" if dropped.any() else "median"


def fit_temperature(spec: ModelSpec, margins: Floats, truth: Positions) -> float:
    """The one with the lowest log loss, which has a single dip: each grid closes in on it."""
    images = np.arange(len(truth))
    low, high = -3.0, 3.0
    for _ in range(9):
        logs = np.linspace(low, high, 9)
        gains = [log_probabilities(margins, spec, math.exp(t))[images, truth].sum() for t in logs]
        best = int(np.argmax(gains))
        low, high = logs[max(best - 1, 0)], logs[min(best + 1, 8)]
    return round(math.exp(logs[best]), 4)


def _cuts_at_the_shares(scores: Floats, truth: Positions, values: Floats) -> tuple[float, ...]:
    """Cuts that give each grade as often as the labels have it. Each is between two scores."""
    ordered = np.sort(scores)
    places = np.concatenate([[values[0] - 1], (ordered[:-1] + ordered[1:]) / 2, [values[-1] + 1]])
    below = np.bincount(truth, minlength=len(values)).cumsum()[:-1]
    return tuple(places[below].tolist())


def _conformal_tail(
    grade: Positions,
    probabilities: Floats,
    truth: Positions,
    coverage: float,
    warn: Callable[[str], None],
) -> float:
    """Split conformal prediction: a new label's tail is as likely to take any rank among these."""
    rank = math.floor(round((1 - coverage) * (len(truth) + 1), 9))
    if rank == 0:
        needed = math.ceil(round(1 / (1 - coverage), 9)) - 1
        warn(
            f"{len(truth):,} images are too few for a coverage of {100 * coverage:g}%, which needs "
            f"{needed:,}: every range is the whole scale"
        )
        return 0.0
    tails = np.sort(tails_beyond(grade, probabilities)[np.arange(len(truth)), truth])
    return float(tails[rank - 1] * (1 - 1e-5))  # The engine's rounding must not drop its ties.


def _familiar(
    seen: Observations, warn: Callable[[str], None]
) -> tuple[Familiar, float] | tuple[None, None]:
    count, found = len(seen.truth), fit_familiar(seen.pooled, seen.subjects)
    if found is None:
        warn(
            f"`unfamiliar` stays empty: telling what is familiar needs {FEWEST_IMAGES} different "
            f"images, of several subjects, and there are {count:,}"
        )
        return None, None
    if 1 / (count + 1) > UNFAMILIAR_SHARE:
        warn(
            f"with only {count} images, about {1 / (count + 1):.1%} of ordinary ones will be "
            f"called unfamiliar, and not {UNFAMILIAR_SHARE:.0%}"
        )
    return found


def _operating_point(
    spec: ModelSpec,
    probabilities: Floats,
    truth: Positions,
    aims: Aims,
    warn: Callable[[str], None],
) -> tuple[OperatingPoint, Figures] | tuple[None, None]:
    if aims.at_least is None:
        return None, None
    first = position_of(aims.at_least, spec.grades)
    if first == 0:
        raise InputError(f"every image is at least {aims.at_least}: screen for a higher grade")
    positive, chances = truth >= first, probabilities[:, first:].sum(1)
    threshold = aims.threshold
    if threshold is None:
        assert aims.sensitivity is not None
        threshold = threshold_for(chances, positive, aims.sensitivity)
        if positive.sum() < _FEW_TO_SCREEN:
            warn(
                f"the threshold rests on only {positive.sum()} images of at least "
                f"{aims.at_least}, so its sensitivity on new images may be far lower"
            )
    figures = Screen(chances, positive, threshold).figures(np.ones(len(truth)))
    return OperatingPoint(aims.at_least, threshold, aims.sensitivity), figures
