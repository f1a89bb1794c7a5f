"""Whether an int8 model keeps its limit, on subjects that chose none of its layers."""

from __future__ import annotations

import math
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np

from ..calibration.guarantees import ChangeLimit, Mask
from ..errors import InputError, ModelError
from ..grader import Grader
from ..images import Pixels
from ..labels import Dataset, Example
from ..labels.leaks import fingerprint
from ..labels.met import known_splits, learned_many
from ..labels.splits import unit_of
from ..meter import Meter
from ..model.folder import ModelFolder
from ..model.rules import Positions

FEWEST_IMAGES = 20
TRIES = 3
_FEWEST_TO_CHECK = (
    100  # Subjects that the model never learned from, for the check to use no others.
)
_MARGIN = 0.75  # Of the changes that the check allows, so that a choice is likely to pass it.


@dataclass(frozen=True)
class Check:
    pixels: Sequence[Pixels]
    wanted: Positions  # (images, 2) fp32's grade and referral.
    limit: ChangeLimit

    @property
    def aims(self) -> list[float]:
        """For each try, the share of changed grades that a choice of layers should stay under."""
        first = self.limit.allowed / len(self.pixels)
        first *= 1 if self.limit.share == 1 else _MARGIN
        return [first / 2**turn for turn in range(TRIES - 1)] + [0.0]

    def passes(self, changes: Mask) -> bool:
        return bool(changes.sum(0).max() <= self.limit.allowed)

    def tolerates(self, changes: Mask) -> bool:
        """Where the images are few, half of the limit is enough for a lesser promise."""
        return self.passes(changes) or bool(changes.mean(0).max() <= self.limit.share / 2)

    def shortfall(self, changes: Mask, what: str = "int8") -> list[str]:
        promise = self.limit.promise(changes)
        if promise.share <= self.limit.share:
            return []
        return [
            f"{promise.subjects:,} subjects are too few to show that {what} changes at most "
            f"{100 * self.limit.share:g}%: on new ones, up to {promise.share:.1%} may change. "
            "More images, with a higher --max-images, would narrow that"
        ]

    def failure(self, what: str = "int8") -> ModelError:
        advice = "raise --max-changed, or use the model as it is"
        if self.limit.allowed < _MARGIN * self.limit.share * len(self.pixels):
            advice = (
                f"the check on {len(set(self.limit.subjects)):,} subjects needs a wide margin, "
                f"so give more images, with a higher --max-images; or {advice}"
            )
        return ModelError(
            f"no choice of layers in {what} is shown to change at most {self.limit.share:.1%} of "
            f"grades and of referrals: {advice}"
        )


def verdicts_by(grader: Grader, pixels: Sequence[Pixels], meter: Meter) -> Positions:
    """(images, 2) each one's grade, and whether it is flagged."""
    rows = grader.predict(meter.track(pixels, f"Grading in {grader.precision}"), preprocessed=True)
    return np.array([(row.grade_index, bool(row.flagged)) for row in rows])


def drawn(
    grader: Grader, dataset: Dataset, most: int, meter: Meter
) -> tuple[list[Example], list[Pixels], int]:
    """Some images, and how many of the first are to choose the layers.

    The others, for the check, are of other subjects. A test split is left for `eval`.
    """
    examples = [example for example in dataset.examples if example.split != "test"]
    if not examples:
        examples = dataset.examples
        meter.warn("these are all test images, so a later `eval` on them won't check the int8")
    by_subject = defaultdict(list)
    for example in random.Random(0).sample(examples, len(examples)):
        by_subject[unit_of(example)].append(example)
    # A model is surer of the images that it learned from, so rounding changes fewer of those.
    # One that imitates another has learned that one's doubts, and no labels.
    folder = ModelFolder(grader.model)
    imitates = "teacher" in folder.members[0].spec.training
    known = known_splits(dataset, folder, own=not imitates)
    learned = {unit_of(e) for e in examples if known and known.get(fingerprint(e)) == "train"}
    if not (known or imitates) and learned_many(folder, set(map(fingerprint, examples))):
        learned = set(by_subject)
    subjects = [by_subject[name] for name in sorted(by_subject, key=lambda s: s not in learned)]
    first = math.ceil(len(subjects) / 3)
    if len(subjects) - len(learned) >= min(_FEWEST_TO_CHECK, len(subjects) - first):
        first = max(first, len(learned))
    else:
        meter.warn(
            "most of these images trained the model, so new ones may change more often than the "
            "check shows: give images like those that you will grade"
        )
    meter.begin("Reading images")
    to_choose = _read(grader, subjects[:first], most // 3, meter)
    read = to_choose + _read(grader, subjects[first:], most - len(to_choose), meter)
    if len(read) < FEWEST_IMAGES or not 0 < len(to_choose) < len(read):
        raise InputError(
            f"quantising needs {FEWEST_IMAGES} readable images of several subjects, and there are "
            f"{len(read)} of {len({unit_of(example) for example, _ in read})}"
        )
    return [example for example, _ in read], [pixels for _, pixels in read], len(to_choose)


def _read(
    grader: Grader, subjects: Sequence[Sequence[Example]], most: int, meter: Meter
) -> list[tuple[Example, Pixels]]:
    """One image of each subject, then a second of each, and so on."""
    read: list[tuple[Example, Pixels]] = []
    for example in filter(None, chain.from_iterable(zip_longest(*subjects))):
        if len(read) == most:
            break
        try:
            read.append((example, grader.preprocess(example.image)))
        except InputError as error:
            meter.warn(f"left out {example.path}: {error}")
    return read
