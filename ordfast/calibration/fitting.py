"""Fitting a calibration to a model's answers for labelled images that it didn't train on.

The temperature, the offsets and the cuts are fitted to all of the images. But an image would look
too good under a fit that it took part in. So the ranges and the threshold rest on each image's
answer under a fit to other subjects.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, get_args

import msgspec
import numpy as np

from ..evaluation.metrics import Figures, Outcomes, never_given
from ..model.calibration import UNFAMILIAR_SHARE, Calibration, Rule
from ..model.familiar import Familiar
from ..model.rules import Floats, Positions, grade_by, range_around, tails_beyond
from ..model.scale import rising_values
from ..model.spec import ModelSpec
from . import guarantees
from .familiarity import FEWEST_IMAGES, fit_familiar
from .scaling import Scaling, ScalingFit
from .targets import Targets
from .thresholds import Referrals, shortfall

_ENOUGH_TO_MISS = 10  # Labels of a grade. With fewer, not giving it may be chance.
_LEAST_GIVEN = 1 / 4  # Of the times that the labels have it.
_FOLDS = 5


class Observations(NamedTuple):
    """A model's answers for labelled images."""

    truth: Positions
    walk: Positions
    margins: Floats  # (images, n - 1), or another head's logits.
    pooled: Floats  # (images, width)
    subjects: list[str]


class Answers(NamedTuple):
    probabilities: Floats
    grade: Positions


@dataclass(frozen=True)
class Fitted:
    temperature: float
    calibration: Calibration
    familiar: Familiar | None
    by_rule: dict[Rule, Figures]  # Each rule's scores on the same images.
    mean_range: float  # In grades.
    least_coverage: float  # On new subjects, with the calibration's confidence.
    screening: Figures | None  # Of the operating point, on the same images.
    unfitted: Answers  # Each image's, under a fit to other subjects.
    warnings: list[str]

    @property
    def scores(self) -> Figures:
        chosen = self.by_rule[self.calibration.rule]
        return {name: value for name, value in chosen.items() if value is not None}

    def summary(self) -> Figures:
        stored = msgspec.to_builtins(self.calibration)
        names = "images subjects confidence rule offsets coverage operating_point".split()
        return {
            **{name: stored[name] for name in names},
            "temperature": self.temperature,
            "least_coverage": self.least_coverage,
            "range_size": self.mean_range,
            "screening": self.screening,
            "by_rule": self.by_rule,
        }


def fit_calibration(
    spec: ModelSpec, seen: Observations, targets: Targets, rounded: Observations | None = None
) -> Fitted:
    """`rounded` are its answers in int8, for which the threshold must hold too."""
    truth, values, subjects = seen.truth, rising_values(spec.grades), np.array(seen.subjects)

    def fit_to(some: Positions) -> ScalingFit:
        count = guarantees.effective_subjects(subjects[some])
        return ScalingFit(spec, seen.margins[some], truth[some], count)

    def cuts_of(probabilities: Floats, some: Positions) -> tuple[float, ...]:
        return _cuts_at_the_shares((probabilities[some] * values).sum(1), truth[some], values)

    everyone = np.arange(len(truth))
    trust = fit_to(everyone).trust_in_offsets() if targets.offsets else 0.0
    scaling = fit_to(everyone).scaling(trust)
    probabilities = scaling.probabilities(seen.margins, spec)
    medians = grade_by("median", probabilities, seen.walk, values, None)
    rule = targets.rule or _rule_that_suits(truth, medians, len(values))

    folds = np.unique(subjects, return_inverse=True)[1] % _FOLDS
    unfitted = Answers(np.empty_like(probabilities), np.empty_like(medians))
    for fold in np.unique(folds):
        own, others = folds == fold, np.flatnonzero(folds != fold) if folds.any() else everyone
        theirs = fit_to(others).scaling(trust).probabilities(seen.margins, spec)
        grade = grade_by(rule, theirs, seen.walk, values, cuts_of(theirs, others))
        unfitted.probabilities[own], unfitted.grade[own] = theirs[own], grade[own]
    return calibration_of(
        spec.grades,
        seen,
        targets._replace(rule=rule),
        scaling,
        cuts_of(probabilities, everyone),
        [probabilities, *([scaling.probabilities(rounded.margins, spec)] if rounded else [])],
        unfitted,
    )


def calibration_of(
    grades: Sequence[str],
    seen: Observations,
    targets: Targets,
    scaling: Scaling,
    cuts: tuple[float, ...] | None,
    views: Sequence[Floats],
    unfitted: Answers,
) -> Fitted:
    """The rest of it. `views` are the images' probabilities in each precision, fp32's first."""
    truth, probabilities, values = seen.truth, views[0], rising_values(grades)
    rule, subjects = targets.rule, np.array(seen.subjects)
    assert rule is not None
    rules = [each for each in get_args(Rule) if cuts or each != "cuts"]
    given = {each: grade_by(each, probabilities, seen.walk, values, cuts) for each in rules}
    by_rule = {each: Outcomes(truth, got, probabilities).scores() for each, got in given.items()}
    warnings = never_given(grades, by_rule[rule]["confusion"], rule)
    if absent := [name for position, name in enumerate(grades) if position not in truth]:
        text = f"no calibration image is labelled {', '.join(absent[:12])}: the range may miss it"
        warnings.append(text + (", and the cuts never give it" if rule == "cuts" else ""))

    levels = _levels(unfitted, seen, targets.coverage, warnings.append)
    low, high = range_around(unfitted.grade, unfitted.probabilities, levels)
    missed = np.arange(len(truth)) < guarantees.misses_allowed(subjects, 1 - targets.coverage)
    most_missed = guarantees.at_most(missed, subjects, targets.confidence)
    familiar, limit = _familiar(seen, warnings.append)
    point = screening = None
    if targets.at_least is not None:
        referrals = Referrals(grades, truth, seen.subjects, targets.at_least, targets.by_subject)
        point = referrals.point([*views, unfitted.probabilities], targets)
        screening = referrals.figures(probabilities, point.threshold)
        warnings += shortfall(point, targets.confidence)
    calibration = Calibration(
        images=len(truth),
        subjects=most_missed.subjects,
        confidence=targets.confidence,
        rule=rule,
        offsets=scaling.offsets,
        cuts=cuts if rule == "cuts" else None,
        coverage=targets.coverage,
        tail=levels,
        familiar_limit=limit,
        operating_point=point,
    )
    return Fitted(
        scaling.temperature,
        calibration,
        familiar,
        by_rule,
        float(np.mean(high - low + 1)),
        1 - most_missed.share if any(levels) else 1.0,
        screening,
        unfitted,
        warnings,
    )


def _rule_that_suits(truth: Positions, medians: Positions, grades: int) -> Rule:
    """The median has the least error. But where it all but drops a grade, cuts keep the scale."""
    labelled, given = (np.bincount(each, minlength=grades) for each in (truth, medians))
    dropped = (labelled >= _ENOUGH_TO_MISS) & (given < _LEAST_GIVEN * labelled)
    return "cuts" if dropped.any() else "median"


def _cuts_at_the_shares(scores: Floats, truth: Positions, values: Floats) -> tuple[float, ...]:
    """Cuts that give each grade as often as the labels have it. Each is between two scores."""
    ordered = np.sort(scores)
    places = np.concatenate([[values[0] - 1], (ordered[:-1] + ordered[1:]) / 2, [values[-1] + 1]])
    below = np.bincount(truth, minlength=len(values)).cumsum()[:-1]
    return tuple(places[below].tolist())


def _levels(
    answers: Answers, seen: Observations, coverage: float, warn: Callable[[str], None]
) -> tuple[float, ...]:
    truth, subjects, grades = seen.truth, np.array(seen.subjects), answers.probabilities.shape[1]
    tails = tails_beyond(answers.grade, answers.probabilities)[np.arange(len(truth)), truth]
    if levels := guarantees.range_levels(tails, truth, subjects, grades, 1 - coverage):
        return levels
    needed = int(np.ceil(round(1 / (1 - coverage), 9))) - 1
    warn(
        f"{len(set(seen.subjects)):,} subjects are too few for a coverage of {100 * coverage:g}%, "
        f"which needs {needed:,} with equal numbers of images: every range is the whole scale"
    )
    return (0.0,) * grades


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
