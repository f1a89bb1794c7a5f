"""What this CPU can run."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from .. import _native
from ..errors import BackendError

_named: ContextVar[str | None] = ContextVar("instruction set", default=None)


@contextmanager
def coarsest_int8() -> Iterator[None]:
    """What this thread loads meanwhile has the kernels whose int8 rounds most.

    Without VNNI, products are summed in 16 bits, which leaves fewer steps for weights and inputs.
    """
    token = _named.set("avx2" if "avx2" in _native.instruction_sets() else None)
    try:
        yield
    finally:
        _named.reset(token)


def instruction_set() -> str:
    """The default for this CPU, unless `ORDFAST_ISA` names another."""
    available = _native.instruction_sets()
    wanted = _named.get() or os.environ.get("ORDFAST_ISA") or available[0]
    if wanted not in available:
        raise BackendError(f"ORDFAST_ISA is {wanted}, but this CPU runs {', '.join(available)}")
    return wanted


@dataclass(frozen=True)
class Kernels:
    """What an instruction set's kernels say of themselves, in csrc/cpu/kernels.h."""

    tuned: bool
    vnni: bool
    bf16: bool
    amx: bool
    fastest: str


def kernels() -> Kernels:
    return Kernels(**_native.describe_kernels(instruction_set()))


def default_precision() -> str:
    """What `auto` runs the native encoder in, for a model that isn't quantised."""
    return kernels().fastest


def unquantised(precision: str) -> str:
    """What our kernels use at `precision` for all that isn't in int8."""
    return default_precision() if precision == "int8" else precision


def fastest_float() -> str:
    return "bf16" if kernels().bf16 else "fp32"


def float_type(precision: str) -> str:
    """The floating type that another runtime uses beside `precision`, or in its place."""
    return fastest_float() if precision in ("int8", "int16") else precision
