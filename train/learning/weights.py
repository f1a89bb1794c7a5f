"""A new model's first weights: timm's, a user's own for the backbone, or a stored model's."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import timm.models
from torch import Tensor

from ordfast.errors import InputError, one_line
from ordfast.nn import OrdinalModel, load
from ordfast.nn.encoder import create_backbone

from ..data.labels import problem
from ..recipe import Recipe
from ..starting import find_weights

State = dict[str, Tensor]

# A classifier, or what only a backbone's own pretraining used, such as a masked autoencoder's half.
_NOT_RUN = ("head.", "fc.", "classifier.", "pre_logits.", "fc_norm.", "decoder_", "mask_token")
_COUNTER = "num_batches_tracked"


def first_model(recipe: Recipe, grades: Sequence[str], *, continuing: bool) -> OrdinalModel:
    """If `continuing`, a checkpoint is about to replace the weights, so none are read."""
    own = recipe.weights or recipe.init
    model = recipe.new_model(grades, recipe.pretrained and not (own or continuing))
    if recipe.init:
        stored = load(recipe.init)
        if stored.grades != model.grades:
            raise InputError(
                f"{recipe.init} has the grades {', '.join(stored.grades)}, and these labels "
                f"have {', '.join(model.grades)}"
            )
        _check_fit(
            stored.state_dict(), model.state_dict(), f"{recipe.init} doesn't fit the settings"
        )
        model.load_state_dict(stored.state_dict())
        model.encoder.adopt(stored.encoder.spec)
    elif recipe.weights:
        file, config = find_weights(recipe.weights)
        if config:
            stated = msgspec.structs.asdict(config.pretrained_cfg)
            stated = {name: values for name, values in stated.items() if values}
            model.encoder.adopt(msgspec.structs.replace(model.encoder.spec, **stated))
        if not continuing:
            _load_backbone(model, file)
    return model


def _load_backbone(model: OrdinalModel, file: Path) -> None:
    """It is checked against the whole backbone, since a deeper one's file has all of our layers."""
    name, backbone = model.backbone_name, model.encoder.backbone
    whole = create_backbone(name, model.preprocessing.size, pretrained=False)
    complaint = f"{file} doesn't fit the backbone {name} (--backbone names another)"
    state = _read(file)
    try:
        state = _converted(state, whole)
    except Exception as error:  # A converter assumes its own kind of network.
        raise InputError(f"{complaint}: {one_line(error)}") from error
    _check_fit(_run(state), _run(whole.state_dict()), complaint)
    backbone.load_state_dict(backbone.state_dict() | _shared(_run(state), backbone.state_dict()))


def _read(file: Path) -> State:
    try:
        state = timm.models.load_state_dict(str(file))  # It unpickles nothing but tensors.
    except Exception as error:  # Damaged bytes can raise anything.
        cause = one_line(error).partition(" No automatic")[0]
        raise InputError(
            f"{file} can't be read as weights, and ordfast runs no code in it: {cause}"
        ) from error
    tensors = {key: value for key, value in state.items() if isinstance(value, Tensor)}
    if not tensors:
        raise InputError(f"{file} holds no weights at its top, or under `state_dict` or `model`")
    if broken := [key for key, value in tensors.items() if not value.isfinite().all()]:
        raise InputError(problem(f"{file} has NaN or infinite weights", broken)[0])
    return tensors


def _converted(state: State, backbone: Any) -> State:
    """By timm's own converter, which knows the authors' names and resizes a position embedding."""
    if convert := getattr(inspect.getmodule(type(backbone)), "checkpoint_filter_fn", None):
        state = convert(state, backbone)
    # A ViT that was fine-tuned on the mean of its tokens has its last norm under another name.
    if "norm.weight" not in state and "norm.weight" in backbone.state_dict():
        moved = {key: value for key, value in state.items() if key.startswith("fc_norm.")}
        state = state | {key.removeprefix("fc_"): value for key, value in moved.items()}
    return state


def _run(state: State) -> State:
    return {
        key: value
        for key, value in state.items()
        if not key.startswith(_NOT_RUN) and not key.endswith(_COUNTER)
    }


def _shared(state: State, wanted: State) -> State:
    return {key: value for key, value in state.items() if key in wanted}


def _check_fit(state: State, wanted: State, complaint: str) -> None:
    shapes = [
        f"{key} is {tuple(value.shape)}, not {tuple(wanted[key].shape)}"
        for key, value in _shared(state, wanted).items()
        if value.shape != wanted[key].shape
    ]
    faults = [
        *problem("Layers that it lacks", [key for key in wanted if key not in state]),
        *problem("Layers that have no place", [key for key in state if key not in wanted]),
        *problem("Layers of another shape", shapes),
    ]
    if faults:
        raise InputError(". ".join([complaint, *faults]))
