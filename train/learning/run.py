"""The run folder beside a model: its checkpoint, logs and list of splits."""

from __future__ import annotations

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from ordfast import atomic
from ordfast.errors import InputError, one_line

from ..data.labels import VERSION, Dataset
from ..data.labels.dataset import SPLITS_FILE
from ..data.labels.recorded import run_folder
from ..recipe import FIRST_RELEASE, Recipe

CHECKPOINT_VERSION = 2


class Run:
    """`source` is the id of the model that it carries on from, or learns from."""

    def __init__(self, out: Path, source: str | None = None) -> None:
        self.folder, self._source = run_folder(out), source
        self.checkpoint = self.folder / "checkpoint.pt"
        self.splits = self.folder / SPLITS_FILE
        self.logs = self.folder / "logs"
        self.sheets = self.folder / "generated"
        self.pixels = self.folder / "pixels.u8"
        self.features = self.folder / "features.f16"
        self.lock = self.folder / "lock"

    def clear(self) -> None:
        self.checkpoint.unlink(missing_ok=True)
        for folder in (self.logs, self.sheets):
            shutil.rmtree(folder, ignore_errors=True)

    def drop_caches(self) -> None:
        self.pixels.unlink(missing_ok=True)
        self.features.unlink(missing_ok=True)

    def save_sheet(self, sheet: Image.Image, step: int) -> None:
        self.sheets.mkdir(exist_ok=True)
        sheet.save(self.sheets / f"step-{step:06}.png")

    def save(self, state: dict[str, Any], recipe: Recipe, dataset: Dataset) -> None:
        """Replace the checkpoint in one step, so that a kill leaves the old one or the new."""
        with atomic.writing(self.checkpoint, self.checkpoint.with_suffix(".partial")) as stream:
            header = {"format_version": CHECKPOINT_VERSION, "data": dataset.fingerprint()}
            header |= {"labels_version": dataset.version, "source": self._source}
            torch.save({**header, "recipe": recipe.record(), **state}, stream)

    def load(self, recipe: Recipe) -> dict[str, Any]:
        """The checkpoint, which must be of this recipe."""
        try:
            state = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
            version = state["format_version"]
        except Exception as error:  # Unpickling damaged bytes can raise anything.
            raise InputError(f"{self.checkpoint} is damaged: {one_line(error)}") from error
        if version > CHECKPOINT_VERSION:
            raise InputError(f"{self.checkpoint} was written by a newer ordfast")
        started = Recipe().record() | FIRST_RELEASE | state["recipe"]
        if difference := recipe.first_difference(started):
            raise InputError(f"can't resume: the run has {difference}")
        if state.get("source") != self._source:
            raise InputError("can't resume: the run began from another model")
        return state


def check_same_data(state: dict[str, Any], dataset: Dataset) -> None:
    if state["data"] != dataset.fingerprint():
        raise InputError("can't resume: the images or labels have changed since the run began")


def labels_version(out: Path) -> int:
    """Of the rules for labels and splits that a training to `out`, or inside it, began under."""
    out = out.resolve()
    for run in (Run(out), *(Run(inner.with_suffix("")) for inner in sorted(out.glob("*.run")))):
        with suppress(Exception):  # If it is there but damaged, `load` says so.
            state = torch.load(run.checkpoint, map_location="cpu", weights_only=True, mmap=True)
            return int(state.get("labels_version", 1))
    return VERSION
