"""Separation, fusion and generation, and which parameters each loss reaches."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from ordfast.errors import InputError
from ordfast.nn import OrdinalModel
from ordfast.nn.encoder import AdaptiveEncoder

from ...recipe import Recipe
from ..layers import attends, batch_norms
from .generators import TransformerGenerator, UNetGenerator
from .losses import categorical_loss, reconstruction_loss, similarity, structural_loss


class Cig(nn.Module):
    """The extractors and the generator. The model is passed in, so that it holds none of these."""

    def __init__(self, model: OrdinalModel, recipe: Recipe) -> None:
        super().__init__()
        self._recipe = recipe
        encoder, channels, (size, _) = (
            model.encoder,
            model.encoder.channels,
            model.preprocessing.sides,
        )
        structural = min(max(1, round(recipe.cig_structure_share * channels)), channels - 1)
        # On tokens, a linear layer is the paper's 1x1 convolution too.
        self.structural_extractor = nn.Linear(channels, structural)
        self.categorical_extractor = nn.Linear(channels, channels - structural)
        self._skips: list[str] = []
        self.generator: nn.Module
        by_backbone = recipe.cig_generator == "auto" and attends(encoder.backbone)
        if recipe.cig_generator == "transformer" or by_backbone:
            self.generator = TransformerGenerator(channels, encoder.spec.tokens, size)
        else:
            self._skips, widths = _find_skips(encoder, size)
            self.generator = UNetGenerator(channels, widths, size)

    def forward(
        self,
        model: OrdinalModel,
        loss: Callable[[Tensor, Tensor], Tensor],
        main: Tensor,
        grades: Tensor,
        reference: Tensor,
        reference_grades: Tensor,
    ) -> tuple[dict[str, Tensor], Tensor]:
        """Eq. 7 as `classification`, Eq. 5 as `generation` with its terms, and the fused pixels.

        `loss` takes the backbone's features, and grades (batch, 1) as the others are. With separate
        gradients, Eq. 7 reaches only the model and Eq. 5 only this module.
        """
        recipe, encoder, head = self._recipe, model.encoder, model.head
        shared = recipe.cig_gradients == "shared"

        def scores(features: Tensor) -> Tensor:
            return head.raw_scores(encoder.memory(features), reference_grades[:, 0])

        with _outputs_of(encoder.backbone, self._skips) as skips:
            features = encoder.features(main)
        main_loss = loss(features, grades)
        with torch.set_grad_enabled(shared), _statistics_kept(model):
            reference_features = encoder.features(reference)
            reference_scores = scores(reference_features)
        if not shared:
            features, skips = features.detach(), [skip.detach() for skip in skips]

        terms = {}
        if recipe.cig_fusion == "add":
            fusion = features + reference_features
        else:
            fusion = self._join(reference_features, features)
            terms["reconstruction"] = reconstruction_loss(self._join(features, features), features)
        image = self.generator(fusion, skips[::-1])
        fused = 255 * image.permute(0, 2, 3, 1)

        with _statistics_kept(model):
            with _frozen(model, not shared):
                fused_features = encoder.features(fused)
                fused_scores = scores(fused_features)
            if not shared:
                fused_features = encoder.features(fused.detach())
            fused_loss = loss(fused_features, reference_grades)
        alike = [similarity(_unit(real), image) for real in (main, reference)]
        terms["structural"] = structural_loss(alike[0], alike[1], recipe.cig_structure_loss)
        terms["categorical"] = categorical_loss(reference_scores, fused_scores)
        generation = (
            recipe.cig_structure_weight * terms["structural"]
            + recipe.cig_category_weight * terms["categorical"]
            + terms.get("reconstruction", 0.0)
        )
        classification = main_loss + recipe.cig_fused_weight * fused_loss
        return {"classification": classification, "generation": generation, **terms}, fused.detach()

    def _join(self, category_of: Tensor, structure_of: Tensor) -> Tensor:
        parts = self.categorical_extractor(category_of), self.structural_extractor(structure_of)
        return torch.cat(parts, 2)


def _unit(pixels: Tensor) -> Tensor:
    return pixels.permute(0, 3, 1, 2) / 255


@contextmanager
def _statistics_kept(model: nn.Module) -> Iterator[None]:
    """Grading normalises by the running statistics, so only the main images may move them."""
    norms = [norm for norm in batch_norms(model) if norm.track_running_stats]
    for norm in norms:
        norm.track_running_stats = False
    try:
        yield
    finally:
        for norm in norms:
            norm.track_running_stats = True


@contextmanager
def _frozen(model: nn.Module, freeze: bool) -> Iterator[None]:
    """What runs inside passes gradients to its input, and none to the model's parameters."""
    parameters = [p for p in model.parameters() if freeze and p.requires_grad]
    for parameter in parameters:
        parameter.requires_grad_(False)
    torch.clear_autocast_cache()  # Its copies of the weights carry gradients.
    try:
        yield
    finally:
        for parameter in parameters:
            parameter.requires_grad_(True)
        torch.clear_autocast_cache()


@contextmanager
def _outputs_of(backbone: nn.Module, names: list[str]) -> Iterator[list[Tensor]]:
    outputs: list[Tensor] = []

    def keep(module: nn.Module, inputs: Any, output: Tensor) -> None:
        outputs.append(output)

    with ExitStack() as hooks:
        for name in names:
            hooks.enter_context(backbone.get_submodule(name).register_forward_hook(keep))
        yield outputs


@torch.no_grad()
def _find_skips(encoder: AdaptiveEncoder, size: int) -> tuple[list[str], list[int]]:
    """The modules that end each stage from half size down, and their channels reversed."""
    stages = list(getattr(encoder.backbone, "feature_info", []))
    stages = stages if encoder.stage is None else stages[: encoder.stage + 1]
    stages = list({s["reduction"]: s for s in stages if s["reduction"] > 1}.values())
    names = [stage["module"] for stage in stages]
    encoder.eval()
    with _outputs_of(encoder.backbone, names) as maps:
        encoder.features(torch.zeros(1, size, size, 3, device=encoder.mean.device))
    encoder.train()
    widths = [stage["num_chs"] for stage in stages]
    if not maps or [m.shape[1] if m.dim() == 4 else None for m in maps] != widths:
        raise InputError(
            'this backbone has no feature maps for a UNet: set cig_generator="transformer"'
        )
    return names, widths[::-1]
