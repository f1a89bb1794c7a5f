"""The list of splits that a training leaves in its run folder."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from .. import atomic
from ..errors import ModelError
from ..model.folder import SPEC, WEIGHTS, ModelFolder, remote_model
from .dataset import SPLITS_FILE, Dataset, Example
from .leaks import fingerprint

_INHERITED = "inherited.jsonl"


def run_folder(model: Path) -> Path:
    return model.with_name(f"{model.name}.run")


def write_splits(dataset: Dataset, run: Path) -> None:
    with atomic.writing(run / SPLITS_FILE) as stream:
        for e in dataset.examples:
            row = {"image": str(e.path), "label": e.grade, "split": e.split}
            stream.write(json.dumps(row | {"sha256": fingerprint(e)}).encode() + b"\n")


def read_splits(model: Path, *, own: bool = True) -> dict[str, str]:
    """Each fingerprint's split when `model` trained, if its run folder is still beside it.

    Without `own`, only when the models that it came from did.
    """
    rows = []
    for name in (_INHERITED, SPLITS_FILE) if own else (_INHERITED,):
        with suppress(OSError, ValueError, KeyError, TypeError):
            lines = (run_folder(model) / name).read_text(encoding="utf-8").split("\n")
            rows += [(row["sha256"], row["split"]) for row in map(json.loads, filter(None, lines))]
    return dict(sorted(rows, key=lambda row: (row[1] == "train", row[1] == "val")))


@contextmanager
def carrying_splits(
    source: Path, model: Path, calibrated_on: Sequence[Example] = ()
) -> Iterator[None]:
    """Around the writing of a model that is made from another, and so trained on the same images.

    No new model appears without its list, and an old one keeps its own for as long as it is there.
    """
    replacing = (model / SPEC).exists()
    if replacing and not read_splits(source.resolve()) and _are_copies(source, model):
        source = model  # Such as one in S3, which came without the list that this one has.
    if not replacing:
        _carry(source, model, calibrated_on)
    yield
    if replacing:
        _carry(source, model, calibrated_on)


def _are_copies(one: Path, other: Path) -> bool:
    with suppress(ModelError):
        return len({ModelFolder(path).spec.checksums[WEIGHTS] for path in (one, other)}) == 1
    return False


def where_splits_are(model: ModelFolder) -> str:
    if remote_model(model.name):
        return "the run folder of a local copy of the model"
    return str(run_folder(model.path.resolve()) / SPLITS_FILE)


def _carry(source: Path, model: Path, calibrated_on: Sequence[Example]) -> None:
    for name in (_INHERITED, SPLITS_FILE):
        theirs, ours = (run_folder(folder.resolve()) / name for folder in (source, model))
        if theirs.exists():
            atomic.write_bytes(ours, theirs.read_bytes())
        else:
            ours.unlink(missing_ok=True)
    known = read_splits(model)
    new = {
        key: "val" for key in map(fingerprint, calibrated_on) if known.get(key, "test") == "test"
    }
    if new:
        _write_inherited(read_splits(model, own=False) | new, model)


def inherit_splits(source: Path | None, model: Path) -> None:
    """A model that carries on from another, or learns from it, has met that one's images too."""
    _write_inherited(read_splits(source.resolve()) if source else {}, model)


def _write_inherited(known: Mapping[str, str], model: Path) -> None:
    file = run_folder(model) / _INHERITED
    if not known:
        file.unlink(missing_ok=True)
        return
    rows = (json.dumps({"sha256": digest, "split": split}) for digest, split in known.items())
    atomic.write_bytes(file, "".join(f"{row}\n" for row in rows).encode())
