"""The stages of a training, in order: read the images, take the steps, keep the best, calibrate."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import accumulate

from accelerate import Accelerator
from accelerate.utils import broadcast_object_list
from torch.utils.tensorboard import SummaryWriter

from ordfast.calibration.fitting import Observations, fit_calibration
from ordfast.calibration.targets import Targets
from ordfast.calibration.thresholds import Referrals
from ordfast.calibration.wording import calibration_lines, rule_rows
from ordfast.errors import InputError
from ordfast.labels import Dataset, problem
from ordfast.labels.several import parts_of
from ordfast.meter import Meter
from ordfast.nn import OrdinalModel
from ordfast.text import table_lines

from .data.invariance import harmful_augmentations
from .data.pixels import PixelCache, decode_all
from .learning.joint import models_of
from .learning.loop import Trainer
from .learning.run import Run
from .recipe import Recipe

_SECONDS_BETWEEN_CHECKPOINTS = 120
_SHOWN = ("accuracy", "mae", "qwk", "log_loss")


@dataclass(frozen=True)
class Stages:
    recipe: Recipe
    run: Run
    accelerator: Accelerator
    meter: Meter
    threads: int | None

    def read(self, dataset: Dataset, model: OrdinalModel) -> Dataset:
        """Fill the pixel cache, and return the examples that are in it. Test images stay unread.

        The model is given the levels that its deep images were read with.
        """
        examples = [example for example in dataset.examples if example.split != "test"]
        decoded = None
        if self.accelerator.is_main_process:
            decoded = decode_all(
                examples,
                model.preprocessing,
                self.run.pixels,
                self.meter.begin("Reading images", len(examples)).advance,
                choose_levels=self.recipe.white_level == "auto",
                threads=self.threads,
            )
        [(model.preprocessing, failures, lines)] = broadcast_object_list([decoded])
        self.meter.say(*lines)
        named = [f"{examples[index].path} ({why})" for index, why in failures.items()]
        self.meter.warn(*problem("left out, since they can't be read", named))
        kept = [example for index, example in enumerate(examples) if index not in failures]
        readable = replace(dataset, examples=kept)
        for split in ("train", "val"):
            if not all(part.split(split) for part in parts_of(readable).values()):
                raise InputError(f"no image in the {split} split can be read: {named[0]}")
        return readable

    def find_harmful_augmentations(self, dataset: Dataset) -> None:
        found = []
        if self.accelerator.is_main_process:
            self.meter.begin("Checking the augmentations")
            cache = PixelCache(self.run.pixels, self.recipe)
            found = harmful_augmentations(dataset, cache, self.recipe)
        [self.run.dropped] = broadcast_object_list([found])
        if found:
            self.meter.say(
                f"Training without {', '.join(found)}, which would change these images' grades. "
                "An augmentation that you name with --set is always used"
            )

    def train(self, trainer: Trainer, dataset: Dataset) -> None:
        run, saved = self.run, time.monotonic()
        if trainer.step < trainer.head_steps:
            trainer.cache_features(run.features, self.meter)
        costs = list(accumulate(map(trainer.cost_of, range(trainer.steps)), initial=0.0))
        stage = self.meter.begin("Training step", trainer.steps, trainer.step, costs)
        leads = self.accelerator.is_main_process
        with (
            SummaryWriter(run.logs, purge_step=trainer.step + 1) if leads else nullcontext() as log
        ):
            while trainer.step < trainer.steps:
                losses = trainer.train_step()
                stage.done, stage.note = trainer.step, f"loss {losses['loss']:.3f}"
                figures = {f"train/{name}": value for name, value in losses.items()}
                ends_an_epoch = trainer.step % trainer.steps_per_epoch == 0
                if ends_an_epoch:
                    figures |= self._validate(trainer)
                if log is None:
                    continue
                for name, value in figures.items():
                    log.add_scalar(name, value, trainer.step)
                if sheet := trainer.take_sheet():
                    run.save_sheet(sheet, trainer.step)
                if ends_an_epoch or time.monotonic() - saved > _SECONDS_BETWEEN_CHECKPOINTS:
                    run.save(trainer.state(), self.recipe, dataset)
                    saved = time.monotonic()

    def keep_best(self, trainer: Trainer, dataset: Dataset) -> None:
        best = trainer.best
        trainer.model.load_state_dict(best["weights"])
        for model, part in zip(models_of(trainer.model), parts_of(dataset).values(), strict=True):
            counts = Counter(example.grade for example in part.split("train"))
            model.training_record |= {
                "epochs": trainer.epochs,
                "best_epoch": best["epoch"],
                "images_by_grade": [counts[grade] for grade in part.grades],
            }
        self.meter.say(f"Keeping epoch {best['epoch']}")

    def calibrate(self, trainer: Trainer, names: Iterable[str], targets: Targets) -> None:
        """As `ordfast calibrate` does, on the validation images."""
        self.meter.begin("Calibrating")
        network = trainer.model.eval()
        answers = trainer.observe(network, exact=True)
        for name, model, seen in zip(names, models_of(network), answers, strict=True):
            self.meter.say(*[f"== {name}"] * bool(name))
            self._calibrate(model, seen, targets)

    def _calibrate(self, model: OrdinalModel, seen: Observations, targets: Targets) -> None:
        recipe = self.recipe
        # Offsets would undo a balance that was asked for, or change what a given threshold flags.
        offsets = not recipe.balance and targets.threshold is None
        targets = targets._replace(rule=recipe.rule or targets.rule, offsets=offsets)
        if targets.at_least and targets.sensitivity:
            labels = seen.truth, seen.subjects
            cases = Referrals(model.grades, *labels, targets.at_least, targets.by_subject)
            if cases.positive.all() or not cases.positive.any():
                self.meter.warn(
                    f"the new model has no threshold, since its validation images aren't both "
                    f"below {targets.at_least} and at or above it: `ordfast calibrate` adds one"
                )
                targets = targets.without_threshold()
        fitted = fit_calibration(model.spec, seen, targets)
        model.head.temperature, model.scores = fitted.temperature, {"val": fitted.scores}
        model.calibration, model.familiar = fitted.calibration, fitted.familiar
        self.meter.say(*table_lines(rule_rows(fitted, model.grades)), *calibration_lines(fitted))
        self.meter.warn(*fitted.warnings)

    def _validate(self, trainer: Trainer) -> dict[str, float]:
        scores = {k: v for k, v in trainer.validate().items() if isinstance(v, float)}
        shown = ", ".join(f"{name} {scores[name]:.3f}" for name in _SHOWN if name in scores)
        epoch = trainer.step // trainer.steps_per_epoch
        heading = f"Epoch {epoch} of {trainer.epochs}"
        if trainer.step <= trainer.head_steps:
            heading += " (the head alone)"
        self.meter.say(f"{heading}, validation: {shown}")
        return {f"val/{name}": value for name, value in scores.items()}
