"""A whole grader in PyTorch, and its weights as a model folder stores them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import InputError, one_line
from ..folder import SPEC, WEIGHTS, ModelFolder, ModelName
from ..spec import DecoderSpec, ModelSpec, Preprocessing
from ..tree import Tree
from .decoder import Decoded, MaskedDecisionDecoder
from .encoder import AdaptiveEncoder


class OrdinalModel(nn.Module):
    """An adaptive encoder and a masked decision decoder, on uint8 (batch, size, size, 3)."""

    def __init__(
        self,
        grades: Sequence[str],
        backbone: str,
        *,
        preprocessing: Preprocessing = Preprocessing(),  # noqa: B008 (frozen)
        decoder: DecoderSpec = DecoderSpec(),  # noqa: B008
        encoder_layers: int = 0,
        tree: Any = None,
        alpha: float = 0.3,
        dropout: float = 0.1,
        pretrained: bool = False,
    ) -> None:
        super().__init__()
        self.grades = tuple(str(grade) for grade in grades)
        self.backbone_name, self.preprocessing, self.size = backbone, preprocessing, decoder
        self.training_record: dict[str, Any] = {}
        self.scores: dict[str, Any] = {}
        self.head = MaskedDecisionDecoder(
            Tree.of(len(grades), tree), decoder, alpha=alpha, dropout=dropout
        )
        self.encoder = AdaptiveEncoder(
            backbone,
            preprocessing.size,
            encoder_layers,
            decoder,
            pretrained=pretrained,
            dropout=dropout,
        )

    def forward(self, pixels: Tensor, grades: Tensor | None = None) -> Decoded | Tensor:
        """The loss if `grades` is given (so that distributed wrappers see it), else the decode."""
        memory = self.encoder(pixels)
        return self.head.all_nodes(memory) if grades is None else self.head.loss(memory, grades)

    def loss(self, pixels: Tensor, grades: Tensor) -> Tensor:
        return self(pixels, grades)

    @torch.no_grad()
    def predict(self, pixels: Tensor) -> Tensor:
        """Grade positions (batch,)."""
        return self.head.greedy(self.encoder(pixels))

    @property
    def spec(self) -> ModelSpec:
        return ModelSpec(
            grades=self.grades,
            head="ord2seq",
            tree=self.head.tree.nested,
            alpha=self.head.alpha,
            temperature=self.head.temperature,
            decoder=self.size,
            backbone=self.backbone_name,
            encoder=self.encoder.spec,
            preprocessing=self.preprocessing,
            training=self.training_record,
            scores=self.scores,
        )

    def weights(self) -> dict[str, Tensor]:
        """The state under its stored names: `encoder.*`, and the head's with no prefix."""
        return {key.removeprefix("head."): value for key, value in self.state_dict().items()}


def load(model: ModelName) -> OrdinalModel:
    """The PyTorch model of a model folder, on the CPU and in evaluation mode."""
    return from_folder(ModelFolder(model))


def from_folder(folder: ModelFolder) -> OrdinalModel:
    spec = folder.spec
    state = {
        key if key.startswith("encoder.") else f"head.{key}": torch.from_numpy(value)
        for key, value in folder.tensors(WEIGHTS).items()
    }
    try:
        with torch.random.fork_rng(devices=[]):  # Loading must not move the caller's seed.
            model = OrdinalModel(
                spec.grades,
                spec.backbone,
                preprocessing=spec.preprocessing,
                decoder=spec.decoder,
                encoder_layers=spec.encoder.layers,
                tree=spec.tree,
                alpha=spec.alpha,
            )
        model.load_state_dict(state)
    except InputError as error:
        if error.code == "missing_extra":
            raise
        raise folder.error(SPEC, f"can't be built: {error}") from error
    except RuntimeError as error:
        raise folder.error(WEIGHTS, f"doesn't fit {SPEC}: {one_line(error)}") from error
    model.encoder.adopt(spec.encoder)
    model.head.temperature = spec.temperature
    model.training_record, model.scores = spec.training, spec.scores
    return model.eval()
