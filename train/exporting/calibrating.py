"""A stored model, with a new calibration, as a new model folder. It needs no torch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import safetensors.numpy

from ordfast.engine.distributions import log_probabilities
from ordfast.engine.probe import probabilities_of
from ordfast.errors import InputError
from ordfast.grader import Grader
from ordfast.images import Pixels
from ordfast.model import folder as files
from ordfast.model.scale import rising_values
from ordfast.model.spec import ModelSpec
from ordfast.rows.rules import Positions, grade_by

from ..assessing.calibration import Aims, Fitted, Observations, fit_calibration
from ..assessing.familiarity import limit_for_int8
from ..assessing.observing import Track, observe
from ..data.labels import Dataset
from ..data.labels.recorded import carry_splits
from .folder_writing import Contents, staged, write_files


def calibrate(
    exact: Grader,
    dataset: Dataset,
    aims: Aims,
    out: Path,
    warn: Callable[[str], None],
    track: Track = iter,
) -> tuple[Fitted, ModelSpec]:
    """`exact` is the model in fp32. What it had stored of scores is replaced, being outdated."""
    source = unchanged_folder(exact)
    seen, examples = observe(exact, dataset, warn, track)
    fitted = fit_calibration(source.spec, seen, aims)
    spec, contents = recalibrated(Contents.of(source), fitted)
    if source.int8_on_cpus:
        with in_int8(exact.model, exact) as quantised:
            rounded, again = observe(quantised, replace(dataset, examples=examples), warn, track)
        if len(again) < len(examples):
            raise InputError("some of the images can be graded in fp32 but not in int8")
        spec = _with_int8(spec, fitted, seen, rounded)
    with staged(out) as new:
        write_files(new, spec, contents)
    carry_splits(source.path, out)
    return fitted, spec


def unchanged_folder(grader: Grader) -> files.ModelFolder:
    source = files.ModelFolder(grader.model)
    if source.model_id != grader.model_id:
        raise InputError(f"{source.name} changed while it was being loaded")
    return source


def recalibrated(model: Contents, fitted: Fitted) -> Contents:
    spec = msgspec.structs.replace(
        model.spec,
        temperature=fitted.temperature,
        calibration=fitted.calibration,
        scores={"calibration": fitted.scores},
        training={k: v for k, v in model.spec.training.items() if k != "calibrated_on"},
    )
    contents = {name: data for name, data in model.files.items() if name != files.FAMILIAR}
    probe = safetensors.numpy.load(contents[files.PROBE])
    probabilities = probabilities_of(probe, spec).astype(np.float32)
    contents[files.PROBE] = safetensors.numpy.save(probe | {"probabilities": probabilities})
    if fitted.familiar:
        contents[files.FAMILIAR] = safetensors.numpy.save(fitted.familiar._asdict())
    return Contents(spec, contents)


def _with_int8(
    spec: ModelSpec, fitted: Fitted, exact: Observations, rounded: Observations
) -> ModelSpec:
    """Its own limit on what is familiar, and the share of grades that it changes by this rule."""
    calibration = fitted.calibration
    if fitted.familiar and calibration.familiar_limit:
        limit = limit_for_int8(
            fitted.familiar, calibration.familiar_limit, exact.pooled, rounded.pooled
        )
        calibration = msgspec.structs.replace(calibration, familiar_limit_int8=limit)

    def grades(seen: Observations) -> Positions:
        probabilities = np.exp(log_probabilities(seen.margins, spec, spec.temperature))
        values = rising_values(spec.grades)
        return grade_by(calibration.rule, probabilities, seen.walk, values, calibration.cuts)

    record = {
        "count": len(exact.truth),
        "changed": float(np.mean(grades(exact) != grades(rounded))),
    }
    return msgspec.structs.replace(
        spec, calibration=calibration, scores=spec.scores | {"int8": record}
    )


def keep_calibration(
    spec: ModelSpec, exact: Grader, quantised: Path, pixels: Sequence[Pixels]
) -> ModelSpec:
    """`spec` with the limit on what is familiar that a new int8 encoder needs."""
    calibration, familiar = spec.calibration, exact.row_maker.familiar
    if not (calibration and calibration.familiar_limit and familiar):
        return spec
    with in_int8(quantised, exact) as grader:
        before, after = (g.embed(pixels, preprocessed=True) for g in (exact, grader))
    limit = limit_for_int8(familiar, calibration.familiar_limit, before, after)
    calibration = msgspec.structs.replace(calibration, familiar_limit_int8=limit)
    return msgspec.structs.replace(spec, calibration=calibration)


def in_int8(model: files.ModelName, exact: Grader) -> Grader:
    return Grader(model, device="cpu", precision="int8", threads=exact.threads, lone_images=False)
