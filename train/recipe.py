"""Every training setting, its default, and the presets."""

from __future__ import annotations

import json
import math
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, get_args

import msgspec
from msgspec import Meta

from ordfast.errors import InputError, one_line
from ordfast.model.calibration import Rule
from ordfast.model.spec import DecoderSpec, Fit, Frame, Head, Heads, Preprocessing, Size, Width

from .starting import for_each_channel, settings_to_start

if TYPE_CHECKING:
    from ordfast.nn import OrdinalModel

Count = Annotated[int, Meta(ge=0)]
Rate = Annotated[float, Meta(gt=0, le=1)]
Share = Annotated[float, Meta(ge=0, le=1)]
Weight = Annotated[float, Meta(ge=0, le=1000)]
Deviation = Annotated[float, Meta(ge=1e-4, le=1)]

Augmentation = Literal["flip", "shift", "rotate", "zoom", "jitter"]

AUGMENTATIONS: tuple[Augmentation, ...] = get_args(Augmentation)
NORMALISATION = ("mean", "std")
_DEFAULT_BACKBONE = "resnet18.a1_in1k"
_ACCURATE_BACKBONE = "convnext_tiny.in12k_ft_in1k"
_FOUNDATION_BACKBONE = "vit_small_patch14_dinov2.lvd142m"
# What the first release did, where it had no setting.
FIRST_RELEASE: dict[str, Any] = {
    "srgb": False,
    "white_level": "each",
    "warp_share": 1.0,
    "loss": "own",
    "freeze": 0.0,
    "images": 70_000,
    "layer_decay": 1.0,
    "head_epochs": 0,
}


class Rates(NamedTuple):
    """The settings that depend on the kind of backbone, unless they are set."""

    learning_rate: float
    layer_decay: float
    head_epochs: int


_BRISK = Rates(learning_rate=1e-3, layer_decay=1.0, head_epochs=0)
_GENTLE = Rates(learning_rate=3e-5, layer_decay=0.9, head_epochs=4)
_SLOWER_TO_CARRY_ON = 20


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """docs/training.md explains each setting and its default."""

    preset: str = "default"  # Where the other values began.
    backbone: str = _DEFAULT_BACKBONE
    pretrained: bool = True
    weights: str | None = None  # The backbone's, from a file or a folder.
    weights_key: str | int | None = None  # Where in that file, if it holds several copies.
    mean: tuple[Share, Share, Share] | None = None  # Of pixels from 0 to 1. None is the weights'.
    std: tuple[Deviation, Deviation, Deviation] | None = None
    init: str | None = None  # A model to carry on from.
    calibrate_on: str | None = None  # With `init`, other labelled images to validate on.
    weaker_calibration: bool = False  # Whether `init` may go on with too few of those.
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
    head_start: Literal["random", "pooling"] = "random"

    image_size: Size = 224
    fit: Fit = "squash"
    margin: Annotated[int, Meta(ge=0, le=1024)] = 0
    enlarge: bool = True
    trim: bool = False
    srgb: bool = True
    reduced_decode: bool = True
    dicom_geometry: bool = True
    frame: Frame | None = None
    black_level: float = 0.0
    white_level: float | Literal["auto", "each"] = "auto"
    flip: bool = True
    shift: Share = 0.05
    rotate: Annotated[float, Meta(ge=0, le=180)] = 10.0
    zoom: Share = 0.1
    warp_share: Share = 0.5  # Of the images: those that are rotated and zoomed.
    jitter: Share = 0.15
    droppable: tuple[Augmentation, ...] = AUGMENTATIONS  # If they change the grade.
    balance: Share = 0.0
    correct_prior: bool = False

    loss: Literal["own", "log", "rps", "log+rps"] = "own"
    pooled_weight: Weight = 0.0  # Of the loss of a linear head on the mean token, which isn't kept.
    epochs: Count | None = None
    images: Annotated[int, Meta(ge=1)] = 70_000  # To see in all, if `epochs` isn't set.
    batch_size: Annotated[int, Meta(ge=2)] = 16
    learning_rate: Rate | None = None
    layer_decay: Rate | None = None
    head_epochs: Count | None = None  # Before the others, with the backbone left as it is.
    freeze: Share = 0.0
    head_learning_rate: Rate = 3e-4
    weight_decay: Share = 0.05
    schedule: Literal["one_cycle", "constant"] = "one_cycle"
    averaging: Share = 0.1
    mixed_precision: bool = True
    validation_share: Annotated[float, Meta(gt=0, lt=1)] = 0.15
    test_share: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    rule: Rule | None = None  # None is the preset's.

    cig: bool = False
    cig_sampler: Literal["inverse_ratio", "equal"] = "inverse_ratio"
    cig_fusion: Literal["separate", "add"] = "separate"
    cig_generator: Literal["auto", "unet", "transformer"] = "auto"
    cig_gradients: Literal["separate", "shared"] = "separate"
    cig_structure_loss: Literal["code", "paper"] = "paper"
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
        if self.weights_key is not None and not self.weights:
            raise ValueError("weights_key needs weights")
        if self.cig and not isinstance(self.image_size, int):
            raise ValueError("cig's generators draw squares, so it needs a square image_size")
        if self.calibrate_on and not self.init:
            raise ValueError("calibrate_on needs init")
        if self.head == "ord2seq" and self.one_pass:
            raise ValueError("one_pass can't be used with the ord2seq head")
        if self.head != "ord2seq" and self.tree is not None:
            raise ValueError("only the ord2seq head has a tree")
        if self.head_start != "random" and (self.head != "ord2seq" or self.init):
            raise ValueError("head_start is for a new ord2seq head")
        if self.correct_prior and self.loss == "own":
            raise ValueError("correct_prior needs a loss on the distribution, such as loss=log")
        if self.cig and (self.frozen or self.head_epochs):
            raise ValueError("cig needs a backbone that always learns: no freeze=1 or head_epochs")

    @property
    def frozen(self) -> bool:
        return self.freeze == 1

    @property
    def rates(self) -> Rates:
        return self._rates_over(_BRISK)

    def settled(self, *, delicate: bool) -> Recipe:
        """With every rate set. A `delicate` backbone has learned what large steps would undo."""
        defaults = _GENTLE if delicate else _BRISK
        if self.cig or self.frozen:
            defaults = defaults._replace(head_epochs=0)
        if self.init:
            defaults = defaults._replace(learning_rate=defaults.learning_rate / _SLOWER_TO_CARRY_ON)
        return msgspec.structs.replace(self, **self._rates_over(defaults)._asdict())

    def record(self) -> dict[str, Any]:
        """What is stored. A model is passed around, so it names no folder of this machine."""
        paths = {"weights": self.weights, "init": self.init, "calibrate_on": self.calibrate_on}
        names = {key: Path(path).name for key, path in paths.items() if path}
        return {k: v for k, v in (msgspec.to_builtins(self) | names).items() if k != "droppable"}

    def first_difference(self, record: Mapping[str, Any]) -> str | None:
        """From the recipe that `record` is of, in words. A value that is left open matches any."""
        open_ = (*Rates._fields, *NORMALISATION)
        for key, now in self.record().items():
            before = record.get(key, now)
            if json.dumps(before) != json.dumps(now) and not (now is None and key in open_):
                return f"{key} = {before}, not {now}"
        return None

    def _rates_over(self, defaults: Rates) -> Rates:
        given = {name: getattr(self, name) for name in Rates._fields}
        return defaults._replace(**{k: value for k, value in given.items() if value is not None})

    @property
    def decoder(self) -> DecoderSpec:
        return DecoderSpec(self.decoder_layers, self.width, self.heads, self.ffn)

    @property
    def preprocessing(self) -> Preprocessing:
        white = None if isinstance(self.white_level, str) else self.white_level
        return Preprocessing(
            size=self.image_size,
            fit=self.fit,
            margin=self.margin,
            enlarge=self.enlarge,
            srgb=self.srgb,
            black_level=self.black_level,
            white_level=white,
            trim=self.trim,
            reduced_decode=self.reduced_decode,
            dicom_geometry=self.dicom_geometry,
            frame=self.frame,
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
        return min(max(round(self.images / steps_per_epoch / self.batch_size), 5), 40)

    def rate_factor(self, step: int, steps: int) -> float:
        """One cycle warms up for a tenth of the steps, then follows a cosine to zero."""
        if self.schedule == "constant":
            return 1.0
        warm_up = max(1, steps // 10)
        if step < warm_up:
            return (step + 1) / warm_up
        return (1 + math.cos(math.pi * (step - warm_up) / (steps - warm_up))) / 2


# For `accurate`'s own backbone, which learns nothing at a ResNet's rate.
_ACCURATE = {"stage": 2, "learning_rate": 1e-4, "layer_decay": 1.0, "head_epochs": 0}
_SINCE_0_3 = ("head_start", "cig_structure_loss")
_PAPER = {
    "head_start": "random",
    "cig_structure_loss": "paper",
    "encoder_layers": 6,
    "decoder_layers": 6,
    "width": 512,
    "ffn": 2048,
    "margin": 16,
    "shift": 0.0,
    "rotate": 0.0,
    "zoom": 0.0,
    "jitter": 0.0,
    "droppable": (),
    "averaging": 0.0,
    "batch_size": 32,
    "loss": "own",
    "freeze": 0.0,
    "images": 70_000,
    "learning_rate": 1e-4,
    "layer_decay": 1.0,
    "head_epochs": 0,
    "head_learning_rate": 1e-4,
    "weight_decay": 0.0,
    "schedule": "constant",
}
_CIG = {**_PAPER, "head": "softmax", "encoder_layers": 0, "cig": True, "batch_size": 18}
PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "accurate": {"backbone": _ACCURATE_BACKBONE},
    "frozen": {"backbone": _FOUNDATION_BACKBONE, "freeze": 1.0, "images": 15_000},
    "paper-vgg": {**_PAPER, "backbone": "vgg16_bn"},
    "paper-pvt": {**_PAPER, "backbone": "pvt_v2_b1"},
    "cig-vgg": {**_CIG, "backbone": "vgg16_bn"},
    "cig-pvt": {**_CIG, "backbone": "pvt_v2_b1"},
}


def make_recipe(settings: Mapping[str, Any], defaults: Mapping[str, Any] | None = None) -> Recipe:
    """`settings`, over what their starting point implies, over `defaults`, over their `preset`."""
    preset = str(settings.get("preset", "default"))
    if preset not in PRESETS:
        raise InputError(f"there is no preset {preset}; choose from {', '.join(PRESETS)}")
    if unknown := sorted(set(settings) - set(Recipe.__struct_fields__)):
        known = ", ".join(Recipe.__struct_fields__)
        raise InputError(f"there is no setting {unknown[0]}; the settings are {known}")
    if "image_size" in settings:
        settings = {**settings, "image_size": _size_of(settings["image_size"])}
    values = {**PRESETS[preset], **(defaults or {}), **settings_to_start(settings), **settings}
    for name in NORMALISATION:
        values[name] = for_each_channel(values.get(name))
    values.setdefault("droppable", [name for name in AUGMENTATIONS if name not in settings])
    if values.get("backbone", _DEFAULT_BACKBONE) == _DEFAULT_BACKBONE:
        values.setdefault("stage", 3)  # Finer tokens score higher, and it trains faster.
    if preset == "accurate" and _is_convnext_tiny(values["backbone"]) and not values.get("init"):
        values = _ACCURATE | values
    if values.get("head", "ord2seq") == "ord2seq":
        # Only the paper's own loss has an alpha.
        values.setdefault("loss", "own" if "alpha" in values else "log+rps")
        values.setdefault("head_start", "random" if values["loss"] == "own" else "pooling")
    if values.get("head_start") == "pooling":  # With these, it learns as soon as a linear head.
        values = {"pooled_weight": float(values.get("freeze") != 1), "dropout": 0.0} | values
    if values.get("cig"):
        values.setdefault("cig_structure_loss", "code")
    try:
        return msgspec.convert(values, Recipe)
    except msgspec.ValidationError as error:
        raise InputError(f"a setting is wrong: {error}") from error


def _is_convnext_tiny(backbone: Any) -> bool:
    return str(backbone).partition(".")[0] == _ACCURATE_BACKBONE.partition(".")[0]


def kept_by(begun: Mapping[str, Any], *, alike: bool) -> dict[str, Any]:
    """Of a run's recorded recipe, the settings whose defaults have changed between releases.

    They are for a run of the same method if `alike`, and otherwise for one to compare with it.
    """
    kept = {}
    if begun.get("preset") == "accurate":
        changed = ("backbone", "stage", "images", *(_ACCURATE if alike else ()))
        kept = {name: begun.get(name) for name in changed}
    if alike or "head_start" not in begun:
        kept |= {name: begun.get(name, getattr(Recipe(), name)) for name in _SINCE_0_3}
    return kept


def _size_of(given: Any) -> Any:
    """From a number, a pair or HEIGHTxWIDTH. A square is always one number."""
    if isinstance(given, str):
        if not re.fullmatch(r"[0-9]{1,5}([x×][0-9]{1,5})?", given := given.strip().lower()):  # noqa: RUF001
            raise InputError(f"the image size is a number, or HEIGHTxWIDTH, and not {given[:40]}")
        given = list(map(int, re.findall(r"\d+", given)))
    if not isinstance(given, list | tuple):
        return given
    return given[0] if len(given) in (1, 2) and given[0] == given[-1] else tuple(given)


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
