"""The list of splits that a training leaves in its run folder."""

from __future__ import annotations

import json
from pathlib import Path

from ordfast import atomic

from .dataset import SPLITS_FILE, Dataset
from .leaks import fingerprint


def run_folder(model: Path) -> Path:
    return model.with_name(f"{model.name}.run")


def write_splits(dataset: Dataset, run: Path) -> None:
    with atomic.writing(run / SPLITS_FILE) as stream:
        for e in dataset.examples:
            row = {"image": str(e.path), "label": e.grade, "split": e.split}
            stream.write(json.dumps(row | {"sha256": fingerprint(e)}).encode() + b"\n")


def read_splits(model: Path) -> dict[str, str]:
    """Each fingerprint's split when `model` trained, if its run folder is still beside it."""
    try:
        with (run_folder(model) / SPLITS_FILE).open(encoding="utf-8") as file:
            rows = sorted(map(json.loads, file), key=lambda row: row["split"] == "train")
            return {row["sha256"]: row["split"] for row in rows}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def carry_splits(source: Path, model: Path) -> None:
    """A model that is made from another has trained on the same images, which `eval` warns of."""
    theirs, ours = (run_folder(folder.resolve()) / SPLITS_FILE for folder in (source, model))
    if theirs.exists():
        atomic.write_bytes(ours, theirs.read_bytes())
    else:
        ours.unlink(missing_ok=True)
