"""The training loop. Every random choice follows from the seed and the step, so a resumed run
ends as an unbroken one does."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import gather_object
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from ordfast.calibration.fitting import Observations
from ordfast.calibration.guarantees import effective_subjects
from ordfast.calibration.scaling import ScalingFit
from ordfast.engine.prediction import Floats
from ordfast.errors import OrdfastError
from ordfast.evaluation.metrics import Outcomes
from ordfast.labels import Dataset
from ordfast.labels.several import positions_on_each
from ordfast.labels.splits import unit_of
from ordfast.meter import Meter
from ordfast.nn import OrdinalModel
from ordfast.nn.precision import without_tf32

from ..data.augment import augment
from ..data.batches import Batches, Indices
from ..data.pixels import PixelCache
from ..recipe import Recipe
from .cig import ReferenceSampler
from .features import FeatureCache
from .joint import Network, models_of
from .layers import batch_norms
from .objective import Objective
from .precision import fast_dtype, plain_attention

_SHEETS, _IMAGES_A_SHEET = 10, 8
_COST_OF_THE_HEAD = 0.07


class Trainer:
    """`dataset.examples` are the images in `cache`. Each process takes a share of each batch.

    `targets`, (images, n), are distributions to learn in place of the examples' grades.
    """

    def __init__(
        self,
        model: Network,
        recipe: Recipe,
        dataset: Dataset,
        cache: PixelCache,
        accelerator: Accelerator,
        targets: Floats | None = None,
    ) -> None:
        self.model, self._recipe, self._cache = model, recipe, cache
        self._accelerator, self._device = accelerator, accelerator.device
        self._grades = np.array(dataset.positions(dataset.examples))
        self._labels = np.transpose(positions_on_each(dataset))
        self._targets = self._labels if targets is None else targets.astype(np.float32)
        self._subjects = list(map(unit_of, dataset.examples))
        splits = np.array([example.split for example in dataset.examples])
        train, val = np.flatnonzero(splits == "train"), np.flatnonzero(splits == "val")
        learned = {dataset.examples[index].digest for index in train} - {None}
        unseen = val[[dataset.examples[index].digest not in learned for index in val]]
        self._val = unseen if len(unseen) else val
        self._train, self._batches = train, Batches(self._grades, train, recipe)
        self._features: FeatureCache | None = None
        self.steps_per_epoch = self._batches.per_epoch
        self.epochs = recipe.rates.head_epochs + recipe.epochs_for(self.steps_per_epoch)
        self.steps = self.epochs * self.steps_per_epoch
        # The first steps train the head alone, on features that are worked out once.
        self.head_steps = recipe.rates.head_epochs * self.steps_per_epoch
        if recipe.frozen:
            self.head_steps = self.steps
        self.step = self._generating_steps = 0
        self.best: dict[str, Any] = {}
        self._sheet: Image.Image | None = None
        if recipe.cig:
            self._generating_steps = math.ceil(self.steps * (1 - recipe.cig_continued_share))
            inverse_ratio = recipe.cig_sampler == "inverse_ratio"
            self._references = ReferenceSampler(self._grades, train, inverse_ratio)

        boosts = torch.from_numpy(self._batches.boosts(len(dataset.grades)))
        self._objective = objective = Objective(model, recipe, boosts)
        objective.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._dtype = fast_dtype(self._device) if recipe.mixed_precision else None
        self._scaler = torch.amp.GradScaler(self._device.type, enabled=self._dtype is torch.float16)
        self._optimisers = objective.optimisers()
        self._wrapped = accelerator.prepare_model(objective)
        self._averaged = copy.deepcopy(model) if recipe.averaging else model

    def cache_features(self, file: Path, meter: Meter) -> None:
        """Before any of the `head_steps`."""
        images = len(self._grades)
        cache = FeatureCache(file, self.model.encoder, images, self._train, self._recipe)
        if self._accelerator.is_main_process:
            with self._autocast():
                cache.fill(self._cache, meter.begin("Running the backbone", cache.rows).advance)
        self._accelerator.wait_for_everyone()
        self._features = cache

    def cost_of(self, step: int) -> float:
        """Roughly, where a step that trains the backbone is 1."""
        return _COST_OF_THE_HEAD if step < self.head_steps else 1.0

    def train_step(self) -> dict[str, float]:
        """One batch. Returns its `loss`, and with CIG the terms of that."""
        recipe, rank = self._recipe, self._accelerator.process_index
        generator = np.random.default_rng([recipe.seed, 1, self.step, rank])
        torch.manual_seed(int(generator.integers(2**63)))
        indices = self._batches.share(self.step, rank, self._accelerator.num_processes)
        batch, generating = self._batch(indices, generator), self.step < self._generating_steps
        if generating:
            batch += self._batch(self._references.draw(indices, generator), generator)

        self._objective.train().zero_grad()
        if recipe.init:  # A few new images must not replace the statistics of many.
            for norm in batch_norms(self.model):
                norm.eval()
        with self._training():
            losses, fused = self._wrapped(*batch, cached=self.step < self.head_steps)
        if not losses["loss"].isfinite():
            raise OrdfastError(
                f"the loss isn't finite at step {self.step}: set a lower learning_rate"
            )
        self._scaler.scale(losses["loss"]).backward()
        for optimiser in self._optimisers[: 1 + generating]:
            self._descend(optimiser)
        self._scaler.update()
        self.step += 1
        if recipe.averaging:
            self._average()
        if (
            generating
            and (self._generating_steps - self.step) % math.ceil(self._generating_steps / _SHEETS)
            == 0
        ):
            self._sheet = _sheet(batch[0], batch[2], fused)
        return {name: value.item() for name, value in losses.items()}

    def take_sheet(self) -> Image.Image | None:
        """CIG's main, reference and generated images in three rows, if there is a new sheet."""
        sheet, self._sheet = self._sheet, None
        return sheet

    def _batch(self, indices: Indices, generator: np.random.Generator) -> list[Tensor]:
        recipe, targets = self._recipe, self._tensor(self._targets[indices])
        if self._features and self.step < self.head_steps:
            return [self._tensor(self._features.varied(indices, generator)), targets]
        pixels = augment(self._tensor(self._cache.cropped(indices, generator)), recipe)
        return [pixels, targets]

    def _descend(self, optimiser: torch.optim.Optimizer) -> None:
        first, end = 0, self.head_steps  # Those have a cycle of their own.
        if self.step >= self.head_steps:
            first, end = self.head_steps, self.steps
        factor = self._recipe.rate_factor(self.step - first, end - first)
        for group in optimiser.param_groups:
            group["lr"] = group["peak_lr"] * factor
        self._scaler.unscale_(optimiser)
        parameters = [p for group in optimiser.param_groups for p in group["params"]]
        torch.nn.utils.clip_grad_norm_(parameters, 5.0)
        self._scaler.step(optimiser)

    def _average(self) -> None:
        """A moving average that reaches back over that share of the steps so far."""
        weight = 1 / max(1.0, self._recipe.averaging * self.step)
        states = self._averaged.state_dict().values(), self.model.state_dict().values()
        for average, value in zip(*states, strict=True):
            if average.is_floating_point():
                average.lerp_(value, weight)

    @torch.no_grad()
    @without_tf32()
    def observe(self, model: Network, *, exact: bool) -> list[Observations]:
        """Each scale's answers for its validation images. If `exact`, they are in fp32."""
        batches = np.array_split(self._val, math.ceil(len(self._val) / self._recipe.batch_size))
        parts = []
        for batch in batches[self._accelerator.process_index :: self._accelerator.num_processes]:
            with nullcontext() if exact else self._autocast():
                if self._features and self.step <= self.head_steps and not exact:
                    memory = model.encoder.memory(self._tensor(self._features.plain(batch)))
                else:
                    memory = model.encoder(self._tensor(self._cache.centred(batch)).float())
            answers = [memory.float().mean(1)]
            for decoded in (one.head.decode(memory.float()) for one in models_of(model)):
                answers += [decoded.grade, decoded.margins]
            parts.append((batch, *(answer.cpu().numpy() for answer in answers)))
        indices, pooled, *decided = map(np.concatenate, zip(*gather_object(parts), strict=True))
        found = []
        for truth, walk, margins in zip(
            self._labels[indices].T, decided[::2], decided[1::2], strict=True
        ):
            known = truth >= 0
            subjects = [self._subjects[index] for index in indices[known]]
            found.append(
                Observations(truth[known], walk[known], margins[known], pooled[known], subjects)
            )
        return found

    def validate(self) -> dict[str, Any]:
        """Score the validation images. The lowest log loss is kept.

        With several scales the scores are the first one's, but the log loss is the sum of all.
        """
        model = self._averaged.eval()
        if self._accelerator.num_processes > 1:  # Each has its own batch statistics by now.
            for buffer in model.encoder.buffers():
                torch.distributed.broadcast(buffer, 0)
        each = list(map(_scores, models_of(model), self.observe(model, exact=False)))
        scores = each[0] | {"log_loss": sum(one["log_loss"] for one in each)}
        if not self.best or scores["log_loss"] < self.best["scores"]["log_loss"]:
            self.best = {
                "epoch": self.step // self.steps_per_epoch,
                "scores": scores,
                "weights": {k: v.to("cpu", copy=True) for k, v in model.state_dict().items()},
            }
        return scores

    def state(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "steps": self.steps,
            "best": self.best,
            "objective": self._objective.state_dict(),
            "averaged": self._averaged.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self._optimisers],
            "scaler": self._scaler.state_dict(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.step, self.best = state["step"], state["best"]
        self._objective.load_state_dict(state["objective"])
        self._averaged.load_state_dict(state["averaged"])
        for optimiser, saved in zip(self._optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        if state["scaler"]:
            self._scaler.load_state_dict(state["scaler"])

    @contextmanager
    def _training(self) -> Iterator[None]:
        backbone = self.model.encoder.backbone
        with ExitStack() as stack:
            stack.enter_context(self._autocast())
            if self._device.type == "cpu" and self._dtype is not None:
                stack.enter_context(plain_attention(backbone))
            yield

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self._device.type, self._dtype, enabled=self._dtype is not None)

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self._device)


def _scores(model: OrdinalModel, seen: Observations) -> dict[str, Any]:
    """At the temperature that suits them."""
    fit = ScalingFit(model.spec, seen.margins, seen.truth, effective_subjects(seen.subjects))
    probabilities = fit.scaling().probabilities(seen.margins, model.spec)
    found = Outcomes(seen.truth, seen.walk, probabilities).scores()
    return {name: value for name, value in found.items() if value is not None}


def _sheet(*rows: Tensor) -> Image.Image:
    strips = [torch.cat(list(row[:_IMAGES_A_SHEET]), 1) for row in rows]
    return Image.fromarray(torch.cat(strips).round().to("cpu", torch.uint8).numpy())
