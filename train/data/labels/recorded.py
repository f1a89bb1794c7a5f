"""The list of splits that a training leaves in its run folder."""

from __future__ import annotations

import json
from pathlib import Path

from .dataset import SPLITS_FILE, VERSION, Dataset
from .leaks import fingerprint


def run_folder(model: Path) -> Path:
    return model.with_name(f"{model.name}.run")


def write_splits(dataset: Dataset, run: Path) -> None:
    """Version 1 has no subjects, and that is how `version_begun` knows it."""
    with (run / SPLITS_FILE).open("w", encoding="utf-8") as file:
        for e in dataset.examples:
            row = {"image": str(e.path), "label": e.grade, "split": e.split}
            row["sha256"] = fingerprint(e)
            if dataset.version > 1:
                row["subject"] = e.subject
            print(json.dumps(row), file=file)


def read_splits(model: Path) -> dict[str, str]:
    """Each fingerprint's split when `model` trained, if its run folder is still beside it."""
    try:
        with (run_folder(model) / SPLITS_FILE).open(encoding="utf-8") as file:
            rows = sorted(map(json.loads, file), key=lambda row: row["split"] == "train")
            return {row["sha256"]: row["split"] for row in rows}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def version_begun(out: Path) -> int:
    """The version of the rules under which the training to `out`, or those inside it, began."""
    out = out.resolve()
    for run in (run_folder(out), *sorted(out.glob("*.run"))):
        if (run / "checkpoint.pt").exists():
            try:
                with (run / SPLITS_FILE).open(encoding="utf-8") as file:
                    return VERSION if "subject" in json.loads(file.readline()) else 1
            except (OSError, ValueError, TypeError):
                return 1
    return VERSION
