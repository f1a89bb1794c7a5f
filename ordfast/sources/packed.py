"""The members of a zip or tar, read in place. Nothing is ever extracted."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import IO, Any

from ..errors import InputError, one_line
from ..images import formats
from ..images.files import is_disk_failure, unreachable
from ..images.limits import check_bytes
from . import names
from .item import Item

Opener = Callable[[], AbstractContextManager[IO[bytes]]]
# A member's name and size, a reader of all of it, and a reader of its first bytes.
_Member = tuple[str, int, Callable[[], bytes], Callable[[], bytes]]

_COMPRESSIONS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ\x00": lzma}
_TAR_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tbz", ".tar.xz", ".txz")


def kind_by_name(name: str) -> str | None:
    name = name.lower()
    return "zip" if name.endswith(".zip") else "tar" if name.endswith(_TAR_ENDINGS) else None


def kind_by_content(head: bytes) -> str | None:
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "zip"
    return "tar" if head[257:262] == b"ustar" or head.startswith(tuple(_COMPRESSIONS)) else None


def members(kind: str, opener: Opener, archive_id: str, skipped: Counter[str]) -> Iterator[Item]:
    """Items in stored order. If the archive breaks off, the last one says so."""
    read_any = False
    try:
        with opener() as stream:
            for name, size, read, head in (_zip if kind == "zip" else _tar)(stream):
                read_any = True
                parts = [part for part in name.split("/") if part not in ("", ".")]
                member_id = names.printable("/".join(parts))
                item = Item(
                    f"{archive_id}/{member_id}", fetch=partial(_guarded, read, size), size=size
                )
                try:
                    reason = names.skip_reason(name, partial(_guarded, head, 0))
                except InputError as error:  # It might be an image, so it gets an error row.
                    reason, item = None, Item(item.id, error)
                if reason:
                    skipped[reason] += 1
                else:
                    yield item
    except Exception as error:
        what = f"the rest of the {kind} can't be read" if read_any else f"not a readable {kind}"
        yield Item(archive_id, _as_input_error(error, what), direct=not read_any, is_container=True)


def _guarded(read: Callable[[], bytes], size: int) -> bytes:
    check_bytes(size)
    try:
        return read()
    except Exception as error:
        raise _as_input_error(error, "damaged in the archive") from error


def _as_input_error(error: Exception, what: str) -> InputError:
    if isinstance(error, InputError):
        return error
    if isinstance(error, MemoryError):
        return InputError("it inflates past the memory that there is", "too_large")
    if is_disk_failure(error):
        return unreachable(error)
    return InputError(f"{what}: {one_line(error)}", "corrupt")


def _zip(stream: IO[bytes]) -> Iterator[_Member]:
    with zipfile.ZipFile(stream) as archive:

        def read(member: zipfile.ZipInfo, count: int) -> bytes:
            if member.flag_bits & 1:
                raise InputError("it is protected by a password")
            try:
                with archive.open(member) as file:
                    return file.read(count)  # A count bounds a member that lies about its size.
            except NotImplementedError as error:
                method = (
                    "Deflate64" if member.compress_type == 9 else f"method {member.compress_type}"
                )
                raise InputError(
                    f"it is compressed with {method}: zip it again with Deflate"
                ) from error

        for member in archive.infolist():
            name = member.filename
            if not member.flag_bits & 0x800 and name == member.orig_filename:
                # macOS and Linux write UTF-8 without the flag, and zipfile then assumes cp437.
                name = name.encode("cp437").decode("utf-8", "surrogateescape")
            name = name.replace("\\", "/")
            if not name.endswith("/"):
                whole = partial(read, member, member.file_size + 1)
                yield name, member.file_size, whole, partial(read, member, formats.HEAD_BYTES)


class _Header(tarfile.TarInfo):
    """`tarfile` takes a missing or damaged header for the archive's end. This one objects."""

    @classmethod
    def fromtarfile(cls, archive: Any) -> Any:
        try:
            header = super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            archive.at_end_mark = True
            raise
        except tarfile.HeaderError as error:
            if getattr(archive, "at_end_mark", False) and "checksum" not in str(error):
                raise
            raise tarfile.ReadError("it is cut off or damaged") from error
        archive.at_end_mark = False
        return header


def _tar(stream: IO[bytes]) -> Iterator[_Member]:
    assert isinstance(stream, io.BufferedReader)
    head, mode = stream.peek(6), "r:" if stream.seekable() else "r|"
    for mark, codec in _COMPRESSIONS.items():
        if head.startswith(mark):  # Unlike tarfile's own, these read every part and check its CRC.
            stream, mode = codec.open(stream), "r|"
    # Zeros are passed over, so that tars which were joined with `cat` are read whole.
    with tarfile.open(  # type: ignore[call-overload]
        fileobj=stream, mode=mode, tarinfo=_Header, ignore_zeros=True, encoding="utf-8"
    ) as archive:
        while (member := archive.next()) is not None:
            archive.members.clear()  # Or it keeps them all.
            if member.isfile():
                file = archive.extractfile(member)
                first = cache(partial(file.read, formats.HEAD_BYTES))
                yield member.name, member.size, lambda: first() + file.read(), first  # noqa: B023
            elif member.islnk() or member.issym():
                yield member.name, 0, partial(_refuse_link, member.linkname), bytes


def _refuse_link(target: str) -> bytes:
    raise InputError(f"a link to {names.printable(target)}, which a streamed tar can't go back to")
