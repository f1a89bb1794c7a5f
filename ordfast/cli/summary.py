"""What is said of a grading job when it ends: on the terminal, and for its report."""

from __future__ import annotations

from collections.abc import Sequence

from ..jobs.job import Job, Tally
from ..jobs.notes import Notes
from ..model.folder import ModelFolder
from ..rows.drift import drift_warning
from ..rows.screening import screening_of
from ..rows.wording import about_model, passed_on_line
from .progress import Progress
from .terminal import say, warn

_MOST_NAMED = 12


def print_summary(job: Job, tally: Tally, progress: Progress) -> None:
    graded, errors = tally.grades.total(), tally.errors.total()
    earlier = graded + errors - progress.count
    say(
        f"Graded {graded:,}, with {errors:,} {'error' if errors == 1 else 'errors'}, "
        f"in {progress.seconds:.1f} s ({progress.count / progress.seconds:,.1f} images/s"
        + (f"; {earlier:,} rows are from earlier runs)" if earlier > 0 else ")")
    )
    shown = [
        (grade, tally.grades[position])
        for position, grade in enumerate(job.grades)
        if tally.grades[position] or len(job.grades) < _MOST_NAMED
    ]
    say("  By grade: " + ", ".join(f"{grade}: {count:,}" for grade, count in shown))
    if job.screening:
        say(f"  {_flagged(job, tally)}")
    if job.spec.calibration and job.spec.calibration.familiar_limit:
        say(f"  Unfamiliar: {tally.unfamiliar:,} ({tally.unfamiliar / max(1, graded):.1%})")
    if job.spec.cascade and progress.count > progress.errors:
        say(f"  {passed_on_line(tally.clock.passed_on, progress.count - progress.errors)}")
    for code, count in tally.errors.most_common():
        say(f"  Errors, {code}: {count:,}, such as {tally.examples[code]}")
    if skipped := _skipped(tally):
        say(f"  {skipped}")
    if total := sum(tally.clock.seconds.values()):
        shares = (f"{stage} {spent / total:.0%}" for stage, spent in tally.clock.seconds.items())
        say("  Time: " + ", ".join(shares))
    if drift := drift_warning(tally.unfamiliar, graded):
        warn(drift)


def notes_on(
    job: Job, folder: ModelFolder, precision: str, tally: Tally, warnings: Sequence[str]
) -> Notes:
    about = [f"{about_model(folder.name, folder.model_id, folder.spec)} It ran in {precision}."]
    if job.screening:
        about.append(f"{_flagged(job, tally)}.")
    if skipped := _skipped(tally):
        about.append(f"{skipped}.")
    drift = drift_warning(tally.unfamiliar, tally.grades.total())
    return Notes(about, [*warnings, drift] if drift else list(warnings))


def _flagged(job: Job, tally: Tally) -> str:
    assert job.screening is not None
    first, threshold = job.screening
    text = f"Flagged: {tally.flagged:,} have P(at least {job.grades[first]}) >= {threshold}"
    stored = screening_of(job.spec)
    if stored is None:
        return text
    if stored == job.screening:
        return f"{text}, the model's operating point"
    own = f"P(at least {job.grades[stored.first]}) >= {stored.threshold}"
    return f"{text}, and not the model's own {own}"


def _skipped(tally: Tally) -> str | None:
    skipped = (+tally.listed.skipped).most_common()
    kinds, rest = skipped[:_MOST_NAMED], sum(count for _, count in skipped[_MOST_NAMED:])
    if rest:
        kinds.append(("others", rest))
    return "Skipped: " + ", ".join(f"{kind}: {count:,}" for kind, count in kinds) if kinds else None
