"""Models that grade the same images side by side, each under its folder's name."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

import msgspec

from ..errors import InputError, OptionError
from ..text import FORMULA_STARTS
from .folder import WEIGHTS, ModelFolder, ModelName


def by_name(models: Sequence[ModelName]) -> dict[str, ModelFolder]:
    folders = [ModelFolder(model) for model in models]
    named = {folder.short_name: folder for folder in folders}
    if len(named) < len(folders):
        raise OptionError("each model's columns are named for its folder, so give them other names")
    for name in named:
        check_name(name)
    return named


def check_name(name: str) -> None:
    """It names a folder, and starts some columns' names."""
    is_plain = name.isprintable() and name == name.strip() and not set(name) & set("/\\")
    if not (name and is_plain) or name.startswith((".", *FORMULA_STARTS)):
        raise InputError(f"{name[:40]!r} can't name a model's folder and its columns: rename it")


def encoder_id(folder: ModelFolder, precision: str) -> str:
    """The same for two models whose encoders give the same memory, whatever their heads."""
    spec = folder.spec
    int8 = [spec.checksums[name] for name in folder.files if "int8" in name]
    shape = (
        spec.backbone,
        spec.encoder,
        spec.preprocessing,
        spec.decoder,
        int8 * (precision == "int8"),
    )
    digest = hashlib.sha256(msgspec.json.encode(shape))
    for name, values in sorted(folder.tensors(WEIGHTS).items()):
        if name.startswith("encoder."):
            digest.update(name.encode() + values.tobytes())
    return digest.hexdigest()
