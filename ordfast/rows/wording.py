"""How the terminal and the pages speak of a model's rows."""

from __future__ import annotations

from ..model.calibration import Rule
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
        text += (
            " It is a cascade, in which a small model grades what it is sure of, set to differ "
            f"from its teacher on at most {100 * spec.cascade.max_changed:g}% of grades."
        )
    if spec.calibration is None:
        return f"{text} It isn't calibrated, so it gives no ranges and marks no image unfamiliar."
    if spec.training.get("calibrated_on") == "teacher":
        return (
            f"{text} Its ranges were set to hold {100 * spec.calibration.coverage:g}% of labels "
            "by its teacher's probabilities, and haven't met real labels."
        )
    return (
        f"{text} Its ranges were set on {spec.calibration.images:,} images to hold "
        f"{100 * spec.calibration.coverage:g}% of labels."
    )


def passed_on_line(passed_on: int, graded: int) -> str:
    return f"Passed on to the teacher: {passed_on:,} of {graded:,} ({passed_on / graded:.1%})"
