"""Put images on an ordered scale, fast. Importing this never imports torch."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from .api import load, predict
from .errors import BackendError, InputError, ModelError, OrdfastError
from .grader import Grader
from .multi import MultiGrader
from .rows.results import Results
from .rows.row import Row

if TYPE_CHECKING:
    from .calibration.calibrating import calibrate
    from .evaluation.evaluating import evaluate
    from .exporting.exporting import export_onnx
    from .quantization.quantizing import quantize

__version__ = "0.3.0"
__all__ = [
    "BackendError",
    "Grader",
    "InputError",
    "ModelError",
    "MultiGrader",
    "OrdfastError",
    "Results",
    "Row",
    "calibrate",
    "evaluate",
    "export_onnx",
    "load",
    "predict",
    "quantize",
]
# Imported when they are first used, so that grading starts sooner.
_MODULE_OF = {
    "calibrate": "calibration.calibrating",
    "evaluate": "evaluation.evaluating",
    "export_onnx": "exporting.exporting",
    "quantize": "quantization.quantizing",
}


def __dir__() -> list[str]:
    return [*__all__, "nn", "train"]


def __getattr__(name: str) -> Any:
    if name in _MODULE_OF:
        return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    if name in ("nn", "train"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
