"""Writing a file, or a folder's files, so that a failure loses neither the old nor the new.

The new bytes go to a scratch file and reach the disk first. One rename then puts them in place.
"""

from __future__ import annotations

import errno
import os
import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from .errors import InputError, one_line

_SCRATCH_PREFIX = ".ordfast-"
_EXCHANGING = "exchanging"  # In a scratch folder, while its files replace those around it.


def is_scratch(path: Path) -> bool:
    """Whether this is what an unfinished write of ours has left."""
    return path.name.startswith(_SCRATCH_PREFIX)


def lock_for(folder: Path) -> Path:
    """A file to lock it by: inside it if it is there, since its parent may be read-only."""
    if folder.is_dir():
        return folder / f"{_SCRATCH_PREFIX}lock"
    return next(lock for lock in locks_above(folder) if os.path.lexists(lock.parent))


def locks_above(folder: Path) -> list[Path]:
    """What `lock_for` gave while the folder, or some of those above it, had yet to be made."""
    name = f"{_SCRATCH_PREFIX}{zlib.crc32(os.fsencode(folder)):08x}.lock"
    return [above / name for above in folder.parents]


def whole_files(folder: Path) -> Path:
    """Where to read what `replacing_files` wrote: after a kill halfway, its copy of it."""
    marks = sorted(folder.glob(f"{_SCRATCH_PREFIX}*/{_EXCHANGING}"))
    return marks[0].with_name("new") if marks else folder


def check_file(path: Path) -> None:
    """Refuse, before the work is done, a file that couldn't be written after it."""
    target = _file_behind(path)
    _check_room(target.parent, path)
    if target.exists() and not os.access(target, os.W_OK) and _is_mounted(target):
        raise InputError(f"{path} can't be written: it is a read-only mount")


def check_output(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists: pass --overwrite to replace it")
    check_file(path)


def check_folder(path: Path, names: Sequence[str]) -> None:
    """The same for a folder whose files of these names are to be replaced."""
    _check_room(path, path)
    for name in names:
        if os.path.exists(path / name) and not os.path.islink(path / name):
            check_file(path / name)


def write_bytes(path: Path, data: bytes) -> None:
    with writing(path) as stream:
        stream.write(data)


@contextmanager
def writing(path: Path, scratch: Path | None = None) -> Iterator[IO[bytes]]:
    """A stream whose bytes become `path` if the block ends well. A link is written through.

    A caller that holds a lock may name the scratch file, so that kills can't pile them up.
    """
    target = _file_behind(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = scratch or _scratch_in(target.parent)
    with drafting(scratch) as stream:
        yield stream
    with _saying_kept(scratch):
        publish(scratch, target)


@contextmanager
def drafting(scratch: Path) -> Iterator[IO[bytes]]:
    """A stream to a file that is on the disk when the block ends well, and otherwise gone."""
    try:
        with scratch.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
    except BaseException:
        with suppress(OSError):
            scratch.unlink()  # On a full disk, this gives the space back.
        raise


def publish(draft: Path, path: Path) -> None:
    """Move `draft` to `path`, whose link and permissions stay. A failure leaves both unchanged."""
    target = _file_behind(path)
    with suppress(OSError):  # There may be no old file, and some disks have no permissions.
        shutil.copymode(target, draft)
    _move(draft, target)
    _sync_folder(target.parent)


@contextmanager
def replacing_files(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """An empty folder, whose files replace those of `folder` if the block ends well.

    They are replaced in the order of `names`, and one that the block didn't write is removed.
    `folder` and all else in it are never moved: it may be a mount point, or an overlay's.
    The caller must be its only writer, and readers must ask `whole_files` where to read.
    """
    home = folder if folder.is_dir() else folder.parent
    home.mkdir(parents=True, exist_ok=True)
    scratch = _scratch_in(home)
    new = scratch / "new"
    new.mkdir(parents=True)
    try:
        yield new
    except BaseException:
        shutil.rmtree(scratch, ignore_errors=True)
        raise
    with _saying_kept(new):
        if folder.exists():
            _exchange(folder, names, scratch)
        else:
            _sync_folder(new)
            new.rename(folder)
    _sync_folder(home)
    shutil.rmtree(scratch, ignore_errors=True)


def _exchange(folder: Path, names: Sequence[str], scratch: Path) -> None:
    """`scratch` has every new and old file before the first is replaced, and keeps them."""
    new, old, ready = scratch / "new", scratch / "old", scratch / "ready"
    for source, copies in ((folder, old), (new, ready)):
        copies.mkdir()
        for name in names:
            if os.path.lexists(source / name):
                _duplicate(source / name, copies / name)

    def take(name: str, source: Path) -> None:
        if os.path.lexists(source / name):
            _move(source / name, folder / name)
        else:
            (folder / name).unlink(missing_ok=True)

    begun, mark = [], scratch / _EXCHANGING
    mark.touch()
    for made in (new, scratch, folder):
        _sync_folder(made)
    try:
        for name in names:
            begun.append(name)
            take(name, ready)
    except BaseException as error:
        restored = True
        for name in reversed(begun):
            try:
                take(name, old)
            except OSError:
                error.add_note(f"The old {name} is kept in {old}")
                restored = False
        if restored:
            mark.unlink()
        raise
    _sync_folder(folder)
    for other in folder.glob(f"{_SCRATCH_PREFIX}*/ready"):  # What killed writers have left.
        if other != ready:
            other.with_name(_EXCHANGING).unlink(missing_ok=True)
            shutil.rmtree(other.parent, ignore_errors=True)
    mark.unlink()


def _move(source: Path, target: Path) -> None:
    try:
        source.replace(target)
    except OSError as error:
        if error.errno == errno.EBUSY:
            _overwrite(source, target)
        elif error.errno == errno.EXDEV:
            nearer = _scratch_in(target.parent)
            try:
                _copy(source, nearer)
                with suppress(OSError):
                    shutil.copymode(source, nearer)
                _move(nearer, target)
            finally:
                nearer.unlink(missing_ok=True)
        else:
            raise
        source.unlink()


def _overwrite(source: Path, target: Path) -> None:
    """A file that is a mount point can't be replaced, so it is rewritten with a copy at hand."""
    backup = _scratch_in(source.parent)
    _copy(target, backup)
    try:
        _rewrite(source, target)
    except BaseException as error:
        try:
            _rewrite(backup, target)
        except OSError:
            error.add_note(f"The old {target.name} is kept as {backup}")
        else:
            backup.unlink()
        raise
    backup.unlink()


def _rewrite(source: Path, target: Path) -> None:
    # Truncated last, so that the old bytes keep their room on a disk that fills.
    with source.open("rb") as reader, target.open("r+b") as writer:
        shutil.copyfileobj(reader, writer)
        writer.truncate()
        os.fsync(writer.fileno())


def _duplicate(source: Path, copy: Path) -> None:
    try:
        os.link(source, copy, follow_symlinks=False)
    except OSError:  # Another mount, or a disk with no hard links.
        _copy(source, copy)


def _copy(source: Path, copy: Path) -> None:
    with source.open("rb") as reader, drafting(copy) as writer:
        shutil.copyfileobj(reader, writer)


def _file_behind(path: Path) -> Path:
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise InputError(f"{path} is a folder")
    if os.path.lexists(target) and not target.is_file():  # A device, a pipe or a loop of links.
        raise InputError(f"{path} isn't a regular file")
    return target


def _check_room(folder: Path, named: Path) -> None:
    """Try it, since permissions don't tell of a read-only, full or remote disk."""
    if {"s3:", "http:", "https:"} & set(named.parts):  # What `Path` makes of an address.
        raise InputError("ordfast writes only to a local path: write there, and upload the result")
    nearest = next(above for above in (folder, *folder.parents) if os.path.lexists(above))
    trial = _scratch_in(nearest)
    try:
        with drafting(trial) as stream:
            stream.write(b"\n")
        trial.unlink()
    except OSError as error:
        raise InputError(f"{named} can't be written: {one_line(error)}") from error


def _is_mounted(file: Path) -> bool:
    """`os.path.ismount` misses a bind mount from the same disk, but no hard link crosses one."""
    trial = _scratch_in(file.parent)
    try:
        os.link(file, trial)
    except OSError as error:
        return error.errno == errno.EXDEV
    trial.unlink()
    return False


def _scratch_in(folder: Path) -> Path:
    return folder / f"{_SCRATCH_PREFIX}{os.urandom(6).hex()}"


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Not every file system can.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _saying_kept(work: Path) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        error.add_note(f"The finished work is kept as {work}")
        raise
