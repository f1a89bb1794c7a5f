"""The losses of a step, and the optimisers that follow them."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from ordfast.nn import OrdinalModel

from ..recipe import Recipe
from .cig import Cig


class Objective(nn.Module):
    """All that trains, behind one `forward`, as distributed training needs."""

    def __init__(self, model: OrdinalModel, recipe: Recipe) -> None:
        super().__init__()
        self.model, self.cig = model, Cig(model, recipe) if recipe.cig else None

    def forward(
        self, pixels: Tensor, grades: Tensor, *references: Tensor
    ) -> tuple[dict[str, Tensor], Tensor | None]:
        """`loss` and its terms. Given references and their grades, also CIG's fused pixels."""
        if not (self.cig and references):
            return {"loss": self.model.loss(pixels, grades)}, None
        terms, fused = self.cig(self.model, pixels, grades, *references)
        total = terms["classification"] + terms["generation"]
        return {"loss": total} | {name: term.detach() for name, term in terms.items()}, fused

    def optimisers(self, recipe: Recipe) -> list[torch.optim.Optimizer]:
        """The model's, and CIG's own."""
        groups = [_model_groups(self.model, recipe)]
        if self.cig:
            own = {"params": list(self.cig.parameters()), "peak_lr": recipe.cig_learning_rate}
            groups.append([own | {"weight_decay": 0.0}])
        return [torch.optim.AdamW(group, fused=True) for group in groups]


def _model_groups(model: OrdinalModel, recipe: Recipe) -> list[dict[str, Any]]:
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
