"""Several ordinary models that share one encoder, and learn as one network."""

from __future__ import annotations

from collections.abc import Sequence

from torch import nn

from ordfast.nn import OrdinalModel

from ..recipe import Recipe


class JointModel(nn.Module):
    def __init__(
        self, first: OrdinalModel, others: Sequence[Sequence[str]], recipe: Recipe
    ) -> None:
        """`others` are the grades of each further scale."""
        super().__init__()
        # A plain list, or the encoder would be in the state once for each.
        self.models = [first, *(recipe.new_model(grades, pretrained=False) for grades in others)]
        for model in self.models:
            model.encoder = first.encoder
        self.encoder = first.encoder
        self.heads = nn.ModuleList(model.head for model in self.models)


Network = OrdinalModel | JointModel


def models_of(network: Network) -> list[OrdinalModel]:
    return network.models if isinstance(network, JointModel) else [network]
