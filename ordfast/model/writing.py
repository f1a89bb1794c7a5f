"""Writing a model folder. Whatever fails, the old files and the finished model both survive."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

import msgspec

from .. import atomic
from ..errors import InputError
from ..locks import folder_held
from . import folder
from .spec import FORMAT_VERSION, ModelSpec

_written: ContextVar[tuple[Path, ...]] = ContextVar("folders that this thread holds", default=())


class Contents(NamedTuple):
    """A model folder, in memory."""

    spec: ModelSpec
    files: dict[str, bytes]

    @classmethod
    def of(cls, source: folder.ModelFolder) -> Contents:
        return cls(source.spec, {name: source.read(name) for name in source.files})


@contextmanager
def writer_of(out: Path, overwrite: bool) -> Iterator[None]:
    """Check `out`, and keep every other writer from it until the block ends."""
    check_destination(out, overwrite)
    is_held = out in _written.get()
    with sole_writer(out):
        if not is_held:
            check_destination(out, overwrite)  # Another may have finished meanwhile.
        yield


@contextmanager
def sole_writer(out: Path) -> Iterator[None]:
    """Keep every other writer from `out`, and so from its run folder, until the block ends."""
    with ExitStack() as stack:
        if out not in _written.get():
            stack.enter_context(folder_held(out.resolve(), f"another command is writing {out}"))
            stack.callback(_written.reset, _written.set((*_written.get(), out)))
        yield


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
    lock = atomic.lock_for(out).name
    entries = [e for e in out.iterdir() if e.name != "lost+found" and not e.name.startswith(lock)]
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
