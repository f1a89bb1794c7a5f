"""Every training setting, its default, and the presets."""

from __future__ import annotations

import math
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from msgspec import Meta

from ordfast.errors import InputError, one_line
from ordfast.model.calibration import Rule
from ordfast.model.spec import DecoderSpec, Fit, Head, Heads, Preprocessing, Side, Width

if TYPE_CHECKING:
    from ordfast.nn import OrdinalModel

Count = Annotated[int, Meta(ge=0)]
Rate = Annotated[float, Meta(gt=0, le=1)]
Share = Annotated[float, Meta(ge=0, le=1)]
Weight = Annotated[float, Meta(ge=0, le=1000)]

_DEFAULT_BACKBONE = "resnet18.a1_in1k"
_DEFAULT_IMAGES = 70_000  # Seen in all: half an hour on two cores with bf16.
# What the first release did, where it had no setting.
FIRST_RELEASE: dict[str, Any] = {"srgb": False, "white_level": "each"}


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """docs/training.md explains each setting, and docs/evaluation.md the defaults."""

    preset: str = "default"  # Where the other values began.
    backbone: str = _DEFAULT_BACKBONE
    pretrained: bool = True
    stage: Count | None = None
    head: Head = "ord2seq"
    one_pass: bool = False
    tree: Any = None
    alpha: Share = 0.3
    encoder_layers: Annotated[int, Meta(ge=0, le=64)] = 0
    decoder_layers: Annotated[int, Meta(ge=1, le=64)] = 2
    width: Width = 256
    heads: Heads = 8
    ffn: Width = 1024
    dropout: Share = 0.1

    image_size: Side = 224
    fit: Fit = "squash"
    margin: Annotated[int, Meta(ge=0, le=1024)] = 0
    enlarge: bool = True
    srgb: bool = True
    black_level: float = 0.0
    white_level: float | Literal["auto", "each"] = "auto"
    flip: bool = True
    shift: Share = 0.05
    rotate: Annotated[float, Meta(ge=0, le=180)] = 10.0
    zoom: Share = 0.1
    jitter: Share = 0.15
    balance: Share = 0.0

    epochs: Count | None = None
    batch_size: Annotated[int, Meta(ge=2)] = 16
    learning_rate: Rate = 1e-3
    head_learning_rate: Rate = 3e-4
    weight_decay: Share = 0.05
    schedule: Literal["one_cycle", "constant"] = "one_cycle"
    averaging: Share = 0.1
    mixed_precision: bool = True
    validation_share: Annotated[float, Meta(gt=0, lt=1)] = 0.15
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    rule: Rule | None = None  # None is the preset's.

    cig: bool = False
    cig_sampler: Literal["inverse_ratio", "equal"] = "inverse_ratio"
    cig_fusion: Literal["separate", "add"] = "separate"
    cig_generator: Literal["auto", "unet", "transformer"] = "auto"
    cig_gradients: Literal["separate", "shared"] = "separate"
    cig_continued_share: Annotated[float, Meta(ge=0, lt=1)] = 0.5
    cig_structure_share: Annotated[float, Meta(gt=0, lt=1)] = 0.2  # The paper's tau.
    cig_structure_weight: Weight = 5.0  # Its alpha.
    cig_category_weight: Weight = 2.0  # Its beta.
    cig_fused_weight: Weight = 0.2  # Its lambda.
    cig_learning_rate: Rate = 5e-3

    def __post_init__(self) -> None:
        _ = self.decoder, self.preprocessing  # Each checks its settings against one another.
        if self.black_level and isinstance(self.white_level, str):
            raise ValueError("black_level needs a number for white_level")
        if self.head == "ord2seq" and self.one_pass:
            raise ValueError("one_pass is for another head than ord2seq")
        if self.head != "ord2seq" and self.tree is not None:
            raise ValueError("only the ord2seq head has a tree")

    @property
    def decoder(self) -> DecoderSpec:
        return DecoderSpec(self.decoder_layers, self.width, self.heads, self.ffn)

    @property
    def preprocessing(self) -> Preprocessing:
        white = None if isinstance(self.white_level, str) else self.white_level
        return Preprocessing(
            self.image_size, self.fit, self.margin, self.enlarge, self.srgb, self.black_level, white
        )

    def new_model(self, grades: Sequence[str], pretrained: bool) -> OrdinalModel:
        from ordfast.nn import OrdinalModel

        return OrdinalModel(
            grades,
            self.backbone,
            head=self.head,
            stage=self.stage,
            one_pass=self.one_pass,
            preprocessing=self.preprocessing,
            decoder=self.decoder,
            encoder_layers=self.encoder_layers,
            tree=self.tree,
            alpha=self.alpha,
            dropout=self.dropout,
            pretrained=pretrained,
        )

    def epochs_for(self, steps_per_epoch: int) -> int:
        """Unless it is set: more passes for a small set, and fewer for a large one."""
        if self.epochs is not None:
            return self.epochs
        return min(max(round(_DEFAULT_IMAGES / steps_per_epoch / self.batch_size), 5), 40)

    def rate_factor(self, step: int, steps: int) -> float:
        """One cycle warms up for a tenth of the steps, then follows a cosine to zero."""
        if self.schedule == "constant":
            return 1.0
        warm_up = max(1, steps // 10)
        if step < warm_up:
            return (step + 1) / warm_up
        return (1 + math.cos(math.pi * (step - warm_up) / (steps - warm_up))) / 2


_PAPER = {
    "encoder_layers": 6,
    "decoder_layers": 6,
    "width": 512,
    "ffn": 2048,
    "margin": 16,
    "shift": 0.0,
    "rotate": 0.0,
    "zoom": 0.0,
    "jitter": 0.0,
    "averaging": 0.0,
    "batch_size": 32,
    "learning_rate": 1e-4,
    "head_learning_rate": 1e-4,
    "weight_decay": 0.0,
    "schedule": "constant",
}
_CIG = {**_PAPER, "head": "softmax", "encoder_layers": 0, "cig": True, "batch_size": 18}
PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "paper-vgg": {**_PAPER, "backbone": "vgg16_bn"},
    "paper-pvt": {**_PAPER, "backbone": "pvt_v2_b1"},
    "cig-vgg": {**_CIG, "backbone": "vgg16_bn"},
    "cig-pvt": {**_CIG, "backbone": "pvt_v2_b1"},
}


def make_recipe(settings: Mapping[str, Any]) -> Recipe:
    """`settings` over the values of their `preset`."""
    preset = str(settings.get("preset", "default"))
    if preset not in PRESETS:
        raise InputError(f"there is no preset {preset}; choose from {', '.join(PRESETS)}")
    if unknown := sorted(set(settings) - set(Recipe.__struct_fields__)):
        known = ", ".join(Recipe.__struct_fields__)
        raise InputError(f"there is no setting {unknown[0]}; the settings are {known}")
    values = {**PRESETS[preset], **settings}
    if values.get("backbone", _DEFAULT_BACKBONE) == _DEFAULT_BACKBONE:
        values.setdefault("stage", 3)  # Finer tokens score higher, and it trains faster.
    try:
        return msgspec.convert(values, Recipe)
    except msgspec.ValidationError as error:
        raise InputError(f"a setting is wrong: {error}") from error


def read_settings(config: Path | None, assignments: Iterable[str]) -> dict[str, Any]:
    """A TOML file's settings, then `KEY=VALUE` pairs, whose text values need no quotes."""
    try:
        settings = tomllib.loads(config.read_text(encoding="utf-8-sig")) if config else {}
    except (OSError, ValueError) as error:
        raise InputError(f"{config} can't be read: {one_line(error)}") from error
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {assignment}")
        try:
            settings[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key] = text
    return {key.replace("-", "_"): value for key, value in settings.items()}
