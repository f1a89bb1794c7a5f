"""Writing a model folder, which appears whole or not at all."""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import msgspec

from ordfast.errors import InputError
from ordfast.model import folder
from ordfast.model.spec import FORMAT_VERSION, ModelSpec


def check_destination(out: Path, overwrite: bool) -> None:
    """Only an empty folder, or with `overwrite` another model, may be replaced."""
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    if not (out / folder.SPEC).exists():
        raise InputError(f"{out} exists and isn't a model folder: choose another --out")
    if not overwrite:
        raise InputError(f"{out} already holds a model: pass --overwrite to replace it")


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """A new folder, which becomes `out` if the block ends well."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as scratch:
        new = Path(scratch, "new")
        new.mkdir()
        yield new
        folder.ModelFolder(new)  # What can't be read back must not replace anything.
        if out.exists():
            for entry in out.iterdir():  # A card or notes that were kept with the old model.
                if entry.name not in (folder.SPEC, *folder.FILES, *folder.INT8_FILES):
                    entry.rename(new / entry.name)
            out.rename(Path(scratch, "old"))
        new.rename(out)


def write_files(to: Path, spec: ModelSpec, files: Mapping[str, bytes]) -> None:
    """`files`, and a `model.json` with their checksums. A line for each key keeps it readable."""
    checksums = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    fields = msgspec.structs.asdict(spec)
    fields |= {"format_version": FORMAT_VERSION, "checksums": checksums}
    lines = (
        msgspec.json.format(msgspec.json.encode({k: v}), indent=0)[1:-1] for k, v in fields.items()
    )
    for name, data in {**files, folder.SPEC: b"{\n  %s\n}\n" % b",\n  ".join(lines)}.items():
        with open(to / name, "wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
