"""`ordfast.quantize`: a model in int8, that changes no more results than the user allows."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from msgspec.structs import replace

from ..calibration.familiarity import limit_for_int8
from ..calibration.guarantees import ChangeLimit, check_confidence
from ..calibration.targets import Targets
from ..engine.choice import preferred_on_cpu
from ..engine.processor import coarsest_int8, default_precision, fastest_float
from ..errors import OptionError, require
from ..grader import Grader, open_model
from ..images import Pixels
from ..images.resize import shrunk
from ..labels import PathName
from ..labels.met import with_kept_tests
from ..labels.options import LabelOptions, any_images
from ..labels.recorded import carrying_splits
from ..labels.splits import unit_of
from ..meter import Meter
from ..model.folder import ModelFolder, ModelName
from ..model.members import Members
from ..model.spec import Frame
from ..model.writing import Contents, staged, write_files, writer_of
from ..text import Printable, Table
from .checking import FEWEST_IMAGES, TRIES, Check, drawn, verdicts_by
from .sample import Sample
from .search import Search

_MOST_FOR_RANGES = 200
_LEAST_GAIN = 1.05
_TURNS, _TIMED_FOR_A_THREAD = 5, 16


@dataclass(frozen=True, repr=False)
class Quantized(Printable):
    """`model` is the new folder, and `scores` are what `quantize --json` prints."""

    model: Path
    scores: dict[str, Any]
    warnings: list[str]

    def _blocks(self) -> Iterator[str | Table]:
        scores, speeds = self.scores, self.scores["images_a_second"]
        what = "grades" if scores["changed_referrals"] is None else "grades, and of referrals,"
        referrals = scores["changed_referrals"]
        yield (
            f"int8 changes {scores['changed']:.1%} of the grades"
            + ("" if referrals is None else f" and {referrals:.1%} of the referrals")
            + f" of {scores['images']:,} images of {scores['subjects']:,} subjects, which chose "
            f"none of its layers. With {100 * scores['confidence']:g}% confidence, at most "
            f"{scores['promised']:.1%} of {what} change on new subjects."
        )
        rows = [["precision", "images/s", "int8's speed over it", "accuracy"]]
        for precision, speed in speeds.items():
            right = self.scores["accuracy"][precision]
            accuracy = "no labels" if right is None else f"{right:.1%}"
            rows.append([precision, f"{speed:,.1f}", f"{speeds['int8'] / speed:.2f}", accuracy])
        yield rows


def quantize(
    model: ModelName,
    images: PathName,
    out: PathName,
    *,
    max_changed: float = 0.02,
    max_images: int = 2000,
    confidence: float | None = None,
    gpu: bool = False,
    openvino: bool = False,
    overwrite: bool = False,
    threads: int | None = None,
    frame: Frame | None = None,
    progress: bool = False,
    **labelling: Unpack[LabelOptions],
) -> Quantized:
    """Write a copy of a model that runs in int8. The options are those of `ordfast quantize`.

    `images` are like those to be graded, and need no labels.
    """
    if not 0 <= max_changed <= 1 or max_images < FEWEST_IMAGES:
        raise OptionError(f"--max-changed is from 0 to 1, and --max-images from {FEWEST_IMAGES}")
    check_confidence(confidence)
    source, out = ModelFolder(model), Path(out).resolve()
    confidence = confidence or Targets.of(source.spec).confidence
    if gpu:
        require("onnx", "int8", "quantising for GPUs")
    with writer_of(out, overwrite), Meter(shown=progress) as meter, ExitStack() as stack:
        loading: dict[str, Any] = {"device": "cpu", "threads": threads, "frame": frame}
        exact = stack.enter_context(open_model(source, meter, precision="fp32", **loading))
        dataset, labelled = any_images(images, labelling, exact.spec, meter)
        meter.say(*dataset.notes * labelled)
        dataset = with_kept_tests(dataset, source)
        examples, pixels, first = drawn(exact, dataset, max_images, meter)
        meter.say(f"Choosing layers on {first:,} images, and checking on {len(pixels) - first:,}")
        subjects = np.array([unit_of(example) for example in examples[first:]])
        limit = ChangeLimit(subjects, max_changed, confidence, TRIES)
        check = _check_of(exact, pixels[first:], limit, meter)

        def on_cpu(folder: ModelName, precision: Any, backend: Any = "auto") -> Grader:
            choice = {"precision": precision, "backend": backend, "lone_images": False}
            return stack.enter_context(Grader(folder, **loading, **choice))

        def drafted(contents: Contents) -> Path:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            write_files(folder, *contents)
            return folder

        members, searches = Members.of(source), []
        for member in members.models:
            alone, seen, for_gpus = exact, pixels, check if gpu else None
            if members.rule:
                alone, size = on_cpu(drafted(member), "fp32"), member.spec.preprocessing.sides
                seen = [shrunk(image[None], size)[0] for image in pixels]
                for_gpus = _check_of(alone, seen[first:], limit, meter) if gpu else None
            seen, wanted = seen[:first], verdicts_by(alone, seen[:first], meter)[:, 0]
            folder = ModelFolder(alone.model)
            sample = Sample(alone, folder, seen[:_MOST_FOR_RANGES], seen, wanted, meter)
            searches.append(Search(sample, openvino=openvino, gpu=for_gpus))
        backends = sorted(set.intersection(*(search.backends for search in searches))) or ["auto"]

        attempts = []
        for aim in check.aims:
            models = [found for search in searches if (found := search.within(aim))]
            if len(models) < len(searches):
                break
            members = members._replace(models=models)
            with coarsest_int8():
                rounded = on_cpu(drafted(members.assembled()), "int8", backends[0])
            members = _with_familiar_limit(members, exact, rounded, pixels[:first])
            draft = drafted(members.assembled())
            with coarsest_int8():
                ways = [on_cpu(draft, "int8", name) for name in backends]
            ways.append(on_cpu(draft, "int8"))
            answers = [verdicts_by(way, check.pixels, meter) for way in ways]
            changes = max((got != check.wanted for got in answers), key=lambda c: c.sum(0).max())
            attempts.append((changes, members, draft, answers[-1]))
            if check.passes(changes):
                break
            meter.say(f"int8 changes {changes.mean(0).max():.1%} of the others: trying with less")
        attempts.sort(key=lambda attempt: attempt[0].sum(0).max())
        if not attempts or not check.tolerates(attempts[0][0]):
            raise check.failure()
        changes, members, draft, in_int8 = attempts[0]
        promise = limit.promise(changes)
        meter.warn(*check.shortfall(changes))

        meter.say("Timing the new model")
        is_native = preferred_on_cpu(ModelFolder(draft))[0] == "native"
        usual = default_precision() if is_native else fastest_float()
        graders = {name: on_cpu(draft, name) for name in dict.fromkeys(["fp32", usual, "int8"])}
        speeds = _speeds(graders, pixels[: _TIMED_FOR_A_THREAD * exact.threads])
        accuracy: dict[str, float | None] = dict.fromkeys(graders)
        for name, grader in graders.items() if labelled else ():
            known = {"fp32": check.wanted, "int8": in_int8}
            got = known[name] if name in known else verdicts_by(grader, check.pixels, meter)
            accuracy[name] = float(np.mean(got[:, 0] == dataset.positions(examples[first:])))
        spec, files = members.assembled()
        if (unpromised := spec.calibration and spec.calibration.unpromised()) != spec.calibration:
            spec = replace(spec, calibration=unpromised)
            meter.say(
                "The threshold's sensitivity was promised for fp32. `ordfast calibrate` on the new "
                "model promises it for int8"
            )
        changed, referrals = changes.mean(0).tolist()
        record = {"count": len(changes), "changed": changed, "promised": promise.share}
        with carrying_splits(source.path, out), staged(out) as new:
            write_files(new, replace(spec, scores=spec.scores | {"int8": record}), files)
        best = max(speeds.keys() - {"int8"}, key=speeds.__getitem__)
        if speeds["int8"] < _LEAST_GAIN * speeds[best]:
            meter.warn(
                f"int8 gains nothing over {best} on this CPU, so keep using {source.name} on it"
            )
    scores = {
        "images": len(changes),
        "subjects": promise.subjects,
        "changed": changed,
        "changed_referrals": referrals if exact.row_maker.screening else None,
        "promised": promise.share,
        "confidence": confidence,
        "images_a_second": speeds,
        "accuracy": accuracy,
    }
    return Quantized(out, scores | {"warnings": meter.warnings}, meter.warnings)


def _check_of(exact: Grader, pixels: Sequence[Pixels], limit: ChangeLimit, meter: Meter) -> Check:
    return Check(pixels, verdicts_by(exact, pixels, meter), limit)


def _speeds(graders: dict[str, Grader], pixels: Sequence[Pixels]) -> dict[str, float]:
    """They take turns, so that a slow spell of the machine falls on all of them."""
    seconds: dict[str, list[float]] = {precision: [] for precision in graders}
    for _ in range(_TURNS):
        for precision, grader in graders.items():
            start = time.perf_counter()
            grader.predict(pixels, preprocessed=True)
            seconds[precision].append(time.perf_counter() - start)
    return {name: len(pixels) / float(np.median(turns)) for name, turns in seconds.items()}


def _with_familiar_limit(
    members: Members, exact: Grader, quantised: Grader, pixels: Sequence[Pixels]
) -> Members:
    calibration, familiar = exact.spec.calibration, exact.row_maker.familiar
    if not (calibration and calibration.familiar_limit and familiar):
        return members
    pixels = pixels[:_MOST_FOR_RANGES]
    before, after = (grader.embed(pixels, preprocessed=True) for grader in (exact, quantised))
    return members.with_int8_limit(
        limit_for_int8(familiar, calibration.familiar_limit, before, after)
    )
