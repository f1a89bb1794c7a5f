"""The losses of a step, and the optimisers that follow them."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot

from ordfast.nn import OrdinalModel

from ..recipe import Recipe
from .cig import Cig
from .joint import Network, models_of
from .layers import freeze, parameter_groups
from .scoring_rules import as_sampled, log_loss, ranked_probability_score

_LEAST_PROBABILITY = 1e-30


class Objective(nn.Module):
    """All that trains, behind one `forward`, as distributed training needs.

    `boosts` says, for each grade, how many times more often it is drawn than its share.
    """

    log_boosts: Tensor

    def __init__(self, model: Network, recipe: Recipe, boosts: Tensor) -> None:
        super().__init__()
        self._recipe = recipe
        freeze(model.encoder.backbone, recipe.freeze)
        self.model, self.cig = model, Cig(models_of(model)[0], recipe) if recipe.cig else None
        # A new transformer head passes the backbone poor gradients, and a linear one doesn't.
        self.pooled_heads = nn.ModuleList(
            nn.Linear(model.encoder.channels, len(one.grades))
            for one in (models_of(model) if recipe.pooled_weight else ())
        )
        self.register_buffer("log_boosts", boosts.float().log(), persistent=False)

    def forward(
        self, inputs: Tensor, targets: Tensor, *references: Tensor, cached: bool = False
    ) -> tuple[dict[str, Tensor], Tensor | None]:
        """`loss` and its terms. Given references and their grades, also CIG's fused pixels.

        `inputs` are pixels, or if `cached` the backbone's features. `targets` are grade positions
        (batch, scales), with -1 for no label, or a lone scale's distributions (batch, n).
        """
        if self.cig and references:
            [model], (others, their_targets) = models_of(self.model), references
            terms, fused = self.cig(
                model, self._of_features, inputs, targets, others, their_targets
            )
            total = terms["classification"] + terms["generation"]
            return {"loss": total} | {name: term.detach() for name, term in terms.items()}, fused
        features = inputs if cached else self.model.encoder.features(inputs)
        return {"loss": self._of_features(features, targets)}, None

    def _of_features(self, features: Tensor, targets: Tensor) -> Tensor:
        memory, losses = self.model.encoder.memory(features), []
        for scale, model in enumerate(models_of(self.model)):
            own = targets if targets.is_floating_point() else targets[:, scale]
            known = (own >= 0).reshape(len(own), -1).all(1)
            if not known.any():
                continue
            loss = self._loss(model, memory[known], own[known])
            if self.pooled_heads:
                logits = self.pooled_heads[scale](features.mean(1)[known]).float()
                loss = loss + self._recipe.pooled_weight * cross_entropy(logits, own[known])
            # Each label counts alike, however many of the batch's images have one on its scale.
            losses.append(known.float().mean() * loss)
        return torch.stack(losses).sum()

    def _loss(self, model: OrdinalModel, memory: Tensor, targets: Tensor) -> Tensor:
        recipe, head = self._recipe, model.head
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
        if self.pooled_heads:
            rate, decay = self._recipe.head_learning_rate, self._recipe.weight_decay
            own = {"params": list(self.pooled_heads.parameters()), "peak_lr": rate}
            groups[0].append(own | {"weight_decay": decay})
        if self.cig:
            own = {"params": list(self.cig.parameters()), "peak_lr": self._recipe.cig_learning_rate}
            groups.append([own | {"weight_decay": 0.0}])
        return [torch.optim.AdamW(group, fused=True) for group in groups]
