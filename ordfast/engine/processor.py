"""What this CPU can run."""

from __future__ import annotations

import os
from pathlib import Path

from .. import _native
from ..errors import BackendError


def instruction_set() -> str:
    """The fastest that this CPU has, unless `ORDFAST_ISA` names another."""
    available = _native.instruction_sets()
    wanted = os.environ.get("ORDFAST_ISA") or available[0]
    if wanted not in available:
        raise BackendError(f"ORDFAST_ISA is {wanted}, but this CPU runs {', '.join(available)}")
    return wanted


def has_amx() -> bool:
    """Intel's matrix units, for bf16. Linux lists them only if programs may use them."""
    if instruction_set() != "avx512_bf16":
        return False
    try:
        return "amx_bf16" in Path("/proc/cpuinfo").read_text()
    except OSError:
        return False


def fastest_float() -> str:
    return "bf16" if instruction_set().endswith("bf16") else "fp32"


def float_type(precision: str) -> str:
    """The type of what stays in floating point at `precision`."""
    return fastest_float() if precision == "int8" else precision
