"""Ord2Seq and the baseline heads in PyTorch: what trains, and the engine's specification."""

from ..errors import require

require("torch", "train", "ordfast.nn")

from .decoder import MaskedDecisionDecoder  # noqa: E402
from .head import Ord2SeqHead  # noqa: E402
from .model import OrdinalModel, load  # noqa: E402

__all__ = ["MaskedDecisionDecoder", "Ord2SeqHead", "OrdinalModel", "load"]
