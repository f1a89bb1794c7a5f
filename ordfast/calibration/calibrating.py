"""`ordfast.calibrate`: a stored model, with a new calibration, as a new model folder."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Unpack, get_args

import numpy as np
from msgspec.structs import replace as changed

from ..errors import InputError, OptionError
from ..grader import Grader, open_model
from ..labels import Dataset, PathName
from ..labels.choosing import images_to_calibrate
from ..labels.options import LabelOptions, labelled_images
from ..labels.recorded import carrying_splits
from ..meter import Meter
from ..model.calibration import Pooling, Rule
from ..model.folder import ModelFolder, ModelName
from ..model.members import Members
from ..model.scale import position_of
from ..model.spec import Frame, ModelSpec
from ..model.writing import staged, write_files, writer_of
from ..rows.screening import check_screening
from ..rows.wording import about_members
from ..text import Printable, Table
from .familiarity import limit_for_int8
from .fitting import Fitted, Observations
from .guarantees import check_confidence
from .joining import recalibrated, verdicts_of
from .observing import observe
from .targets import Targets
from .wording import calibration_lines, rule_rows

_SMALL_OFFSET = 0.1


@dataclass(frozen=True, repr=False)
class Calibrated(Printable):
    """`model` is the new folder, and `scores` are what `calibrate --json` prints."""

    model: Path
    scores: dict[str, Any]
    warnings: list[str]
    _fitted: Fitted
    _spec: ModelSpec

    def _blocks(self) -> Iterator[str | Table]:
        yield rule_rows(self._fitted, self._spec.grades)
        yield from calibration_lines(self._fitted) + about_members(self._spec)
        if (share := self.scores["int8_changed"]) is not None:
            yield f"By this rule, int8 changes {share:.1%} of these images' grades or referrals"


def calibrate(
    model: ModelName,
    data: PathName,
    out: PathName,
    *,
    split: str | None = None,
    rule: Rule | None = None,
    coverage: float | None = None,
    at_least: str | int | None = None,
    sensitivity: float | None = None,
    threshold: float | None = None,
    by_subject: Pooling | Literal["none"] | None = None,
    offsets: bool | None = None,
    confidence: float | None = None,
    overwrite: bool = False,
    device: str = "auto",
    threads: int | None = None,
    frame: Frame | None = None,
    progress: bool = False,
    **labelling: Unpack[LabelOptions],
) -> Calibrated:
    """Fit the probabilities, the rule, the ranges and a threshold to images that didn't train it.

    The options are those of `ordfast calibrate`. One that is left out stays as the model has it.
    """
    if coverage is not None and not 0 < coverage < 1:
        raise OptionError("--coverage is a share between 0 and 1, such as 0.9")
    if rule not in (None, *get_args(Rule)):
        raise OptionError(f"--rule must be one of {', '.join(get_args(Rule))}, not {rule}")
    if by_subject not in (None, "none", *get_args(Pooling)):
        raise OptionError(f"--by-subject must be worst, mean or none, not {by_subject}")
    check_confidence(confidence)
    check_screening(sensitivity, threshold)
    if (at_least is None) != (sensitivity is None and threshold is None):
        raise OptionError(
            "--at-least goes together with --sensitivity or --threshold: pass both, or neither"
        )
    source, out = ModelFolder(model), Path(out).resolve()
    targets, grades = Targets.of(source.spec), source.spec.grades
    if at_least is not None:
        grade = grades[position_of(at_least, grades)]
        targets = targets._replace(at_least=grade, sensitivity=sensitivity, threshold=threshold)
    given = dict(rule=rule, coverage=coverage, by_subject=by_subject, confidence=confidence)
    targets = targets._replace(**{name: value for name, value in given.items() if value})  # type: ignore[arg-type]
    if by_subject == "none":
        targets = targets._replace(by_subject=None)
    if offsets is not None:
        targets = targets._replace(offsets=offsets)
    if targets.by_subject and targets.at_least is None:
        raise OptionError("--by-subject is for a threshold: pass --at-least and --sensitivity")
    with writer_of(out, overwrite), Meter(shown=progress) as meter:
        dataset = labelled_images(data, labelling, source.spec, meter)
        if targets.by_subject:
            dataset.check_subjects()
        name, dataset = images_to_calibrate(dataset, split, source, meter.warn)
        meter.say(f"Calibrating on split {name}: {len(dataset.examples):,} images")
        loading: dict[str, Any] = {"threads": threads, "frame": frame}
        with open_model(source, meter, device=device, precision="fp32", **loading) as exact:
            seen, dataset = _observe_members(exact, source, dataset, meter)
        rounded = None
        if source.int8_on_cpus:
            with Grader(model, device="cpu", precision="int8", **loading) as quantised:
                rounded, again = _observe_members(quantised, source, dataset, meter)
            if len(again.examples) < len(dataset.examples):
                raise InputError("some of the images can be graded in fp32 but not in int8")
        members, fitted = recalibrated(Members.of(source), seen, targets, rounded)
        moved = np.subtract(fitted.calibration.offsets or 0, source.spec.offsets or 0)
        if (
            at_least is None
            and targets.threshold is not None
            and np.ptp(moved) > _SMALL_OFFSET
            and offsets is None
        ):
            raise InputError(
                "the grades are more or less common in these images than the model expects, so its "
                f"threshold of {targets.threshold:g} would come to flag other images: pass "
                "--at-least with --sensitivity or --threshold, or keep it with --no-offsets"
            )
        stored: dict[str, Any] = {"calibration": fitted.scores}
        if rounded:
            differs = verdicts_of(members, seen) != verdicts_of(members, rounded)
            stored["int8"] = {"count": len(differs), "changed": float(differs.mean(0).max())}
            if fitted.familiar and (limit := fitted.calibration.familiar_limit):
                limit = limit_for_int8(fitted.familiar, limit, seen[0].pooled, rounded[0].pooled)
                members = members.with_int8_limit(limit)
        spec, files = members.assembled()
        with carrying_splits(source.path, out, dataset.examples), staged(out) as new:
            write_files(new, changed(spec, scores=stored), files)
        meter.warn(*fitted.warnings)
    scores = fitted.summary() | {"int8_changed": stored.get("int8", {}).get("changed")}
    return Calibrated(out, scores | {"warnings": meter.warnings}, meter.warnings, fitted, spec)


def _observe_members(
    grader: Grader, source: ModelFolder, dataset: Dataset, meter: Meter
) -> tuple[list[Observations], Dataset]:
    """Each one's answers, and the examples that they can grade."""
    seen: list[Observations] = []
    for member in range(len(source.members)):
        found, examples = observe(grader, dataset, meter, member)
        if seen and len(examples) < len(dataset.examples):
            raise InputError("some of the images can be graded by only one of the two models")
        seen, dataset = [*seen, found], replace(dataset, examples=examples)
    return seen, dataset
