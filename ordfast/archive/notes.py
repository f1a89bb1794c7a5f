"""What the terminal said of a finished output, as kept in the `OUT.job.json` beside it."""

from __future__ import annotations

import hashlib
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ..model.spec import Frame
from ..sources import names
from .ids import UNKNOWN

RECEIPT_START = b'{"places":"'
_DIGITS = 32  # Of a row's place: its position, and then its input's stamp.


class Notes(msgspec.Struct):
    about: list[str] = []  # The model, its rule, and the threshold.
    warnings: list[str] = []
    frame: Frame | None = None  # Of a volume, which a page must show too.
    folders: list[str] = []  # Where the job ran: from the output's folder, and in full.
    referrals: dict[str, tuple[str, float]] = {}  # The grade and threshold, by the columns' prefix.


class _Receipt(msgspec.Struct):
    settings: dict[str, Any]
    sha256: str
    notes: Notes | None = None


def receipt_of(output: Path) -> Path:
    return output.with_name(f"{output.name}.job.json")


def sha256_of(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


class Receipt:
    """As a report needs it. If there is none to be had, its `notes` say so."""

    def __init__(self, output: Path) -> None:
        self.output, self.sha256 = output, sha256_of(output)
        self._file, self._rows = receipt_of(output), 0
        try:
            stored = msgspec.json.decode(self._without_places(), type=_Receipt)
        except (OSError, msgspec.DecodeError, UnicodeError, RecursionError):
            unknown = f"The model is unknown, since {self._file.name} is missing or can't be read."
            stored, self._rows = _Receipt({}, self.sha256, Notes([unknown])), 0
        self.notes = stored.notes or Notes([f"Model {stored.settings.get('model')}."])
        self.rule = [stored.settings.get(name) for name in ("model", "--at-least", "--threshold")]
        match self.rule:
            case [_, str(at_least), float(threshold)]:
                self.notes.referrals.setdefault("", (at_least, threshold))
        self._is_in_order = stored.sha256 == self.sha256
        if not self._is_in_order:
            self.notes.warnings.append(
                f"{output.name} has changed since it was graded: its rows may not be this model's"
            )

    @property
    def folders(self) -> list[Path]:
        """Where its relative ids may start. A guess comes only where a stamp can check it."""
        recorded = [self.output.parent / names.original(name) for name in self.notes.folders]
        return recorded + [self.output.parent, Path()] * bool(self._rows or not recorded)

    def stamps(self, rows: Mapping[str, int]) -> dict[str, Container[int]]:
        """For the ids in those rows, the stamps that each may have been graded with."""
        if not self._rows:
            return dict.fromkeys(rows, (UNKNOWN,))
        with self._file.open("rb") as stream:

            def stamp(row: int) -> int:
                stream.seek(len(RECEIPT_START) + _DIGITS * row + _DIGITS // 2)
                return int(stream.read(_DIGITS // 2), 16)

            if self._is_in_order:
                return {
                    name: (stamp(row),) if row < self._rows else () for name, row in rows.items()
                }
            # A spreadsheet may have sorted or dropped rows.
            return dict.fromkeys(rows, np.fromiter(map(stamp, range(self._rows)), np.uint64))

    def _without_places(self) -> bytes:
        """They come first, and grow with the rows."""
        with self._file.open("rb") as stream:
            if (start := stream.read(len(RECEIPT_START))) != RECEIPT_START:
                return start + stream.read()
            digits = 0
            while (piece := stream.read(2**16)) and not piece.strip(b"0123456789abcdef"):
                digits += len(piece)
            rest = piece.lstrip(b"0123456789abcdef")
            self._rows = (digits + len(piece) - len(rest)) // _DIGITS
            return RECEIPT_START + rest + stream.read()
