"""Calibrating a model's members as one. A cascade must also choose which images to pass on."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from msgspec.structs import replace as changed

from ..engine.members import MOST_TILT, TiltTest
from ..engine.probe import probabilities_of
from ..model.calibration import UNFAMILIAR_SHARE
from ..model.folder import FAMILIAR, PROBE
from ..model.members import Members
from ..model.rules import Floats, Positions, grade_by
from ..model.scale import rising_values
from ..model.spec import Cascade, ModelSpec
from ..model.writing import Contents
from .familiarity import FEWEST_IMAGES, fit_familiar, gaussian
from .fitting import Answers, Fitted, Observations, calibration_of, fit_calibration
from .guarantees import ChangeLimit, Mask
from .scaling import Scaling
from .targets import Targets
from .thresholds import Referrals, shortfall

_TILTS = (0.0, *np.geomspace(0.01, MOST_TILT, 400).round(4).tolist())

Seen = Sequence[Observations]  # Each member's answers for the same images.


def recalibrated(
    members: Members, seen: Seen, targets: Targets, rounded: Seen | None
) -> tuple[Members, Fitted]:
    """`rounded` are their answers in int8."""
    *smaller, last = members.models
    fits = [fit_calibration(m.spec, seen[0], targets.without_threshold()) for m in smaller]
    fits.append(fit_calibration(last.spec, seen[-1], targets, rounded[-1] if rounded else None))
    models = list(map(_with_fit, members.models, fits))
    if members.rule is None:
        return Members(models), fits[0]
    unfitted = [fitted.unfitted.probabilities for fitted in fits]
    members, fitted = joined(models, seen, targets, members.rule.max_changed, unfitted)
    if rounded and members.rule and _loses_in_int8(members, members.rule.tilt, seen, rounded):
        text = "in int8 the threshold misses a positive that it finds in fp32, which it is set for"
        fitted = replace(fitted, warnings=[*fitted.warnings, text])
    return members, fitted


def _loses_in_int8(members: Members, tilt: float, seen: Seen, rounded: Seen) -> bool:
    both = (_Answers(members.models, each) for each in (seen, rounded))
    exact, coarse = (answers.found(answers.mixed(answers.unsure(tilt))) for answers in both)
    return bool((exact & ~coarse).any())


def joined(
    models: Sequence[Contents],
    seen: Seen,
    targets: Targets,
    max_changed: float,
    unfitted: Sequence[Floats | None],
    strange: Mask | None = None,
) -> tuple[Members, Fitted]:
    """Choose what is passed on, and then fit the ranges to what the two give together.

    The teacher keeps its rule and its threshold. `unfitted` are each one's probabilities under a
    fit to other subjects, or None if these images had no part in its fit. `strange` are those that
    the teacher finds unfamiliar, if it has its own idea of that. The student doesn't learn them.
    """
    student, teacher = models
    spec, answers = teacher.spec, _Answers(models, seen)
    limit = ChangeLimit(np.array(seen[0].subjects), max_changed, targets.confidence)
    pooled, subjects = seen[0].pooled, limit.subjects
    usual = np.ones(len(pooled), bool) if strange is None else ~strange
    found = fit_familiar(pooled[usual], subjects[usual].tolist()) if usual.any() else None
    ours = np.zeros(len(pooled), bool)
    if found:
        ours = found[0].distances(pooled) > found[1]
        ours[usual] = _strangest(pooled[usual])
    cascade = answers.choose(
        limit, ours, _strangest(seen[1].pooled) if strange is None else strange
    )
    passed_on = answers.unsure(cascade.tilt)
    outcome, apart = answers.mixed(passed_on), answers.mixed(passed_on, unfitted)
    fitted = calibration_of(
        spec.grades,
        seen[0]._replace(walk=outcome.walk),
        targets.without_threshold()._replace(rule=spec.rule),
        Scaling(spec.temperature, spec.offsets),
        spec.cuts,
        [outcome.probabilities],
        Answers(apart.probabilities, apart.grade),
    )
    familiar, distance = found or (None, None)
    calibration = changed(fitted.calibration, familiar_limit=distance)
    fitted = replace(fitted, familiar=familiar, calibration=calibration)
    warnings = fitted.warnings + _warnings_about(cascade, limit)
    if answers.point and answers.referrals:
        warnings += shortfall(answers.point, targets.confidence)
        screening = answers.referrals.figures(outcome.probabilities, answers.point.threshold)
        calibration = changed(fitted.calibration, operating_point=answers.point)
        fitted = replace(fitted, calibration=calibration, screening=screening)
    assert student.spec.calibration is not None
    own = changed(student.spec.calibration, familiar_limit=fitted.calibration.familiar_limit)
    student = Contents(changed(student.spec, calibration=own), _with_familiar(student, fitted))
    teacher = teacher._replace(spec=changed(spec, calibration=fitted.calibration))
    return Members([student, teacher], cascade), replace(fitted, warnings=warnings)


def verdicts_of(members: Members, seen: Seen) -> Positions:
    """(images, 2) each one's grade, and whether it reaches the threshold."""
    answers = _Answers(members.models, seen)
    nothing = np.zeros(len(seen[0].truth), bool)
    outcome = answers.mixed(answers.unsure(members.rule.tilt) if members.rule else nothing)
    return np.column_stack([outcome.grade, outcome.referred])


def _with_fit(model: Contents, fitted: Fitted) -> Contents:
    """What it had stored of scores is replaced, being outdated."""
    spec = changed(
        model.spec,
        temperature=fitted.temperature,
        calibration=fitted.calibration,
        scores={"calibration": fitted.scores},
        training={k: v for k, v in model.spec.training.items() if k != "calibrated_on"},
    )
    files = _with_familiar(model, fitted)
    probe = safetensors.numpy.load(files[PROBE])
    probe["probabilities"] = probabilities_of(probe, spec).astype(np.float32)
    return Contents(spec, files | {PROBE: safetensors.numpy.save(probe)})


def _with_familiar(model: Contents, fitted: Fitted) -> dict[str, bytes]:
    files = {name: data for name, data in model.files.items() if name != FAMILIAR}
    if fitted.familiar:
        files[FAMILIAR] = safetensors.numpy.save(fitted.familiar._asdict())
    return files


class _Outcome(NamedTuple):
    walk: Positions
    probabilities: Floats
    grade: Positions
    referred: Mask


class _Answers:
    """Of the first member and the last, whose rule gives the grades and the referrals."""

    def __init__(self, models: Sequence[Contents], seen: Seen) -> None:
        def probabilities(spec: ModelSpec, seen: Observations) -> Floats:
            return Scaling(spec.temperature, spec.offsets).probabilities(seen.margins, spec)

        self._spec = spec = models[-1].spec
        self._test, self._seen = TiltTest(spec, models[0].spec, referrals=True), seen
        self._own = [probabilities(models[member].spec, seen[member]) for member in (0, -1)]
        self.point = point = spec.calibration.operating_point if spec.calibration else None
        self.referrals = None
        if point:
            labels = seen[0].truth, seen[0].subjects
            self.referrals = Referrals(spec.grades, *labels, point.at_least, point.by_subject)

    def unsure(self, tilt: float) -> Mask:
        return self._test.unsure(self._own[0], tilt)

    def mixed(self, passed_on: Mask, instead: Sequence[Floats | None] = (None, None)) -> _Outcome:
        student, teacher = (a if b is None else b for a, b in zip(self._own, instead, strict=True))
        spec, walk = self._spec, np.where(passed_on, self._seen[-1].walk, self._seen[0].walk)
        probabilities = np.where(passed_on[:, None], teacher, student)
        grade = grade_by(spec.rule, probabilities, walk, rising_values(spec.grades), spec.cuts)
        return _Outcome(walk, probabilities, grade, self._test.referred(probabilities))

    def choose(self, limit: ChangeLimit, ours: Mask, theirs: Mask) -> Cascade:
        """The least tilt that keeps the limit, or if none can be shown to, that changes least.

        A larger tilt only passes more on, so the first that fails ends the search, and the one
        check serves for all. A threshold that promises a sensitivity must lose none of its finds.
        `ours` and `theirs` are the images that each one would flag as unfamiliar.
        """
        everything = np.ones(len(limit.subjects), bool)
        wanted = self.mixed(everything)
        ours, theirs = ours & bool(self.point), theirs & bool(self.point)

        def changes(passed_on: Mask) -> Mask:
            got = self.mixed(passed_on)
            referrals = (got.referred | ours) != (wanted.referred | theirs)
            return np.column_stack([got.grade != wanted.grade, referrals])

        allowed = np.maximum(limit.allowed, changes(everything).sum(0))

        def suffices(tilt: float) -> bool:
            passed_on = self.unsure(tilt)
            lost = self.found(wanted) & ~self.found(self.mixed(passed_on))
            return bool((changes(passed_on).sum(0) <= allowed).all() and not lost.any())

        tilt = _TILTS[bisect_left(_TILTS[:-1], True, key=suffices)]
        passed_on = self.unsure(tilt)
        promise, share = limit.promise(changes(passed_on)), changes(passed_on).mean(0).max()
        measured = len(everything), float(share), float(passed_on.mean())
        return Cascade(tilt, limit.share, *measured, True, promise.subjects, promise.share)

    def found(self, outcome: _Outcome) -> Mask:
        if not (self.point and self.point.promised and self.referrals):
            return np.zeros(1, bool)
        reached = self.referrals.chances(outcome.probabilities) >= self.point.threshold
        return reached & self.referrals.positive


def _strangest(pooled: Floats) -> Mask:
    """Those that stand for the unfamiliar among new images, where a model is fitted to these."""
    if len(pooled) < FEWEST_IMAGES:
        return np.zeros(len(pooled), bool)
    distances = gaussian(pooled.astype(float)).distances(pooled)
    return distances > np.quantile(distances, 1 - UNFAMILIAR_SHARE, method="higher")


def _warnings_about(cascade: Cascade, limit: ChangeLimit) -> list[str]:
    warnings = []
    if cascade.promised and cascade.changed * cascade.images > limit.allowed + 0.5:
        warnings.append(
            f"the two models find different images unfamiliar, so up to {cascade.promised:.1%} of "
            "referrals may change: give more images, and only such as the teacher knows"
        )
    elif cascade.promised and cascade.promised > cascade.max_changed:
        needed = f" That needs {limit.subjects_needed:,} or more." if limit.subjects_needed else ""
        warnings.append(
            f"{cascade.subjects:,} subjects are too few to show that at most "
            f"{100 * cascade.max_changed:g}% change.{needed} On new ones, up to "
            f"{cascade.promised:.1%} may"
        )
    if cascade.passed_on > 0.8:
        warnings.append(
            "the student passes on most images, so the cascade is little faster than its teacher: "
            "train it longer or on more images, or raise --max-changed"
        )
    return warnings
