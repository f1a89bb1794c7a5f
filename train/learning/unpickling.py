"""The tensors in a user's checkpoint, read without running any of its code."""

from __future__ import annotations

import pickle
import warnings
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import safetensors.torch
import torch
from torch import Tensor

from ordfast.errors import InputError, one_line

State = dict[str, Tensor]

_MAX_DEPTH = 64
_MOST_REVISITS = 20_000  # Objects that share their parts can have any number of paths to them.
_MODULE_PARTS = ("_parameters", "_buffers", "_modules")


class Checkpoint(NamedTuple):
    tensors: State  # Each is named by the keys that lead to it, joined by dots.
    top_keys: list[str]


def read_checkpoint(file: Path) -> Checkpoint:
    try:
        contents = _load(file)
        keys = (str(key).partition(".")[0] for key, _ in _children(contents))
        return Checkpoint(_tensors_in(contents), list(dict.fromkeys(keys)))
    except Exception as error:  # Damaged bytes can raise anything.
        cause = one_line(error).partition(". ")[0]
        if "TorchScript" in cause:
            raise InputError(
                f"{file} is a TorchScript program, and ordfast runs no code in it: if you trust "
                "it, save torch.jit.load(FILE).state_dict() with torch.save"
            ) from error
        raise InputError(
            f"{file} can't be read as weights ({cause}): it must be a whole safetensors file, "
            "or one that torch.save wrote"
        ) from error


def _load(file: Path) -> Any:
    with file.open("rb") as stream, warnings.catch_warnings():
        if stream.read(9)[8:] == b"{":  # The length of a JSON header, then the header.
            return safetensors.torch.load_file(file)
        warnings.simplefilter("ignore")
        try:
            # This must come first: it refuses TorchScript and tar archives, which the second call
            # would open without our unpickler.
            stream.seek(0)
            return torch.load(stream, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            stream.seek(0)
        return torch.load(
            stream, map_location="cpu", weights_only=False, pickle_module=_PICKLE, encoding="latin1"
        )


class _StandIn:
    """In place of whatever a pickle names. It keeps what it is given, and does nothing."""

    arguments: tuple[Any, ...]
    entries: dict[Any, Any]
    elements: list[Any]
    state: Any = None
    dtype = torch.uint8  # torch.load asks this of an untyped storage.

    def __new__(cls, *arguments: Any, **keywords: Any) -> _StandIn:
        self = super().__new__(cls)
        self.arguments, self.entries, self.elements = arguments, {}, []
        return self

    def __call__(self, *arguments: Any) -> _StandIn:
        return _StandIn(*arguments)

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries[key] = value

    def append(self, element: Any) -> None:
        self.elements.append(element)


class _Unpickler(pickle.Unpickler):
    """It imports nothing. Even tensors are stand-ins, which `_as_tensor` builds afterwards."""

    def find_class(self, module: str, name: str) -> type:
        return type(name, (_StandIn,), {})


_PICKLE = SimpleNamespace(
    __name__=__name__,
    Unpickler=_Unpickler,
    load=lambda stream, **options: _Unpickler(stream, **options).load(),
)


def _as_tensor(value: Any) -> Tensor | None:
    if not isinstance(value, _StandIn):
        return value if isinstance(value, Tensor) else None
    match type(value).__name__, value.arguments:
        case "_rebuild_tensor" | "_rebuild_tensor_v2", (storage, offset, shape, strides, *_):
            return torch._utils._rebuild_tensor(storage, offset, shape, strides)
        case "_rebuild_parameter" | "_rebuild_parameter_with_state", (data, *_):
            return _as_tensor(data)
        case "_rebuild_from_type_v2", (rebuild, _, arguments, _):  # A tensor with attributes.
            return _as_tensor(rebuild(*arguments))
    return None


def _children(value: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, dict):
        return value.items()
    if isinstance(value, list | tuple):
        return enumerate(value)
    if not isinstance(value, _StandIn):
        return ()
    if type(value).__name__ == "OrderedDict" and value.arguments:  # As Python 2 wrote it.
        return value.arguments[0]
    if value.entries or not isinstance(value.state, dict):
        return value.entries.items() or enumerate(value.elements)
    if "_modules" not in value.state:
        return value.state.items()
    # A whole nn.Module, whose layers get the names that its state_dict would give them.
    unsaved = value.state.get("_non_persistent_buffers_set", ())
    unsaved = unsaved.arguments[0] if isinstance(unsaved, _StandIn) else unsaved
    parts = (child for part in _MODULE_PARTS for child in _children(value.state.get(part)))
    return [(name, part) for name, part in parts if name not in unsaved]


def _tensors_in(contents: Any) -> State:
    """An object that is under two keys gives its tensors under both."""
    tensors: State = {}
    seen: set[int] = set()
    closed: set[int] = set()  # Those above the one being visited, and those with no tensors.
    revisits = 0

    def visit(value: Any, path: tuple[str, ...]) -> None:
        nonlocal revisits
        if (tensor := _as_tensor(value)) is not None:
            tensors[".".join(path)] = tensor.detach()
        elif id(value) not in closed and len(path) < _MAX_DEPTH and (children := _children(value)):
            if id(value) in seen and revisits > _MOST_REVISITS:
                return
            is_again, before = id(value) in seen, len(tensors)
            seen.add(id(value))
            closed.add(id(value))  # A configuration's nodes point back to their parents.
            for key, child in children:
                revisits += is_again
                if isinstance(key, str | int):
                    visit(child, (*path, str(key)))
            if len(tensors) > before:
                closed.remove(id(value))

    visit(contents, ())
    return tensors
