"""The errors that ordfast raises on purpose. Each message is one line that names the cause."""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import Literal

ErrorCode = Literal[
    "unreachable", "corrupt", "unsupported", "too_large", "missing_extra", "model_failed"
]


class OrdfastError(Exception):
    """The base of every ordfast error."""


class InputError(OrdfastError):
    """An image, a label file or an option can't be used. `code` is a row's `error_code`."""

    def __init__(self, message: str, code: ErrorCode = "unsupported") -> None:
        super().__init__(message)
        self.code: ErrorCode = code  # In __dict__, so pickling keeps it.


class OptionError(InputError):
    """Options that can't be meant, whatever the data. A command ends with status 2."""


class ModelError(OrdfastError):
    """A model folder is missing, damaged, incomplete or too new."""


class BackendError(OrdfastError):
    """A device, back end or precision can't be had, or gives wrong results."""


class MissingExtraError(InputError, ImportError):
    """An optional part of ordfast isn't installed."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "missing_extra")


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{purpose} needs the [{extra}] extra ({error.name} is missing): "
            f'run pip install ".[{extra}]" in the ordfast checkout'
        ) from error


def one_line(error: BaseException) -> str:
    """Another library's message, fit for a row or for one line of a terminal."""
    text = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    return " ".join(text.split())[:400] or type(error).__name__
