"""What needs PyTorch: training, distilling, and writing a network out."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from ordfast.errors import require

if TYPE_CHECKING:
    from .distilling import distil
    from .exporting import export
    from .fitting import fit

__all__ = ["distil", "export", "fit"]

_MODULES = {"distil": ".distilling", "export": ".exporting", "fit": ".fitting"}
_TO_EXPORT = ("torch", "timm", "onnx", "onnxscript")
_TO_TRAIN = (*_TO_EXPORT, "accelerate", "pytorch_msssim", "tensorboard")


def require_training(modules: tuple[str, ...] = _TO_TRAIN) -> None:
    for module in modules:
        require(module, "train", "training")


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_training(_TO_EXPORT if name == "export" else _TO_TRAIN)
    return getattr(importlib.import_module(_MODULES[name], __name__), name)
