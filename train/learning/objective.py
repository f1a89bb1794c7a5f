"""The losses of a step, and the optimisers that follow them."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from ordfast.nn import OrdinalModel

from ..recipe import Recipe
from .cig import Cig
from .layers import freeze, parameter_groups
from .scoring_rules import as_sampled, log_loss, ranked_probability_score

_LEAST_PROBABILITY = 1e-30


class Objective(nn.Module):
    """All that trains, behind one `forward`, as distributed training needs.

    `boosts` says, for each grade, how many times more often it is drawn than its share.
    """

    log_boosts: Tensor

    def __init__(self, model: OrdinalModel, recipe: Recipe, boosts: Tensor) -> None:
        super().__init__()
        self._recipe = recipe
        freeze(model.encoder.backbone, recipe.freeze)
        self.model, self.cig = model, Cig(model, recipe) if recipe.cig else None
        self.register_buffer("log_boosts", boosts.float().log(), persistent=False)

    def forward(
        self, inputs: Tensor, targets: Tensor, *references: Tensor, cached: bool = False
    ) -> tuple[dict[str, Tensor], Tensor | None]:
        """`loss` and its terms. Given references and their grades, also CIG's fused pixels.

        `inputs` are pixels, or if `cached` the backbone's features. `targets` are grade positions
        (batch,), or distributions (batch, n).
        """
        encoder = self.model.encoder
        if self.cig and references:
            terms, fused = self.cig(self.model, self.loss, inputs, targets, *references)
            total = terms["classification"] + terms["generation"]
            return {"loss": total} | {name: term.detach() for name, term in terms.items()}, fused
        features = inputs if cached else encoder.features(inputs)
        return {"loss": self.loss(encoder.memory(features), targets)}, None

    def loss(self, memory: Tensor, targets: Tensor) -> Tensor:
        recipe, head = self._recipe, self.model.head
        if recipe.loss == "own":
            return head.loss(memory, targets)
        logs = head.decode(memory).probabilities.clamp(min=_LEAST_PROBABILITY).log()
        if recipe.correct_prior:
            logs = as_sampled(logs, self.log_boosts)
        if targets.dim() == 1:
            targets = one_hot(targets, logs.shape[1])
        if recipe.loss == "log":
            return log_loss(logs, targets)
        if recipe.loss == "rps":
            return ranked_probability_score(logs, targets)
        return log_loss(logs, targets) + ranked_probability_score(logs, targets)

    def optimisers(self) -> list[torch.optim.Optimizer]:
        """The model's, and CIG's own."""
        groups = [parameter_groups(self.model, self._recipe)]
        if self.cig:
            own = {"params": list(self.cig.parameters()), "peak_lr": self._recipe.cig_learning_rate}
            groups.append([own | {"weight_decay": 0.0}])
        return [torch.optim.AdamW(group, fused=True) for group in groups]
