"""The run folder beside a model: its checkpoint, logs and list of splits."""

from __future__ import annotations

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from ordfast import atomic
from ordfast.errors import InputError, ModelError, one_line
from ordfast.labels import Dataset
from ordfast.labels.dataset import SPLITS_FILE
from ordfast.labels.recorded import run_folder
from ordfast.model.folder import WEIGHTS, ModelFolder

from ..recipe import FIRST_RELEASE, Recipe

CHECKPOINT_VERSION = 3
_CHECKPOINT = "checkpoint.pt"


class Run:
    """`source` is the id of the model that it carries on from, or learns from.

    `names` are those of the folders in `out` that it writes, where "" is `out` itself.
    """

    def __init__(self, out: Path, source: str | None = None, names: Iterable[str] = ("",)) -> None:
        self.folder, self._source = run_folder(out), source
        self._labels_version = 2  # 1 marks a run that the first release began.
        self.dropped: list[str] = []  # The augmentations that were found to change the grade.
        self._out, self._stored = out, {name: _model_in(out / name) for name in names}
        # The models that it may overwrite.
        self._replaces = {name: model and model.model_id for name, model in self._stored.items()}
        # A calibration in place gives such a model another id, and keeps these.
        self._old_weights = {
            name: model.spec.checksums[WEIGHTS] for name, model in self._stored.items() if model
        }
        self.checkpoint = self.folder / _CHECKPOINT
        self.splits = self.folder / SPLITS_FILE
        self.logs = self.folder / "logs"
        self.sheets = self.folder / "generated"
        self.pixels = self.folder / "pixels.u8"
        self.features = self.folder / "features.f16"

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
            header |= {"labels_version": self._labels_version, "source": self._source}
            header |= {"dropped": self.dropped, "replaces": self._replaces}
            header |= {"old_weights": self._old_weights}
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
        self._labels_version = state.get("labels_version", 1)
        self.dropped = state.get("dropped", [])
        return state

    def has_written(self, name: str, state: dict[str, Any]) -> bool:
        """Whether that model has been written. What is there now may be that one, calibrated."""
        if (stored := self._stored[name]) is None:
            return False
        if "replaces" not in state:  # Versions 1 and 2.
            return self._has_best_weights(name, stored, state)
        if state["replaces"].get(name) == stored.model_id:
            return False
        if state["step"] >= state["steps"] and self._has_best_weights(name, stored, state):
            return True
        if state.get("old_weights", {}).get(name) == self._old_weights[name]:
            return False
        raise InputError(
            f"can't resume: another model has been written to {self._out / name} since the "
            "run began. Move it away, or start again with --overwrite"
        )

    def _has_best_weights(self, name: str, stored: ModelFolder, state: dict[str, Any]) -> bool:
        head = f"heads.{list(self._stored).index(name)}." if name else "head."
        best = {
            key.removeprefix(head): value
            for key, value in state["best"].get("weights", {}).items()
            if key.startswith(head) or not key.startswith("heads.")
        }
        weights = stored.members[0].tensors(WEIGHTS)
        return bool(best) and all(
            key in weights and np.array_equal(weights[key], value) for key, value in best.items()
        )


def header_of(out: Path) -> dict[str, Any]:
    """The checkpoint of the run that writes `out`, with its tensors left unread. Or nothing."""
    file = run_folder(out.resolve()) / _CHECKPOINT
    with suppress(Exception):  # If it is there but damaged, `Run.load` says so.
        return dict(torch.load(file, map_location="cpu", weights_only=True, mmap=True))
    return {}


def _model_in(out: Path) -> ModelFolder | None:
    try:
        return ModelFolder(out)
    except ModelError:
        return None


def check_same_data(state: dict[str, Any], dataset: Dataset) -> None:
    if state["data"] != dataset.fingerprint():
        raise InputError("can't resume: the images or labels have changed since the run began")
