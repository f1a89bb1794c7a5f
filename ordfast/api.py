"""The two calls that most programs need."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, Unpack

from .engine.orders import Channels
from .grader import Grader, LoadOptions
from .model.folder import DEFAULT_MODEL, FILES, SPEC, ModelName, locate, remote_model
from .mutex import Mutex
from .rows.making import OnError
from .rows.results import Results
from .rows.row import Row

_MOST_MODELS = 8

_lock = Mutex()
_graders: dict[tuple[Any, ...], tuple[list[Any], Grader]] = {}


load = Grader


def predict(
    images: Any,
    model: ModelName = DEFAULT_MODEL,
    *,
    greedy: bool = False,
    on_error: OnError = "auto",
    channels: Channels = "rgb",
    preprocessed: bool = False,
    **loading: Unpack[LoadOptions],
) -> Results[Row]:
    """Grade images, as `Grader.predict` does. `loading` takes the options of `load`.

    The model is loaded on the first call, and again when its folder changes.
    """
    return _shared_grader(model, loading).predict(
        images, greedy=greedy, on_error=on_error, channels=channels, preprocessed=preprocessed
    )


def _shared_grader(model: ModelName, loading: Mapping[str, Any]) -> Grader:
    place, state = _place_and_state(model)
    key = (place, *sorted(loading.items()))
    known = _graders.get(key)  # Without the lock, so that loading one model doesn't stall another.
    if known and known[0] == state:
        return known[1]
    with _lock:
        known = _graders.get(key)
        if not known or known[0] != state:
            known = _graders[key] = state, load(model, **loading)
            if len(_graders) > _MOST_MODELS:  # Not closed: another thread may be using it.
                del _graders[next(iter(_graders))]
        return known[1]


def _place_and_state(model: ModelName) -> tuple[ModelName, list[Any]]:
    if remote := remote_model(model):
        return model, [remote.listing()]
    path = locate(model)
    return path, [_file_state(path / name) for name in (SPEC, *FILES)]


def _file_state(path: os.PathLike[str]) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _after_fork() -> None:
    global _lock
    _lock = Mutex()  # The thread that held it didn't come along.


os.register_at_fork(after_in_child=_after_fork)
