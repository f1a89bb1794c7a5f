"""The settings that follow from what a training starts with: a model, or a user's weights."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from ordfast.calibration.guarantees import DEFAULT_CONFIDENCE, subjects_needed
from ordfast.errors import InputError, one_line
from ordfast.labels import Dataset
from ordfast.model.folder import SPEC, ModelFolder
from ordfast.model.spec import ModelSpec, Preprocessing

_ENOUGH_TO_CALIBRATE = 200
_LOCAL_DIR = "local-dir:"
_WEIGHTS_IN_A_FOLDER = ("model.safetensors", "pytorch_model.bin", "pytorch_model.pth", "model.pth")
# Of timm's `model_args`. These change nothing that we run, or show in the weights' shapes.
_HARMLESS = "num_classes global_pool in_chans img_size dynamic_img_size drop_path_rate".split()
# What a model learned to ignore is a fact about its images, so its successors keep it.
ABOUT_THE_IMAGES = ("flip", "shift", "rotate", "zoom", "jitter", "frame")
_ABOUT_THE_LOSS = ("loss", "balance", "correct_prior", "dropout")
# Short and slow, so that the model keeps what it knows.
_CARRYING_ON = {
    "images": 3000,
    "head_learning_rate": 3e-5,
    "head_epochs": 0,
    "head_start": "random",
}


class _Normalisation(msgspec.Struct):
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        if any(values and len(values) not in (1, 3) for values in (self.mean, self.std)):
            raise ValueError("mean and std must be for one channel or three")


class TimmConfig(msgspec.Struct):
    """What we need of the `config.json` that timm saves beside a model's weights."""

    architecture: str
    pretrained_cfg: _Normalisation = msgspec.field(default_factory=_Normalisation)
    model_args: dict[str, Any] | None = None


def for_each_channel(values: Any) -> Any:
    """One mean or deviation stands for red, green and blue."""
    values = (values,) if isinstance(values, int | float) else values
    return values * 3 if isinstance(values, list | tuple) and len(values) == 1 else values


def find_weights(weights: str) -> tuple[Path, TimmConfig | None]:
    """The file that `--weights` means, and its configuration if it named a folder."""
    path = Path(weights.removeprefix(_LOCAL_DIR)).expanduser()
    if path.is_file():
        return path, None
    if not path.is_dir():
        raise InputError(f"there are no weights at {path}", "unreachable")
    if (path / SPEC).is_file():
        raise InputError(f"{path} is an ordfast model: carry on from it with --init")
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
    kept = trained_with(folder.spec, ABOUT_THE_IMAGES + _ABOUT_THE_LOSS)
    return kept | _CARRYING_ON | shape


def check_enough_to_calibrate(source: ModelFolder, dataset: Dataset) -> None:
    """Carrying on ends with a new calibration, which must not rest on far less than the old."""
    if (before := source.spec.calibration) is None:
        return
    examples = dataset.split("val")
    counts = {"images": (len(examples), min(before.images, _ENOUGH_TO_CALIBRATE))}
    if (point := before.operating_point) and point.sensitivity:
        screened = dataset.grades[dataset.grades.index(point.at_least) :]
        found = len({example.group for example in examples if example.grade in screened})
        needed = subjects_needed(1 - point.sensitivity, before.confidence or DEFAULT_CONFIDENCE)
        had = point.subjects or needed or 1
        counts[f"subjects of at least {point.at_least}"] = found, min(had, needed or had)
    for what, (found, wanted) in counts.items():
        if found < wanted:
            raise InputError(
                f"{source.name} was calibrated on {before.images:,} images. The new model would "
                f"have {found:,} {what} to calibrate on, and needs {wanted:,}. Give more with "
                "--calibrate-on DATA, such as the labelled images that it was made from, or "
                "accept less with --set weaker_calibration=true"
            )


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
    return shape | reading_of(spec.preprocessing)


def reading_of(settings: Preprocessing) -> dict[str, Any]:
    return {
        "fit": settings.fit,
        "enlarge": settings.enlarge,
        "srgb": settings.srgb,
        "trim": settings.trim,
        "reduced_decode": settings.reduced_decode,
        "dicom_geometry": settings.dicom_geometry,
        "black_level": settings.black_level,
        "white_level": "each" if settings.white_level is None else settings.white_level,
    }
