"""A tar's members, in one pass, with a bound on all that `tarfile` would take on trust."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
import tarfile
from collections.abc import Iterator
from functools import partial
from typing import IO, Any

from ..errors import InputError
from ..images.limits import MAX_BYTES
from . import names
from .item import Member

COMPRESSIONS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ\x00": lzma}

_MAX_HEADER_BYTES = 2**20  # All of one member's: long names, pax records and sparse maps.
_MAX_GLOBAL_CHARACTERS = 2**14  # Of the pax records that are copied into every member.
_MAX_PADDING = 2**24
_MAX_SPARSE_REGIONS = 4096
_MAX_DIGITS = 256  # In a run. Before Python 3.11.10, tarfile's time is quadratic in that.
# To pass over a compressed member is to inflate it. That isn't done for one that is past its
# codec's size here, and is also this many times the size of its whole archive.
_MOST_PASSED_OVER = {gzip: 768 * 2**20, bz2: MAX_BYTES, lzma: MAX_BYTES}
_BOMB_RATIO = 100
# The blocks in a record, which `tar -b` sets. With any number allowed, any zeros would be padding.
_USUAL_FACTOR = 20
_LARGE_FACTORS = [2**power for power in range(9, 16)]  # Few lengths fit these by chance.

_PAX_TYPES = (tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.SOLARIS_XHDTYPE)
_PAX_RECORD = re.compile(rb"(\d{1,8}) [^=]+=")
_ALL_DIGITS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)


def members(stream: IO[bytes], stored: int | None) -> Iterator[Member]:
    """Each can be read until the next is asked for. `stored` is the size of the archive."""
    assert isinstance(stream, io.BufferedReader)
    head, can_seek = stream.peek(6), stream.seekable()
    codec = next((codec for mark, codec in COMPRESSIONS.items() if head.startswith(mark)), None)
    if codec:  # Unlike tarfile's own, these read every part and check its CRC.
        stream, can_seek = codec.open(stream), False
    source: Any = _Source(stream, can_seek)
    # Zeros are passed over, so that tars which were joined with `cat` are read whole.
    archive: Any = tarfile.TarFile(
        fileobj=source, tarinfo=_Header, ignore_zeros=True, encoding="utf-8"
    )
    while (member := archive.next()) is not None:
        source.header_budget = None
        archive.members.clear()  # Or it keeps them all.
        if max(len(member.name), len(member.linkname)) > names.MAX_LENGTH:
            raise _too_large("the length of a name", names.MAX_LENGTH)
        stamp = f"{member.size} {member.mtime}"
        if member.isfile():
            yield Member(member.name, member.size, stamp, _Content(archive, member).read)
        elif member.islnk() or member.issym():
            yield Member(member.name, 0, stamp, partial(_refuse_link, member))
        ahead = archive.offset - member.offset_data
        if codec and stored and ahead > max(_MOST_PASSED_OVER[codec], _BOMB_RATIO * stored):
            raise InputError(
                f"the rest of the tar isn't read, since {names.printable(member.name)} in it "
                f"inflates to {ahead:,} bytes, past the limit of {MAX_BYTES:,}",
                "too_large",
            )
        source.start_header()
    if (gap := source.padding.first_gap) is not None:
        raise InputError(
            f"the tar is zeros from byte {gap:,}, as an unfinished copy is, so members are "
            "missing, unless `tar -b` gave it unusual records",
            "corrupt",
        )


class _Content:
    """One member's bytes. The first are kept, since a stream can't go back to them."""

    def __init__(self, archive: tarfile.TarFile, member: tarfile.TarInfo) -> None:
        self._archive, self._member = archive, member
        self._file: Any = None
        self._head = b""

    def read(self, count: int) -> bytes:
        if self._file is None:
            if len(self._member.sparse or ()) > _MAX_SPARSE_REGIONS:
                raise _too_large("the count of a sparse file's parts", _MAX_SPARSE_REGIONS)
            self._file = self._archive.extractfile(self._member)
        data = io.BytesIO()
        data.write(self._head)
        # In pieces, since tarfile copies all that it has for each part of a sparse file.
        while piece := self._file.read(min(max(count - data.tell(), 0), 2**20)):
            data.write(piece)
        content = data.getvalue()
        self._head = content[: names.HEAD_BYTES]
        return content


def _refuse_link(member: tarfile.TarInfo, count: int) -> bytes:
    target = names.printable(member.linkname)
    raise InputError(f"a link to {target}, which a streamed tar can't go back to")


def _too_large(what: str, limit: int) -> InputError:
    return InputError(f"{what} in the tar is past the limit of {limit:,}", "too_large")


class _Padding:
    """Tells the zeros that end a tar, and fill its last record, from those that replace members."""

    def __init__(self) -> None:
        self.size = 0  # Bytes from an end mark on.
        self.first_gap: int | None = None
        self._tar_start = self._start = 0
        self._has_junk = False

    def add(self, position: int, is_zeros: bool) -> None:
        """One more block that isn't a header."""
        if not self.size:
            self._start = position
        if is_zeros and self._has_junk:
            self._note_gap()
        elif not is_zeros and not self._has_junk:  # The file's end, or such as a signature.
            if self.size > tarfile.RECORDSIZE + tarfile.BLOCKSIZE:  # Any tar may end in fewer.
                self._check(position)
            self._has_junk = True
        self.size += tarfile.BLOCKSIZE
        if self.size > _MAX_PADDING:
            raise _too_large("the size of the padding", _MAX_PADDING)

    def end(self, position: int) -> None:
        """At a header. After padding, it starts another tar."""
        if self._has_junk:
            self._note_gap()
        if self.size:
            self._check(position)
            self.size, self._has_junk, self._tar_start = 0, False, position

    def _check(self, end: int) -> None:
        past_mark = self.size // tarfile.BLOCKSIZE - 2
        lengths = [(end - start) // tarfile.BLOCKSIZE for start in (self._tar_start, 0)]
        factors = [*range(1, _USUAL_FACTOR + 1)]
        if lengths[0] % _USUAL_FACTOR:  # Or it may be a usual tar that has lost members.
            factors += _LARGE_FACTORS
        if not any(past_mark < n and size % n == 0 for n in factors for size in lengths):
            self._note_gap()

    def _note_gap(self) -> None:
        if self.first_gap is None:
            self.first_gap = self._start


class _Source:
    """The tar as `tarfile` reads it: forwards only, and its headers within a budget."""

    def __init__(self, stream: IO[bytes], can_seek: bool) -> None:
        self._stream, self._can_seek = stream, can_seek
        self._position, self._peeked = 0, b""
        self.padding = _Padding()
        self.start_header()

    def start_header(self) -> None:
        self.header_budget: int | None = _MAX_HEADER_BYTES

    def peek(self, count: int) -> bytes:
        """What the next `read` gives, which must be of the same count."""
        self._peeked = self.read(count)
        return self._peeked

    def read(self, count: int) -> bytes:
        if self._peeked:
            data, self._peeked = self._peeked, b""
            return data
        if count < 0:
            raise tarfile.ReadError("a size in it is negative")
        if self.header_budget is not None:
            self.header_budget -= count
            if self.header_budget < 0:
                raise _too_large("the size of a header", _MAX_HEADER_BYTES)
        data = self._stream.read(count)
        self._position += len(data)
        return data

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        if position < self._position:
            raise tarfile.ReadError("a size in it is negative")
        if self._can_seek:
            self._position = self._stream.seek(position)
        while self._position < position:
            passed = len(self._stream.read(min(position - self._position, 2**18)))
            if not passed:
                raise tarfile.ReadError("it is cut off")
            self._position += passed


class _Header(tarfile.TarInfo):
    """`tarfile` takes a missing or damaged header for the archive's end. This one objects."""

    @classmethod
    def fromtarfile(cls, archive: Any) -> Any:
        source, position = archive.fileobj, archive.fileobj.tell()
        try:
            header = super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            is_end_mark = isinstance(error, tarfile.EOFHeaderError)  # type: ignore[attr-defined]
            if is_end_mark or (source.padding.size and "checksum" not in str(error)):
                source.padding.add(position, is_end_mark)
                source.start_header()
                raise
            raise tarfile.ReadError("it is cut off or damaged") from error
        if header.size < 0:
            raise tarfile.ReadError("a size in it is negative")
        return header

    def _proc_member(self, archive: Any) -> Any:
        """tarfile's hook for a subclass, called once a header's first block has been read."""
        archive.fileobj.padding.end(archive.fileobj.tell() - tarfile.BLOCKSIZE)
        shared = sum(len(key) + len(value) for key, value in archive.pax_headers.items())
        if shared > _MAX_GLOBAL_CHARACTERS:
            raise _too_large("the size of the global header", _MAX_GLOBAL_CHARACTERS)
        if self.type in _PAX_TYPES:
            blocks = -(-self.size // tarfile.BLOCKSIZE)
            _check_pax(archive.fileobj.peek(blocks * tarfile.BLOCKSIZE))
        return super()._proc_member(archive)  # type: ignore[misc]


def _check_pax(records: bytes) -> None:
    """Older versions of tarfile take records that overlap, and keep a copy of each."""
    if b"0" * (_MAX_DIGITS + 1) in records.translate(_ALL_DIGITS_ZERO):
        raise _too_large("the length of a number", _MAX_DIGITS)
    position = 0
    while record := _PAX_RECORD.match(records, position):
        position += int(record[1])
        if position <= record.end() or records[position - 1 : position] != b"\n":
            break
    if record or records[position : position + 1] not in (b"", b"\0"):
        raise tarfile.ReadError("a pax header is damaged")
