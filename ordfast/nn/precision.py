"""fp32 that is fp32 on a GPU too."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from ..mutex import Mutex

_turn = Mutex()  # The settings are the whole process's.


@contextmanager
def without_tf32() -> Iterator[None]:
    """cuDNN rounds fp32 convolutions to 10 bits by default, and a host may ask that of products."""
    backends: Any = torch.backends
    with _turn, ExitStack() as stack:
        for kind in (backends.cudnn.conv, backends.cuda.matmul):
            stack.callback(setattr, kind, "fp32_precision", kind.fp32_precision)
            kind.fp32_precision = "ieee"
        yield
