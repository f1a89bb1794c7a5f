"""What is said of a grading job when it ends: on the terminal, and for its report."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..clock import STRETCHED
from ..rows.drift import drift_warning
from ..rows.screening import screening_of
from ..rows.wording import about_answers, about_model
from ..sources.names import printable
from .job import Counts, Job, Scale, Tally
from .models import Models
from .notes import Notes

_MOST_NAMED = 12


def summary_lines(job: Job, tally: Tally) -> Iterator[str]:
    graded, errors, seconds = tally.graded, tally.errors.total(), tally.stage.seconds
    earlier = graded + errors - tally.count
    yield (
        f"Graded {graded:,}, with {errors:,} {'error' if errors == 1 else 'errors'}, "
        f"in {seconds:.1f} s ({tally.count / seconds:,.1f} images/s"
        + (f"; {earlier:,} rows are from earlier runs)" if earlier > 0 else ")")
    )
    for scale in job.scales:
        lines = _about_scale(scale, tally, resumed=earlier > 0)
        yield from (f"  {_of(scale)}{line}" for line in lines)
    yield from (f"  {line}" for line in about_answers(tally.clock.counts))
    if tally.clock.counts[STRETCHED]:
        yield f"  {_stretched(tally)}"
    for code, count in tally.errors.most_common():
        yield f"  Errors, {code}: {count:,}, such as {tally.examples[code]}"
    if skipped := _skipped(tally):
        yield f"  {skipped}"
    if total := sum(tally.clock.seconds.values()):
        shares = (f"{stage} {spent / total:.0%}" for stage, spent in tally.clock.seconds.items())
        yield "  Time: " + ", ".join(shares)
    yield from (f"Warning: {drift}" for drift in _drifts(job, tally))


def notes_on(
    job: Job, models: Models, precision: str, tally: Tally, warnings: Sequence[str], output: Path
) -> Notes:
    about = [about_model(f.name, f.model_id, f.spec) for f in models.folders.values()]
    about[-1] += f" {'They' if len(about) > 1 else 'It'} ran in {precision}."
    about += [f"{_of(s)}{_flagged(s, tally.whole[s.prefix])}." for s in job.scales if s.screening]
    if skipped := _skipped(tally):
        about.append(f"{skipped}.")
    if tally.clock.counts[STRETCHED]:
        about.append(f"{_stretched(tally)}.")
    folders = [os.path.relpath(os.getcwd(), os.path.realpath(output.parent)), os.getcwd()]
    referrals = {
        prefix: (spec.grades[screening.first], screening.threshold)
        for prefix, spec, screening in job.scales
        if screening
    }
    warnings, frame = [*warnings, *_drifts(job, tally)], job.preprocessing.frame
    return Notes(about, warnings, frame, list(map(printable, folders)), referrals)


def _of(scale: Scale) -> str:
    return scale.prefix and f"{scale.prefix[:-1]}: "


def _about_scale(scale: Scale, tally: Tally, *, resumed: bool) -> Iterator[str]:
    grades, whole, now = scale.spec.grades, tally.whole[scale.prefix], tally.now[scale.prefix]
    shown = (
        f"{grade}: {whole.grades[position]:,}"
        for position, grade in enumerate(grades)
        if whole.grades[position] or len(grades) < _MOST_NAMED
    )
    yield "By grade: " + ", ".join(shown)
    if scale.screening:
        yield _flagged(scale, whole)
    if scale.spec.calibration and scale.spec.calibration.familiar_limit:
        lately = f", and in this run {now.unfamiliar:,} of {now.grades.total():,}"
        share = whole.unfamiliar / max(1, whole.grades.total())
        yield f"Unfamiliar: {whole.unfamiliar:,} ({share:.1%}){lately if resumed else ''}"


def _drifts(job: Job, tally: Tally) -> Iterator[str]:
    """A few foreign images that were added to a large archive are judged by themselves too."""
    for scale in job.scales:
        whole, now = tally.whole[scale.prefix], tally.now[scale.prefix]
        if drift := drift_warning(whole.unfamiliar, whole.grades.total()):
            yield _of(scale) + drift
        drift = drift_warning(now.unfamiliar, now.grades.total())
        if drift and now.grades.total() < whole.grades.total():
            yield f"{_of(scale)}in this run, {drift}"


def _flagged(scale: Scale, counts: Counts) -> str:
    assert scale.screening is not None
    (first, threshold), grades = scale.screening, scale.spec.grades
    text = f"Flagged: {counts.flagged:,} {'are unfamiliar or ' if counts.unfamiliar else ''}have "
    text += f"P(at least {grades[first]}) >= {threshold}"
    stored = screening_of(scale.spec)
    if stored is None:
        return text
    if stored == scale.screening:
        return f"{text}, the model's operating point"
    own = f"P(at least {grades[stored.first]}) >= {stored.threshold}"
    return f"{text}, and not the model's own {own}"


def _stretched(tally: Tally) -> str:
    return (
        f"Stretched over their own range: {tally.clock.counts[STRETCHED]:,} images of more than "
        "8 bits in this run, for which neither the file nor the model says which value is white"
    )


def _skipped(tally: Tally) -> str | None:
    skipped = (+tally.listed.skipped).most_common()
    kinds, rest = skipped[:_MOST_NAMED], sum(count for _, count in skipped[_MOST_NAMED:])
    if rest:
        kinds.append(("others", rest))
    return "Skipped: " + ", ".join(f"{kind}: {count:,}" for kind, count in kinds) if kinds else None
