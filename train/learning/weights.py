"""A new model's first weights: timm's, a user's own for the backbone, or a stored model's."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from msgspec.structs import replace
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from ordfast.errors import InputError
from ordfast.labels import problem
from ordfast.model.spec import EncoderSpec
from ordfast.nn import OrdinalModel, load
from ordfast.nn.encoder import create_backbone

from ..recipe import NORMALISATION, Recipe
from ..starting import TimmConfig, find_weights, for_each_channel
from .locating import Candidate, faults, find_backbone, setting_for


def first_model(
    recipe: Recipe,
    grades: Sequence[str],
    *,
    continuing: bool,
    say: Callable[[str], None] = lambda line: None,
) -> OrdinalModel:
    """If `continuing`, a checkpoint is about to replace the weights, so none are read."""
    own = recipe.weights or recipe.init
    model = recipe.new_model(grades, recipe.pretrained and not (own or continuing))
    if recipe.init:
        _carry_on(model, recipe.init, recipe)
        return model
    spec, source = model.encoder.spec, f"as timm gives for {recipe.backbone}"
    if recipe.weights:
        file, config = find_weights(recipe.weights)
        found = None if continuing else _load_backbone(model, file, recipe.weights_key, say)
        spec, source = _as_pretrained(spec, source, found, config)
    if given := _stated(recipe):
        spec = replace(spec, **given)
        unset = [f", and {name} {source}" for name in NORMALISATION if name not in given]
        source = "as the run began" if continuing else "as set" + "".join(unset)
    if recipe.weights or given:
        mean, std = (", ".join(f"{value:.4g}" for value in part) for part in (spec.mean, spec.std))
        advice = "" if given else "; --set mean=[R,G,B] and --set std=[R,G,B] change them"
        say(f"Pixels are normalised with mean [{mean}] and deviation [{std}], {source}{advice}")
    model.encoder.adopt(spec)
    return model


def with_normalisation(recipe: Recipe, model: OrdinalModel) -> Recipe:
    """With what was taken from the file of weights, which a resumed run doesn't read."""
    return replace(recipe, **_stated(model.encoder.spec)) if recipe.weights else recipe


def with_normalisation_of_run(recipe: Recipe, begun: Mapping[str, Any]) -> Recipe:
    """A run that recorded none began with timm's values, or its folder's, and keeps them."""
    return replace(recipe, **{name: begun.get(name) for name in NORMALISATION} | _stated(recipe))


def _stated(holder: Any) -> dict[str, Any]:
    """Its `mean` and `std`, where it has them, for each of three channels."""
    return {name: for_each_channel(v) for name in NORMALISATION if (v := getattr(holder, name))}


def _as_pretrained(
    spec: EncoderSpec, source: str, found: Candidate | None, config: TimmConfig | None
) -> tuple[EncoderSpec, str]:
    """With the normalisation that the weights learned on, and where that is known from."""
    if found and _is_masked_autoencoder(found):
        spec = replace(spec, mean=IMAGENET_DEFAULT_MEAN, std=IMAGENET_DEFAULT_STD)
        source = "as masked autoencoders learn on (ImageNet's)"
    if config and (stated := _stated(config.pretrained_cfg)):
        spec, source = replace(spec, **stated), "as config.json gives"
    if found and found.grey and len({*zip(spec.mean, spec.std, strict=True)}) > 1:
        # Unless the channels are alike, a grey image isn't grey when it reaches the first layer.
        mean, std = (round(fmean(values), 6) for values in (spec.mean, spec.std))
        spec = replace(spec, mean=(mean, mean, mean), std=(std, std, std))
        source += ", averaged over the channels"
    return spec, source


def _is_masked_autoencoder(found: Candidate) -> bool:
    """MAE's layout, which RETFound shares. DINOv2 and BEiT have a `mask_token` too."""
    decodes = any(name.startswith("decoder_") for name in found.names)
    return decodes and "patch_embed.proj.weight" in found.layers


def _load_backbone(
    model: OrdinalModel, file: Path, key: str | int | None, say: Callable[[str], None]
) -> Candidate:
    name, backbone = model.backbone_name, model.encoder.backbone
    whole = create_backbone(name, model.preprocessing.size, pretrained=False)
    found, others = find_backbone(file, whole, name, None if key is None else str(key))
    state = backbone.state_dict()
    backbone.load_state_dict({layer: found.layers.get(layer, state[layer]) for layer in state})
    say(f"Backbone from {file}, {found.place}")
    for other in others:
        say(f"It also holds a moving average, which {setting_for(other)} takes")
    for line in problem("Not used, since the backbone has no such parts", found.unused):
        say(line)
    if found.grey:
        say("Its first layer takes one channel, so each colour gets a third of it")
    return found


def _carry_on(model: OrdinalModel, init: str, recipe: Recipe) -> None:
    stored = load(init)
    if stored.grades != model.grades:
        raise InputError(
            f"{init} has the grades {', '.join(stored.grades)}, and these labels "
            f"have {', '.join(model.grades)}"
        )
    for name, given in _stated(recipe).items():
        if given != (kept := getattr(stored.encoder.spec, name)):
            raise InputError(f"--init carries on with {name} = {kept}, so it can't be {given}")
    if misfits := faults(stored.state_dict(), model.state_dict()):
        raise InputError(". ".join([f"{init} doesn't fit the settings", *misfits]))
    model.load_state_dict(stored.state_dict())
    model.encoder.adopt(stored.encoder.spec)
