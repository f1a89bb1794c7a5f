"""Where a backbone lies among a checkpoint's tensors, by its layers' names and shapes."""

from __future__ import annotations

import inspect
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ordfast.errors import InputError
from ordfast.labels import problem

from .unpickling import State, read_checkpoint

# A classifier, or what only a backbone's own pretraining used, such as a masked autoencoder's half.
_NOT_RUN = tuple(
    "head. head_dist. fc. classifier. pre_logits. fc_norm. decoder_ mask_token".split()
)
_COUNTER = "num_batches_tracked"
# What wrapping a part of a network puts in the middle of its layers' names.
_WRAPPERS = re.compile(r"\.(?:module|_orig_mod|_checkpoint_wrapped_module)(?=\.)")
# Words for a moving average. The last four are those of DINO, BYOL and MoCo.
_AVERAGES = set("ema swa avg average averaged shadow teacher target momentum k".split())
# What else an average's key may say. Any other word, as in `best_avg_loss`, leaves it open.
_NEUTRAL = set(
    "model module net network encoder backbone state dict weights params parameters moving".split()
)
_FEWEST_TENSORS = 8


class Candidate(NamedTuple):
    """The tensors under one key of a checkpoint, taken as the backbone."""

    key: str  # Empty for the top of the file.
    names: list[str]  # Of all that is under it, as the file has them.
    layers: State  # As timm names and shapes them.
    unused: list[str]  # The parts beside them, such as a projection head.
    grey: bool  # Whether its first layer took one channel.

    @property
    def place(self) -> str:
        return f"under {self.key}" if self.key else "at its top"

    @property
    def is_average(self) -> bool:
        return any(map(_names_an_average, self.key.split(".")))


def find_backbone(
    file: Path, backbone: Any, name: str, key: str | None
) -> tuple[Candidate, list[Candidate]]:
    """The copy to start from, and the others that fit. `key` is the user's choice.

    `backbone` must be whole, since a deeper network's file has all the layers of one that is cut.
    """
    tensors, top_keys = read_checkpoint(file)
    keys = problem("Its top-level keys", top_keys, shown=12)
    if not tensors:
        raise _error(f"{file} holds no weights, and ordfast runs no code in it to make any", keys)
    groups = _groups(tensors)
    if key is not None:
        key = key.strip(".")
        groups = {inner: groups[inner] for inner in _keys_named(key, list(groups))}
        if not groups:
            raise _error(f"{file} has no weights under {key}, which weights_key names", keys)
    wanted = _run(backbone.state_dict())
    candidates = [_candidate(*group, backbone, wanted) for group in groups.items()]
    if not (fitting := [one for one in candidates if not faults(one.layers, wanted)]):
        nearest = max(candidates, key=lambda one: len(one.layers.keys() & wanted.keys()))
        if not nearest.layers.keys() & wanted.keys():
            raise _error(
                f"{file} has no layer with a name of {name}'s, such as {next(iter(wanted))}: name "
                "its architecture with --backbone, or rename its layers as timm does",
                keys,
            )
        complaint = f"{file}, {nearest.place}, doesn't fit the backbone {name}"
        advice = f"{complaint} (--backbone names another)"
        raise _error(advice, [*faults(nearest.layers, wanted), *keys])
    copies = [one for one in fitting if one.key == key] or _distinct(fitting)
    [chosen, *rivals] = [one for one in copies if not one.is_average] or copies
    if rivals:
        raise InputError(
            f"{file} holds {len(copies)} different copies of the backbone: choose one with "
            + " or ".join(map(setting_for, copies))
        )
    if broken := [layer for layer, value in chosen.layers.items() if not value.isfinite().all()]:
        raise InputError(problem(f"{file}, {chosen.place}, has NaN or infinite weights", broken)[0])
    return chosen, [one for one in copies if one is not chosen]


def setting_for(candidate: Candidate) -> str:
    return f"--set weights_key={candidate.key or '.'}"


def faults(state: State, wanted: State) -> list[str]:
    shapes = [
        f"{name} is {tuple(value.shape)}, not {tuple(wanted[name].shape)}"
        for name, value in state.items()
        if name in wanted and value.shape != wanted[name].shape
    ]
    return [
        *problem("Layers that it lacks", [name for name in wanted if name not in state]),
        *problem("Layers that have no place", [name for name in state if name not in wanted]),
        *problem("Layers of another shape", shapes),
    ]


def _names_an_average(part: str) -> bool:
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", part)}
    return bool(words & _AVERAGES) and words <= _AVERAGES | _NEUTRAL and words != {"k"}


def _error(complaint: str, details: Sequence[str]) -> InputError:
    return InputError(". ".join([complaint, *details]))


def _groups(tensors: State) -> dict[str, State]:
    """The tensors under each start of a name, by the rest of their names."""
    groups: dict[str, State] = defaultdict(dict)
    for name, tensor in tensors.items():
        parts = name.split(".")
        for count in range(len(parts)):
            groups[".".join(parts[:count])][_WRAPPERS.sub("", ".".join(parts[count:]))] = tensor
    return {key: group for key, group in groups.items() if len(group) >= _FEWEST_TENSORS or not key}


def _keys_named(named: str, keys: Sequence[str]) -> list[str]:
    """Those that begin with it, or else those that have it further in."""
    first = [key for key in keys if f"{key}.".startswith(f"{named}.")]
    return first or [key for key in keys if f".{named}." in f".{key}."]


def _candidate(key: str, state: State, backbone: Any, wanted: State) -> Candidate:
    layers = _run(_converted(state, backbone))
    parts = dict.fromkeys(name.partition(".")[0] for name in layers if name not in wanted)
    own = {_family(name.partition(".")[0]) for name in wanted}
    # A part that this kind of network can have, such as a further stage, changes what it computes.
    unused = [
        part
        for part in parts
        if not (hasattr(backbone, part) or _family(part) in own or "_token" in part)
    ]
    layers = {name: value for name, value in layers.items() if name.partition(".")[0] not in unused}
    stems = {
        name: value.float().expand(-1, 3, -1, -1) / 3
        for name, value in layers.items()
        if name in wanted
        and value.dim() == wanted[name].dim() == 4
        and (value.shape[1], wanted[name].shape[1]) == (1, 3)
    }
    return Candidate(key, list(state), layers | stems, unused, grey=bool(stems))


def _family(part: str) -> str:
    return re.sub(r"\d+", "0", part)


def _converted(state: State, backbone: Any) -> State:
    """By timm's own converter, which knows the authors' names and resizes a position embedding."""
    if convert := getattr(inspect.getmodule(type(backbone)), "checkpoint_filter_fn", None):
        with suppress(Exception):  # It assumes its own kind of network. `faults` names the misfit.
            state = convert(dict(state), backbone)
    # A ViT that was fine-tuned on the mean of its tokens has its last norm under another name.
    if "norm.weight" not in state and hasattr(getattr(backbone, "norm", None), "weight"):
        moved = {name: value for name, value in state.items() if name.startswith("fc_norm.")}
        state = state | {name.removeprefix("fc_"): value for name, value in moved.items()}
    return state


def _run(state: State) -> State:
    return {
        name: value
        for name, value in state.items()
        if not name.startswith(_NOT_RUN) and not name.endswith(_COUNTER)
    }


def _distinct(candidates: Sequence[Candidate]) -> list[Candidate]:
    """One of each set that has the same values: by choice no average, and the innermost."""
    kept: list[Candidate] = []
    for one in sorted(candidates, key=lambda one: (one.is_average, len(one.names))):
        if not any(_same(one.layers, other.layers) for other in kept):
            kept.append(one)
    return kept


def _same(first: State, second: State) -> bool:
    return all(torch.equal(value.float(), second[name].float()) for name, value in first.items())
