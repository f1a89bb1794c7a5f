"""Simulated clinics: subjects with a grade, and a model's noisy answers for their images."""

import msgspec
import numpy as np

from ordfast.calibration.fitting import Observations
from ordfast.calibration.scaling import Scaling
from ordfast.evaluation.cases import Cases
from ordfast.model.folder import DEFAULT_MODEL, ModelFolder
from ordfast.model.rules import grade_by, range_around

SHARES = np.array([0.39, 0.18, 0.26, 0.13, 0.04])  # About those of the knee X-rays.
SPEC = msgspec.structs.replace(
    ModelFolder(DEFAULT_MODEL).spec,
    grades=tuple("01234"),
    head="softmax",
    tree=None,
    alpha=None,
    decoder=None,
)


def clinic(generator, subjects, images=1, shares=SHARES, trained_on=SHARES, noise=0.6):
    """Most of the noise is the subject's own. The model is twice as sure as it should be."""
    grades = generator.choice(5, subjects, p=shares)
    own = np.repeat(grades + generator.normal(0, 0.9 * noise, subjects), images)
    seen = own + generator.normal(0, 0.436 * noise, len(own))
    logits = 2 * (np.log(trained_on) - (seen[:, None] - np.arange(5)) ** 2 / (2 * noise**2))
    names = [f"{number:05}" for number in np.repeat(np.arange(subjects), images)]
    nothing = np.zeros((len(own), 1))  # Too alike to say what is familiar, which saves time.
    return Observations(np.repeat(grades, images), logits.argmax(1), logits, nothing, names)


def graded(fitted, seen):
    """As the rows of a model with that calibration."""
    stored = fitted.calibration
    shares = Scaling(fitted.temperature, stored.offsets).probabilities(seen.margins, SPEC)
    grade = grade_by(stored.rule, shares, seen.walk, np.arange(5), stored.cuts)
    at_least = shares[:, ::-1].cumsum(1)[:, ::-1]
    low, high = range_around(grade, shares, stored.tail)
    return Cases(seen.subjects, seen.truth, grade, at_least, shares, low, high, None)


def within_chance(successes, rate):
    """Whether that share of seeded draws is no more than two standard errors under `rate`."""
    return np.mean(successes) >= rate - 2 * (rate * (1 - rate) / len(successes)) ** 0.5
