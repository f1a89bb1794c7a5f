"""The pages of a Parquet column: the sizes that their headers state, and their bytes in pieces.

pyarrow shows neither, and inflates a whole page before it gives one cell. The numbers of fields
are those of parquet.thrift.
"""

from __future__ import annotations

import io
from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import IO, Any, NamedTuple

from ..errors import InputError
from ..images.limits import MAX_BYTES

DATA, DICTIONARY, DATA_V2 = 0, 2, 3
BOMB_RATIO = 8

_DETAILS = {DATA: 5, DICTIONARY: 7, DATA_V2: 8}
_PIECE = 2**20
_SNAPPY_WINDOW = 2**16
_SNAPPY_SPARE_STEPS, _SNAPPY_BYTES_A_STEP = 200_000, 1024


class Page(NamedTuple):
    kind: int
    start: int  # In the file, after its header.
    stored: int
    size: int  # Once it is inflated.
    cells: int
    encoding: int
    level_bytes: int  # In version 2, its levels come first, and are never compressed.
    codec: str


def pages(stream: IO[bytes], chunk: Any, rows: int) -> Iterator[Page]:
    """Those that hold the cells of `chunk`, which is pyarrow's metadata of a row group's column."""
    offsets = chunk.dictionary_page_offset, chunk.data_page_offset
    position = min(offset for offset in offsets if offset)
    while rows > 0:
        stream.seek(position)
        header = _struct(stream)
        kind, size, stored, start = header[1], header[2], header[3], stream.tell()
        details = header[_DETAILS[kind]] if kind in _DETAILS else {1: 0}
        is_v2, position = kind == DATA_V2, start + stored
        level_bytes = details[5] + details[6] if is_v2 else 0
        if min(size - level_bytes, stored - level_bytes, level_bytes, details[1]) < 0:
            raise ValueError("a size in a page's header is negative")
        if kind in _DETAILS:
            codec = "UNCOMPRESSED" if is_v2 and not details.get(7, True) else chunk.compression
            encoding = details[4 if is_v2 else 2]
            yield Page(kind, start, stored, size, details[1], encoding, level_bytes, codec)
            rows -= 0 if kind == DICTIONARY else details[1]


def _struct(stream: IO[bytes]) -> dict[int, Any]:
    """The flags, numbers and structs in one struct of Thrift's compact protocol."""
    fields: dict[int, Any] = {}
    number = 0
    while tag := stream.read(1)[0]:
        number, kind = number + (tag >> 4) if tag >> 4 else signed(stream.read), tag & 15
        if kind in (1, 2):
            fields[number] = kind == 1
        elif kind in (4, 5, 6):
            fields[number] = signed(stream.read)
        elif kind == 8:
            stream.seek(unsigned(stream.read), io.SEEK_CUR)
        elif kind == 12:
            fields[number] = _struct(stream)
        else:
            raise ValueError("a page's header can't be read")
    return fields


def unsigned(read: Callable[[int], bytes]) -> int:
    """Seven bits to a byte, lowest first."""
    number = 0
    for shift in range(0, 70, 7):
        byte = read(1)[0]
        number |= (byte & 127) << shift
        if byte < 128:
            return number
    raise ValueError("a number in it is too long")


def signed(read: Callable[[int], bytes]) -> int:
    number = unsigned(read)
    return (number >> 1) ^ -(number & 1)


class Content:
    """A page's inflated bytes, forwards only."""

    def __init__(self, stream: IO[bytes], page: Page) -> None:
        self._pieces, self._piece, self._left = _pieces(stream, page), io.BytesIO(), page.size

    def read(self, count: int, after: bytes = b"") -> bytes:
        data = io.BytesIO()
        data.write(after)
        data.writelines(self._take(count))
        return data.getvalue()

    def skip(self, count: int) -> None:
        for _ in self._take(count):
            pass

    def _take(self, count: int) -> Iterator[bytes]:
        if not 0 <= count <= self._left:
            raise ValueError("a length in it doesn't fit its page")
        self._left -= count
        while count:
            if data := self._piece.read(count):
                count -= len(data)
                yield data
            elif (piece := next(self._pieces, None)) is not None:
                self._piece = io.BytesIO(piece)
            else:
                raise ValueError("a page is cut off")


class _Section(io.RawIOBase):
    """Part of a file whose position other readers move too."""

    def __init__(self, stream: IO[bytes], start: int, size: int) -> None:
        self._stream, self._position, self._end = stream, start, start + size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._stream.seek(self._position)
        data = self._stream.read(min(len(buffer), self._end - self._position))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def _pieces(stream: IO[bytes], page: Page) -> Iterator[bytes]:
    import pyarrow

    levels = page.level_bytes
    yield from iter(partial(_Section(stream, page.start, levels).read, _PIECE), b"")
    section = partial(_Section, stream, page.start + levels, page.stored - levels)
    if page.codec == "UNCOMPRESSED":
        yield from iter(partial(section().read, _PIECE), b"")
    elif page.codec in ("ZSTD", "GZIP", "BROTLI"):
        inflated = pyarrow.CompressedInputStream(section(), page.codec.lower())
        yield from iter(partial(inflated.read, _PIECE), b"")
    else:
        is_snappy = page.codec == "SNAPPY"
        done = (yield from _snappy(io.BufferedReader(section(), 2**14))) if is_snappy else 0
        if page.size > max(MAX_BYTES, BOMB_RATIO * page.stored):
            raise InputError(
                f"its page of the Parquet file inflates to {page.size:,} bytes at once, "
                f"past the limit of {MAX_BYTES:,}",
                "too_large",
            )
        codec = "snappy" if is_snappy else "lz4_raw"
        whole = pyarrow.decompress(section().readall(), page.size - levels, codec)
        for start in range(done, len(whole), _PIECE):
            yield whole[start : start + _PIECE].to_pybytes()


def _snappy(packed: io.BufferedReader[Any]) -> Generator[bytes, None, int]:
    """Snappy's libraries inflate a block only as a whole. This is quick where the steps are long.

    That holds for filler and for compressed images. Elsewhere it stops, and returns how far it got.
    """
    size, done, steps, window = unsigned(packed.read), 0, 0, bytearray()
    while done < size and steps < _SNAPPY_SPARE_STEPS + done // _SNAPPY_BYTES_A_STEP:
        steps += 1
        tag = packed.read(1)
        kind, length = tag[0] & 3, (tag[0] >> 2) + 1
        if kind == 0:
            if length > 60:
                length = int.from_bytes(packed.read(length - 60), "little") + 1
            if length > 16 * _PIECE:
                break
            piece = packed.read(length)
        else:
            step = tag + packed.read(4 if kind == 3 else kind)
            back = int.from_bytes(step[1:], "little")
            if kind == 1:
                length, back = (tag[0] >> 2 & 7) + 4, back | tag[0] >> 5 << 8
            if not 0 < back <= len(window):
                break
            if length == 64:  # The longest, so the same step may well follow.
                length *= 1 + _repeats(packed, step)
            pattern = window[len(window) - back : len(window) - back + length]
            piece = (bytes(pattern) * -(-length // back))[:length]
        window += piece[-_SNAPPY_WINDOW:]
        del window[:-_SNAPPY_WINDOW]
        done += len(piece)
        yield piece
    return done


def _repeats(packed: io.BufferedReader[Any], step: bytes) -> int:
    """Takes the copies of `step` that come next, up to 1,024, and counts them."""
    ahead, count = packed.peek(), 0
    for more in (1024 >> shift for shift in range(11)):
        if count + more <= 1024 and ahead.startswith(step * more, count * len(step)):
            count += more
    packed.read(count * len(step))
    return count
