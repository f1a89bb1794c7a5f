"""How the terminal and the pages speak of a model's rows."""

from __future__ import annotations

from collections import Counter
from typing import Any

from ..model.calibration import Rule
from ..model.folder import ModelFolder
from ..model.spec import ModelSpec

RULES: dict[Rule, str] = {
    "walk": "by the walk rule (the model's own decisions)",
    "likeliest": "by the likeliest rule (the most probable grade)",
    "median": "by the median rule (the middle of the probabilities)",
    "cuts": "by the cuts rule (the interval that the score falls in)",
}


def about_model(name: str, model_id: str, spec: ModelSpec) -> str:
    text = f"Model {name} ({model_id}). It grades {RULES[spec.rule]}."
    if spec.cascade:
        most = max(spec.cascade.max_changed, spec.cascade.promised or 0)
        text += (
            " It is a cascade, in which a small model grades what it is sure of, set to differ "
            f"from its teacher on at most {100 * most:.3g}% of grades."
        )
    if spec.calibration is None:
        return f"{text} It isn't calibrated, so it gives no ranges and marks no image unfamiliar."
    if spec.training.get("calibrated_on") == "teacher":
        return (
            f"{text} Its ranges were set to hold {100 * spec.calibration.coverage:g}% of labels "
            "by its teacher's probabilities, and haven't met real labels."
        )
    calibration = spec.calibration
    subjects = f" of {calibration.subjects:,} subjects" if calibration.subjects else ""
    return (
        f"{text} Its ranges were set on {calibration.images:,} images{subjects} to hold "
        f"{100 * calibration.coverage:g}% of labels."
    )


def about_members(spec: ModelSpec) -> list[str]:
    """Nothing, for an ordinary model. The same goes for the functions below."""
    if (cascade := spec.cascade) is None or spec.calibration is None:
        return []
    assert cascade.promised is not None and spec.calibration.confidence is not None
    what = "grades, and of referrals," if spec.calibration.operating_point else "grades"
    return [
        f"Of {cascade.images:,} held-out images of {cascade.subjects:,} subjects, the student "
        f"passes {cascade.passed_on:.1%} on to the teacher, and {cascade.changed:.1%} change. With "
        f"{100 * spec.calibration.confidence:g}% confidence, at most {cascade.promised:.1%} of "
        f"{what} differ from the teacher's on new subjects (the limit is "
        f"{100 * cascade.max_changed:g}%)"
    ]


def member_facts(folder: ModelFolder) -> dict[str, Any]:
    if folder.student is None:
        return {}
    spec = folder.student.spec
    return {"student": {"backbone": spec.backbone, "size": spec.preprocessing.size}}


def about_answers(counts: Counter[int | str]) -> list[str]:
    """`counts` are a `Clock`'s."""
    if not (graded := counts[0] + counts[1]):
        return []
    return [f"Passed on to the teacher: {counts[1]:,} of {graded:,} ({counts[1] / graded:.1%})"]


def answer_scores(counts: Counter[int | str]) -> dict[str, int]:
    return {"passed_on": counts[1]} if counts[0] + counts[1] else {}
