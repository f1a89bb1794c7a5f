"""The stages of a training, in order: read the images, take the steps, keep the best, calibrate."""

from __future__ import annotations

import time
from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import accumulate

from accelerate import Accelerator
from accelerate.utils import broadcast_object_list
from rich.console import Console
from torch.utils.tensorboard import SummaryWriter

from ordfast.errors import InputError
from ordfast.meter import Meter
from ordfast.model.spec import ModelSpec
from ordfast.nn import OrdinalModel

from . import telling
from .assessing.calibration import Aims, fit_calibration
from .data.labels import Dataset, problem
from .data.pixels import decode_all
from .learning.loop import Trainer
from .learning.run import Run
from .recipe import Recipe

_SECONDS_BETWEEN_CHECKPOINTS = 120
_SHOWN = ("accuracy", "mae", "qwk", "log_loss")
_FEW_TO_CALIBRATE = 200


@dataclass(frozen=True)
class Stages:
    recipe: Recipe
    run: Run
    accelerator: Accelerator
    console: Console
    meter: Meter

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
            )
        [(model.preprocessing, failures, lines)] = broadcast_object_list([decoded])
        for line in lines:
            self.console.print(line)
        named = [f"{examples[index].path} ({why})" for index, why in failures.items()]
        telling.warn(problem("left out, since they can't be read", named), self.console)
        kept = [example for index, example in enumerate(examples) if index not in failures]
        readable = replace(dataset, examples=kept)
        for split in ("train", "val"):
            if not readable.split(split):
                raise InputError(f"no image in the {split} split can be read: {named[0]}")
        return readable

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
        model, best = trainer.model, trainer.best
        model.load_state_dict(best["weights"])
        counts = Counter(example.grade for example in dataset.split("train"))
        model.training_record |= {
            "epochs": trainer.epochs,
            "best_epoch": best["epoch"],
            "images_by_grade": [counts[grade] for grade in dataset.grades],
        }
        self.console.print(f"Keeping epoch {best['epoch']}")

    def calibrate(self, trainer: Trainer, source: ModelSpec | None) -> None:
        """As `ordfast calibrate` does, on the validation images, with the aims of a `source`."""
        self.meter.begin("Calibrating")
        model, recipe = trainer.model.eval(), self.recipe
        aims = Aims.of(source) if source else Aims.of_preset(recipe.preset)
        aims = aims._replace(rule=recipe.rule or aims.rule)
        seen, kept = trainer.observe(model, exact=True), None
        before = source.calibration if source and recipe.init else None
        if before and len(seen.truth) < min(_FEW_TO_CALIBRATE, before.images):
            kept = source
            self.console.print(
                f"Keeping the temperature and cuts of {recipe.init}, which rest on more images"
            )
        fitted = fit_calibration(model.spec, seen, aims, kept)
        model.head.temperature, model.scores = fitted.temperature, {"val": fitted.scores}
        model.calibration, model.familiar = fitted.calibration, fitted.familiar
        telling.describe_calibration(fitted, model.grades, self.console)

    def _validate(self, trainer: Trainer) -> dict[str, float]:
        scores = {k: v for k, v in trainer.validate().items() if isinstance(v, float)}
        shown = ", ".join(f"{name} {scores[name]:.3f}" for name in _SHOWN if name in scores)
        epoch = trainer.step // trainer.steps_per_epoch
        heading = f"Epoch {epoch} of {trainer.epochs}"
        if trainer.step <= trainer.head_steps:
            heading += " (the head alone)"
        self.console.print(f"{heading}, validation: {shown}")
        return {f"val/{name}": value for name, value in scores.items()}
