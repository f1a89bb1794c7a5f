"""The settings that follow from what a training starts with: a model, or a user's weights."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from ordfast.errors import InputError, one_line
from ordfast.model.folder import ModelFolder
from ordfast.model.spec import ModelSpec, Preprocessing

_LOCAL_DIR = "local-dir:"
_WEIGHTS_IN_A_FOLDER = ("model.safetensors", "pytorch_model.bin", "pytorch_model.pth", "model.pth")
# Of timm's `model_args`. These change nothing that we run, or show in the weights' shapes.
_HARMLESS = "num_classes global_pool in_chans img_size dynamic_img_size drop_path_rate".split()
# What a model learned to ignore is a fact about its images, so its successors keep it.
_ABOUT_THE_IMAGES = ("flip", "shift", "rotate", "zoom", "jitter")
_ABOUT_THE_LOSS = ("loss", "balance", "correct_prior", "dropout")
# Short and slow, so that the model keeps what it knows.
_CARRYING_ON = {"images": 3000, "head_learning_rate": 3e-5, "head_epochs": 0}


class _Normalisation(msgspec.Struct):
    mean: tuple[float, float, float] | None = None
    std: tuple[float, float, float] | None = None


class TimmConfig(msgspec.Struct):
    """What we need of the `config.json` that timm saves beside a model's weights."""

    architecture: str
    pretrained_cfg: _Normalisation = msgspec.field(default_factory=_Normalisation)
    model_args: dict[str, Any] | None = None


def find_weights(weights: str) -> tuple[Path, TimmConfig | None]:
    """The file that `--weights` means, and its configuration if it named a folder."""
    path = Path(weights.removeprefix(_LOCAL_DIR)).expanduser()
    if path.is_file():
        return path, None
    if not path.is_dir():
        raise InputError(f"there are no weights at {path}", "unreachable")
    try:
        text = (path / "config.json").read_text(encoding="utf-8-sig")
        config = msgspec.json.decode(text, type=TimmConfig)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} isn't a model that timm saved, by its config.json: {one_line(error)}. "
            "Name the file of weights itself, and its --backbone"
        ) from error
    if changed := sorted(set(config.model_args or ()) - set(_HARMLESS)):
        raise InputError(
            f"{path} changes {', '.join(changed)} of {config.architecture}, and ordfast builds "
            "a backbone only as timm names it"
        )
    for name in _WEIGHTS_IN_A_FOLDER:
        if (path / name).is_file():
            return path / name, config
    raise InputError(f"{path} holds none of {', '.join(_WEIGHTS_IN_A_FOLDER)}")


def settings_to_start(given: Mapping[str, Any]) -> dict[str, Any]:
    """What `init` or `weights` among the settings imply, where the user has said nothing."""
    if given.get("init") and given.get("weights"):
        raise InputError("pass either --init or --weights, not both")
    if given.get("weights"):
        _, config = find_weights(str(given["weights"]))
        return {"backbone": config.architecture} if config else {}
    if not given.get("init"):
        return {}
    folder = ModelFolder(str(given["init"]))
    folder.check_single()
    shape = _shape_of(folder.spec)
    for name in sorted(shape.keys() & given.keys()):
        if given[name] != shape[name]:
            raise InputError(
                f"--init carries on with {name} = {shape[name]}, so it can't be {given[name]}"
            )
    return trained_with(folder.spec, _ABOUT_THE_IMAGES + _ABOUT_THE_LOSS) | _CARRYING_ON | shape


def settings_of_a_student(teacher: ModelSpec) -> dict[str, Any]:
    """A student reads and varies its images as its teacher did."""
    return trained_with(teacher, _ABOUT_THE_IMAGES) | _reading_of(teacher.preprocessing)


def trained_with(spec: ModelSpec, names: tuple[str, ...]) -> dict[str, Any]:
    recipe = spec.training.get("recipe")
    return {k: v for k, v in recipe.items() if k in names} if isinstance(recipe, dict) else {}


def _shape_of(spec: ModelSpec) -> dict[str, Any]:
    """The settings that a model's weights depend on."""
    shape: dict[str, Any] = {
        "backbone": spec.backbone,
        "stage": spec.encoder.stage,
        "head": spec.head,
        "one_pass": spec.encoder.one_pass,
        "encoder_layers": spec.encoder.layers,
        "image_size": spec.preprocessing.size,
        "margin": spec.preprocessing.margin,
    }
    if size := spec.decoder or spec.encoder.transformer:
        shape |= {"decoder_layers": size.layers, "width": size.width}
        shape |= {"heads": size.heads, "ffn": size.ffn}
    if spec.decoder:
        shape |= {"tree": spec.tree, "alpha": spec.alpha}
    return shape | _reading_of(spec.preprocessing)


def _reading_of(settings: Preprocessing) -> dict[str, Any]:
    return {
        "fit": settings.fit,
        "enlarge": settings.enlarge,
        "srgb": settings.srgb,
        "trim": settings.trim,
        "black_level": settings.black_level,
        "white_level": "each" if settings.white_level is None else settings.white_level,
    }
