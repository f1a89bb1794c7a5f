"""The list of splits that a training leaves in its run folder."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ordfast import atomic

from .dataset import SPLITS_FILE, Dataset, problem
from .leaks import fingerprint
from .splits import hold_out, unit_of

_INHERITED = "inherited.jsonl"


def run_folder(model: Path) -> Path:
    return model.with_name(f"{model.name}.run")


def write_splits(dataset: Dataset, run: Path) -> None:
    with atomic.writing(run / SPLITS_FILE) as stream:
        for e in dataset.examples:
            row = {"image": str(e.path), "label": e.grade, "split": e.split}
            stream.write(json.dumps(row | {"sha256": fingerprint(e)}).encode() + b"\n")


def read_splits(model: Path) -> dict[str, str]:
    """Each fingerprint's split when `model` trained, if its run folder is still beside it."""
    rows = []
    for name in (_INHERITED, SPLITS_FILE):
        with suppress(OSError, ValueError, KeyError, TypeError):
            lines = (run_folder(model) / name).read_text(encoding="utf-8").split("\n")
            rows += [(row["sha256"], row["split"]) for row in map(json.loads, filter(None, lines))]
    return dict(sorted(rows, key=lambda row: row[1] == "train"))


def carry_splits(source: Path, model: Path) -> None:
    """A model that is made from another has trained on the same images, which `eval` warns of."""
    for name in (_INHERITED, SPLITS_FILE):
        theirs, ours = (run_folder(folder.resolve()) / name for folder in (source, model))
        if theirs.exists():
            atomic.write_bytes(ours, theirs.read_bytes())
        else:
            ours.unlink(missing_ok=True)


def inherit_splits(source: Path | None, model: Path) -> None:
    """A model that carries on from another, or learns from it, has met that one's images too."""
    file, known = run_folder(model) / _INHERITED, read_splits(source.resolve()) if source else {}
    if not known:
        file.unlink(missing_ok=True)
        return
    rows = (json.dumps({"sha256": digest, "split": split}) for digest, split in known.items())
    atomic.write_bytes(file, "".join(f"{row}\n" for row in rows).encode())


def with_recorded_splits(dataset: Dataset, model: Path, share: float, seed: int) -> Dataset:
    """Subjects that `model` has met stay on their side, and `share` of the others validate.

    Validating on images that it trained on would give ranges that are too narrow.
    """
    known = read_splits(model.resolve())
    if not known:
        return dataset
    met = [(e, known.get(fingerprint(e))) for e in dataset.examples if e.split != "test"]
    if dataset.split("val"):
        seen = [e.path for e, split in met if e.split == "val" and split == "train"]
        said = problem(f"{model.name} trained on these validation images", seen)
        return replace(dataset, problems=list(dict.fromkeys(dataset.problems + said)))
    met.sort(key=lambda pair: pair[1] == "train")
    sides = {unit_of(example): split for example, split in met if split}
    new = [example for example, _ in met if unit_of(example) not in sides]
    drawn = hold_out(replace(dataset, examples=new), {"val": share}, seed)
    sides |= {unit_of(example): example.split or "train" for example in drawn.examples}
    if not {"train", "val"} <= set(sides.values()):
        seen = [example.path for example, split in met if split == "train"]
        said = problem(f"{model.name} trained on these images, which flatters validation", seen)
        return replace(dataset, problems=dataset.problems + said)
    examples = [
        e if e.split == "test" else replace(e, split=sides[unit_of(e)]) for e in dataset.examples
    ]
    return replace(dataset, examples=examples)
