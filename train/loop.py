"""The training loop. Every random choice follows from the seed and the step, so a resumed run
ends as an unbroken one does."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import gather_object
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from torch import Tensor

from ordfast.errors import OrdfastError
from ordfast.nn import OrdinalModel

from .labels import Dataset
from .metrics import score
from .pixels import PixelCache
from .recipe import Recipe


class Trainer:
    """`dataset.examples` are the images in `cache`. Each process takes a share of each batch."""

    def __init__(
        self,
        model: OrdinalModel,
        recipe: Recipe,
        dataset: Dataset,
        cache: PixelCache,
        accelerator: Accelerator,
    ) -> None:
        self.model, self._recipe, self._cache = model, recipe, cache
        self._accelerator, self._device = accelerator, accelerator.device
        self._grades = np.array(dataset.positions(dataset.examples))
        splits = np.array([example.split for example in dataset.examples])
        self._train, self._val = np.flatnonzero(splits == "train"), np.flatnonzero(splits == "val")
        self.steps_per_epoch = max(1, round(len(self._train) / recipe.batch_size))
        self.epochs = recipe.epochs_for(self.steps_per_epoch)
        self.steps = self.epochs * self.steps_per_epoch
        self.step = 0
        self.best: dict[str, Any] = {}

        model.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._dtype = _fast_dtype(self._device) if recipe.mixed_precision else None
        self._scaler = torch.amp.GradScaler(self._device.type, enabled=self._dtype is torch.float16)
        self._optimiser = torch.optim.AdamW(_parameter_groups(model, recipe), fused=True)
        self._wrapped = accelerator.prepare_model(model)

    def train_step(self) -> float:
        """One batch. Returns its loss."""
        recipe, rank = self._recipe, self._accelerator.process_index
        epoch, batch = divmod(self.step, self.steps_per_epoch)
        order = np.random.default_rng([recipe.seed, 0, epoch]).permutation(self._train)
        indices = np.array_split(order, self.steps_per_epoch)[batch]
        processes = self._accelerator.num_processes
        # Equal shares, of at least the two images that batch normalisation needs.
        indices = np.resize(indices, (max(2, math.ceil(len(indices) / processes)), processes))[:, rank]
        generator = np.random.default_rng([recipe.seed, 1, self.step, rank])
        torch.manual_seed(int(generator.integers(2**63)))

        for group in self._optimiser.param_groups:
            group["lr"] = group["peak_lr"] * recipe.rate_factor(self.step, self.steps)
        self.model.train()
        with self._autocast():
            pixels = self._cache.augmented(indices, generator)
            loss = self._wrapped(self._tensor(pixels), self._tensor(self._grades[indices]))
        if not loss.isfinite():
            raise OrdfastError(f"the loss isn't finite at step {self.step}: lower learning_rate")
        self._optimiser.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimiser)
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 5.0)
        self._scaler.step(self._optimiser)
        self._scaler.update()
        self.step += 1
        return loss.item()

    @torch.no_grad()
    def validate(self) -> dict[str, Any]:
        """Fit the temperature and score the validation images. The best epoch is kept."""
        self.model.eval()
        if self._accelerator.num_processes > 1:  # Each has its own batch statistics by now.
            for buffer in self.model.encoder.buffers():
                torch.distributed.broadcast(buffer, 0)
        batches = np.array_split(self._val, math.ceil(len(self._val) / self._recipe.batch_size))
        parts = []
        for batch in batches[self._accelerator.process_index :: self._accelerator.num_processes]:
            with self._autocast():
                memory = self.model.encoder(self._tensor(self._cache.centred(batch)))
            decoded = self.model.head.all_nodes(memory.float())
            parts.append((self._grades[batch], decoded.grade.cpu(), decoded.margins.cpu()))
        truth, predicted, margins = map(np.concatenate, zip(*gather_object(parts), strict=True))

        def scores_at(temperature: float) -> dict[str, Any]:
            probabilities = self.model.head.distribution(self._tensor(margins).double(), temperature)
            return score(truth, predicted, probabilities.cpu())

        found = minimize_scalar(lambda t: scores_at(math.exp(t))["log_loss"], bounds=(-3, 3))
        temperature = round(math.exp(found.x), 4)
        scores = scores_at(temperature)
        if not self.best or _merit(scores) > _merit(self.best["scores"]):
            self.best = {
                "epoch": self.step // self.steps_per_epoch,
                "scores": scores,
                "temperature": temperature,
                "weights": {k: v.to("cpu", copy=True) for k, v in self.model.state_dict().items()},
            }
        return scores

    def state(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "best": self.best,
            "model": self.model.state_dict(),
            "optimiser": self._optimiser.state_dict(),
            "scaler": self._scaler.state_dict(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.step, self.best = state["step"], state["best"]
        self.model.load_state_dict(state["model"])
        self._optimiser.load_state_dict(state["optimiser"])
        if state["scaler"]:
            self._scaler.load_state_dict(state["scaler"])

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self._device.type, self._dtype, enabled=self._dtype is not None)

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self._device)


def _merit(scores: dict[str, Any]) -> tuple[float, float]:
    return scores["qwk"] or 0.0, -scores["log_loss"]


def _fast_dtype(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that the device has in hardware. Emulating one is slower than fp32."""
    if device.type == "cuda":
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if has_bf16 else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None


def _parameter_groups(model: OrdinalModel, recipe: Recipe) -> list[dict[str, Any]]:
    """The backbone and the rest have a rate each. Biases and norms don't decay."""
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for name, parameter in model.named_parameters():
        in_backbone = name.startswith("encoder.backbone.")
        rate = recipe.learning_rate if in_backbone else recipe.head_learning_rate
        decay = recipe.weight_decay if parameter.dim() > 1 else 0.0
        groups.setdefault((rate, decay), []).append(parameter)
    return [
        {"params": parameters, "peak_lr": rate, "weight_decay": decay}
        for (rate, decay), parameters in groups.items()
    ]
