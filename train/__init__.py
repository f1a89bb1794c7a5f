"""Training, evaluation and export. Reading labels and scoring rows need no torch."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from ordfast.errors import require

if TYPE_CHECKING:
    from .exporting import export
    from .fitting import fit

__all__ = ["export", "fit"]

_MODULES = {"export": ".exporting", "fit": ".fitting"}
_NEEDED = (
    "torch",
    "timm",
    "onnx",
    "onnxscript",
    "accelerate",
    "pytorch_msssim",
    "scipy",
    "tensorboard",
)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    for module in _NEEDED:
        require(module, "train", "training")
    return getattr(importlib.import_module(_MODULES[name], __name__), name)
