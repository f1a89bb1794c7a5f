"""Put images on an ordered scale, fast. Importing this never imports torch."""

from __future__ import annotations

import importlib
from types import ModuleType

from .api import load, predict
from .errors import BackendError, InputError, ModelError, OrdfastError
from .grader import Grader
from .rows.results import Results
from .rows.row import Row

__version__ = "0.2.0"
__all__ = [
    "BackendError",
    "Grader",
    "InputError",
    "ModelError",
    "OrdfastError",
    "Results",
    "Row",
    "load",
    "predict",
]


def __getattr__(name: str) -> ModuleType:
    if name in ("nn", "train"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
