"""The cells of a Parquet column of bytes, each read only if its length is within a limit.

It follows Encodings.md of the format, for the columns that pyarrow can't read in little memory.
"""

from __future__ import annotations

import io
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import accumulate, islice, repeat
from typing import IO

from ..errors import InputError
from ..images import formats
from . import names
from .packed import LARGE, as_input_error
from .parquet_pages import DATA_V2, DICTIONARY, Content, Page, signed, unsigned

Cell = bytes | InputError | None
DAMAGED = "damaged Parquet file"

_PLAIN, _PLAIN_DICTIONARY, _DELTA_LENGTHS, _DELTA_PREFIXES, _RLE_DICTIONARY = 0, 2, 6, 7, 8
_MOST_CELLS = 2**20  # In a page whose cells or lengths are all held at once.


def read(stream: IO[bytes], pages: Iterable[Page], depth: int, limit: int) -> Iterator[Cell]:
    """`depth` is the definition level of a cell that isn't null."""
    dictionary: list[Cell] = []
    for page in pages:
        content = Content(stream, page)
        if page.kind == DICTIONARY:
            _check_count(page.cells)
            dictionary = list(_exactly(page.cells, _plain(content, limit)))
        else:
            yield from _exactly(page.cells, _data(content, page, dictionary, depth, limit))


def _exactly(count: int, cells: Iterator[Cell]) -> Iterator[Cell]:
    """A failure costs the rest of its page, and no other page."""
    failure = InputError(f"{DAMAGED}: a row is missing", "corrupt")
    try:
        for cell in islice(cells, count):
            count -= 1
            yield cell
    except Exception as error:
        failure = as_input_error(error, DAMAGED)
    yield from repeat(failure, count)


def _data(
    content: Content, page: Page, dictionary: list[Cell], depth: int, limit: int
) -> Iterator[Cell]:
    levels: Iterator[int] = repeat(0)
    if depth:
        size = page.level_bytes if page.kind == DATA_V2 else _length(content)
        _check_count(size)
        levels = _runs(io.BytesIO(content.read(size)).read, depth.bit_length())
    values = _values(content, page.encoding, dictionary, limit)
    for level in levels:
        yield next(values) if level == depth else None


def _values(content: Content, encoding: int, dictionary: list[Cell], limit: int) -> Iterator[Cell]:
    if encoding == _PLAIN:
        yield from _plain(content, limit)
    elif encoding in (_PLAIN_DICTIONARY, _RLE_DICTIONARY):
        yield from (dictionary[index] for index in _runs(content.read, content.read(1)[0]))
    elif encoding in (_DELTA_LENGTHS, _DELTA_PREFIXES):
        shared = _deltas(content) if encoding == _DELTA_PREFIXES else repeat(0)
        last = b""
        for prefix, length in zip(shared, _deltas(content), strict=False):
            if not 0 <= prefix <= len(last):
                raise InputError("it is stored as part of a row that is too large", "too_large")
            last = yield from _cell(content, length, limit, last[:prefix])
    else:
        raise InputError(f"Parquet's encoding {encoding} isn't read")


def _plain(content: Content, limit: int) -> Iterator[Cell]:
    while True:
        yield from _cell(content, _length(content), limit)


def _cell(
    content: Content, length: int, limit: int, start: bytes = b""
) -> Generator[Cell, None, bytes]:
    """Yields the cell, and returns as much of it as was read. The rest is passed over only then."""
    size, first = len(start) + length, min(length, names.HEAD_BYTES)
    head = start + content.read(first)
    if size > limit:
        yield InputError(f"{size:,} bytes is past the limit of {limit:,}", "too_large")
    elif size > LARGE and not formats.sniff(head[: names.HEAD_BYTES]):
        yield head  # That is enough to refuse it by.
    else:
        yield (whole := content.read(length - first, after=head))
        return whole
    content.skip(length - first)
    return head


def _length(content: Content) -> int:
    return int.from_bytes(content.read(4), "little")


def _runs(read: Callable[[int], bytes], width: int) -> Iterator[int]:
    """Numbers of `width` bits, in runs that are either repeated or packed."""
    while (header := unsigned(read)) > 1:
        if header & 1:
            for _ in range(header >> 1):
                yield from _unpacked(read, width)
        else:
            yield from repeat(int.from_bytes(read(-(-width // 8)), "little"), header >> 1)


def _unpacked(read: Callable[[int], bytes], width: int) -> list[int]:
    """The next eight numbers."""
    bits = int.from_bytes(read(width), "little")
    return [bits >> (width * place) & (2**width - 1) for place in range(8)]


def _deltas(content: Content) -> list[int]:
    """Numbers in the encoding DELTA_BINARY_PACKED."""
    block, parts, count = (unsigned(content.read) for _ in range(3))
    _check_count(max(block, count))
    if not parts or block < 8 * parts:
        raise ValueError("a block of lengths is empty")
    steps = [signed(content.read)]
    while len(steps) < count:
        least = signed(content.read)
        for width in content.read(parts):
            for _ in range(block // parts // 8 if len(steps) < count else 0):
                steps += [least + step for step in _unpacked(content.read, width)]
    return list(accumulate(steps[:count]))


def _check_count(count: int) -> None:
    if count > _MOST_CELLS:
        message = f"a page of the Parquet file is past the limit of {_MOST_CELLS:,} cells"
        raise InputError(message, "too_large")
