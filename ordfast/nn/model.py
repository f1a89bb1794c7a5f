"""A whole grader in PyTorch, and its weights as a model folder stores them."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import torch
from torch import Tensor, nn

from ..errors import InputError, one_line
from ..model.calibration import Calibration
from ..model.familiar import Familiar
from ..model.folder import SPEC, WEIGHTS, ModelFolder, ModelName
from ..model.spec import DecoderSpec, Head, ModelSpec, Preprocessing
from ..model.tree import Tree
from .baselines import HEADS, SoftmaxHead
from .decoder import Decoded, MaskedDecisionDecoder
from .encoder import AdaptiveEncoder
from .rules import grade_by_rule


@dataclass(frozen=True)
class Origin:
    """What a model was when it was loaded, by which an export tells that it has changed."""

    model_id: str
    spec: ModelSpec
    fingerprint: str


class OrdinalModel(nn.Module):
    """An adaptive encoder and a head, on uint8 (batch, size, size, 3).

    Another head than Ord2Seq takes the mean of the tokens, or with `one_pass` decodes them once.
    With that off and no encoder layers, it sits on the backbone alone.
    """

    head: MaskedDecisionDecoder | SoftmaxHead

    def __init__(
        self,
        grades: Sequence[str],
        backbone: str,
        *,
        head: Head = "ord2seq",
        preprocessing: Preprocessing = Preprocessing(),  # noqa: B008 (frozen)
        decoder: DecoderSpec = DecoderSpec(),  # noqa: B008
        encoder_layers: int = 0,
        stage: int | None = None,
        one_pass: bool = False,
        tree: Any = None,
        alpha: float = 0.3,
        dropout: float = 0.1,
        pretrained: bool = False,
    ) -> None:
        super().__init__()
        self.grades = tuple(str(grade) for grade in grades)
        self.backbone_name, self.head_name, self.preprocessing = backbone, head, preprocessing
        self.size = decoder if head == "ord2seq" or one_pass or encoder_layers else None
        self.one_pass = one_pass
        self.training_record: dict[str, Any] = {}
        self.scores: dict[str, Any] = {}
        self.calibration: Calibration | None = None
        self.familiar: Familiar | None = None
        self.origin: Origin | None = None
        scale = Tree.of(len(grades), tree)
        self.encoder = AdaptiveEncoder(
            backbone,
            preprocessing.size,
            encoder_layers,
            self.size,
            stage=stage,
            pretrained=pretrained,
            dropout=dropout,
        )
        if head == "ord2seq":
            self.head = MaskedDecisionDecoder(scale, decoder, alpha=alpha, dropout=dropout)
        else:
            pooling = decoder if one_pass else None
            self.head = HEADS[head](self.encoder.width, len(grades), pooling, dropout)

    def forward(self, pixels: Tensor) -> Decoded:
        decoded = self.head.decode(self.encoder(pixels))
        if self.calibration is None:
            return decoded
        if offsets := self.calibration.offsets:
            weights = decoded.probabilities * decoded.probabilities.new_tensor(offsets).exp()
            decoded = decoded._replace(probabilities=weights / weights.sum(1, keepdim=True))
        return decoded._replace(grade=grade_by_rule(decoded, self.calibration, self.grades))

    def loss(self, pixels: Tensor, grades: Tensor) -> Tensor:
        return self.head.loss(self.encoder(pixels), grades)

    @torch.no_grad()
    def predict(self, pixels: Tensor) -> Tensor:
        """Grade positions (batch,), by the model's rule."""
        return self(pixels).grade

    def graph(self) -> nn.Module:
        """What `encoder.onnx` holds: pixels to memory, or for another head to its logits."""
        if isinstance(self.head, MaskedDecisionDecoder):
            return self.encoder
        return nn.Sequential(self.encoder, self.head).train(self.training)

    @property
    def spec(self) -> ModelSpec:
        encoder = self.encoder.spec
        decoding: dict[str, Any] = {"tree": None, "alpha": None, "decoder": None}
        if isinstance(self.head, MaskedDecisionDecoder):
            decoding = {
                "tree": self.head.tree.nested,
                "alpha": self.head.alpha,
                "decoder": self.size,
            }
        else:
            encoder = msgspec.structs.replace(
                encoder, transformer=self.size, one_pass=self.one_pass
            )
        return ModelSpec(
            grades=self.grades,
            head=self.head_name,
            temperature=self.head.temperature,
            backbone=self.backbone_name,
            encoder=encoder,
            preprocessing=self.preprocessing,
            calibration=self.calibration,
            training=self.training_record,
            scores=self.scores,
            **decoding,
        )

    def weights(self) -> dict[str, Tensor]:
        """The state under its stored names: `encoder.*`, and the head's with no prefix."""
        return {key.removeprefix("head."): value for key, value in self.state_dict().items()}

    def fingerprint(self) -> str:
        """Changes with all that the logits depend on, but not with the device or memory layout."""
        spec = self.spec
        shape = spec.tree, spec.alpha, spec.decoder, spec.encoder, spec.preprocessing
        digest = hashlib.sha256(msgspec.json.encode(shape))
        for name, value in sorted(self.weights().items()):
            digest.update(name.encode())
            digest.update(value.to("cpu", torch.float32).contiguous().numpy().data)
        return digest.hexdigest()


def load(model: ModelName) -> OrdinalModel:
    """The PyTorch model of a model folder, on the CPU and in evaluation mode."""
    folder = ModelFolder(model)
    folder.check_single()
    return from_folder(folder)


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
                head=spec.head,
                preprocessing=spec.preprocessing,
                decoder=spec.decoder or spec.encoder.transformer or DecoderSpec(),
                stage=spec.encoder.stage,
                one_pass=spec.encoder.one_pass,
                encoder_layers=spec.encoder.layers,
                tree=spec.tree,
                alpha=spec.alpha or 0.0,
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
    model.calibration, model.familiar = spec.calibration, folder.familiar
    model.origin = Origin(folder.model_id, copy.deepcopy(spec), model.fingerprint())
    return model.eval()
