"""What the terminal said of a finished output, as kept in the `OUT.job.json` beside it."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Any

import msgspec


class Notes(msgspec.Struct):
    about: list[str] = []  # The model, its rule, and the threshold.
    warnings: list[str] = []


class _Receipt(msgspec.Struct):
    settings: dict[str, Any]
    sha256: str
    notes: Notes | None = None


def receipt_of(output: Path) -> Path:
    return output.with_name(f"{output.name}.job.json")


def sha256_of(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def read_notes(output: Path) -> Notes:
    """If there are none to be had, these say so."""
    file = receipt_of(output)
    try:
        receipt = msgspec.json.decode(file.read_bytes(), type=_Receipt)
    except (OSError, msgspec.DecodeError, UnicodeError, RecursionError):
        return Notes([f"The model is unknown, since {file.name} is missing or can't be read."])
    notes = receipt.notes or Notes([f"Model {receipt.settings.get('model')}."])
    if receipt.sha256 != sha256_of(output):
        notes.warnings.append(
            f"{output.name} has changed since it was graded, so its rows may not be this model's"
        )
    return notes
