"""What this CPU can run."""

from __future__ import annotations

import os

from .. import _native
from ..errors import BackendError


def instruction_set() -> str:
    """The fastest that this CPU has, unless `ORDFAST_ISA` names another."""
    available = _native.instruction_sets()
    wanted = os.environ.get("ORDFAST_ISA") or available[0]
    if wanted not in available:
        raise BackendError(f"ORDFAST_ISA is {wanted}, but this CPU runs {', '.join(available)}")
    return wanted


def fastest_float() -> str:
    return "bf16" if instruction_set().endswith("bf16") else "fp32"


def float_type(precision: str) -> str:
    """The type of what stays in floating point at `precision`."""
    return fastest_float() if precision == "int8" else precision
