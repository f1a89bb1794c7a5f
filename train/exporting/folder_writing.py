"""Writing a model folder. Whatever fails, the old files and the finished model both survive."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from ordfast import atomic
from ordfast.errors import InputError
from ordfast.model import folder
from ordfast.model.spec import FORMAT_VERSION, ModelSpec


class Contents(NamedTuple):
    """A model folder, in memory."""

    spec: ModelSpec
    files: dict[str, bytes]

    @classmethod
    def of(cls, source: folder.ModelFolder) -> Contents:
        return cls(source.spec, {name: source.read(name) for name in source.files})


def check_destination(out: Path, overwrite: bool) -> None:
    """Only an empty folder, or with `overwrite` another model, may be written to."""
    if (out / folder.SPEC).exists():
        if not overwrite:
            raise InputError(f"{out} already holds a model: pass --overwrite to replace it")
    elif out.exists() and not is_vacant(out):
        raise InputError(f"{out} exists and isn't a model folder: choose another --out")
    atomic.check_folder(out, folder.OWN_FILES)


def is_vacant(out: Path) -> bool:
    """Whether a folder holds only what a new disk does, or what a killed export has left."""
    if not out.is_dir():
        return False
    entries = [entry for entry in out.iterdir() if entry.name != "lost+found"]
    if any(map(atomic.is_scratch, entries)):
        return all(atomic.is_scratch(entry) or entry.name in folder.OWN_FILES for entry in entries)
    return not entries


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """A new folder, whose model replaces that of `out` if the block ends well.

    Other files in `out`, such as a card or notes, stay where they are.
    """
    with atomic.replacing_files(out, folder.OWN_FILES) as new:
        yield new
        folder.ModelFolder(new)  # What can't be read back must not replace anything.


def write_files(to: Path, spec: ModelSpec, files: Mapping[str, bytes]) -> None:
    """`files`, and a `model.json` with their checksums."""
    if unlisted := files.keys() - set(folder.OWN_FILES):
        raise ValueError(f"{min(unlisted)} is missing from OWN_FILES")
    for name, data in {**files, folder.SPEC: spec_text(spec, files)}.items():
        with atomic.drafting(to / name) as stream:
            stream.write(data)


def spec_text(spec: ModelSpec, files: Mapping[str, bytes]) -> bytes:
    """A line for each key keeps it readable."""
    checksums = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    fields = msgspec.structs.asdict(spec)
    fields |= {"format_version": FORMAT_VERSION, "checksums": checksums}
    lines = (
        msgspec.json.format(msgspec.json.encode({k: v}), indent=0)[1:-1] for k, v in fields.items()
    )
    return b"{\n  %s\n}\n" % b",\n  ".join(lines)
