"""A request's body, and the images in it: in memory, within the limits, and never on disk."""

from __future__ import annotations

import asyncio
import zlib
from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.requests import ClientDisconnect, Request

from ..errors import one_line
from ..sources.names import printable
from .limits import Limits, Refusal, malformed

Hold = Callable[[int], None]  # Counts bytes against the queue, or raises a `Refusal`.

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


class Upload(NamedTuple):
    id: str
    data: bytes


async def read_body(request: Request, limits: Limits, hold: Hold) -> bytes:
    return b"".join([chunk async for chunk in _chunks(request, limits, hold)])


async def read_images(request: Request, limits: Limits, hold: Hold) -> list[Upload]:
    """The body as one image, whatever its stated type, or each part of a multipart body."""
    kind, options = parse_options_header(request.headers.get("content-type"))
    if not kind.lower().startswith(b"multipart/"):
        if data := await read_body(request, limits, hold):
            return [Upload("0", data)]
        raise malformed("the body is empty: send an image, or several as multipart/form-data")
    if not options.get(b"boundary"):
        raise malformed("the multipart Content-Type names no boundary")
    try:
        parts = _Parts(options[b"boundary"], limits)
        async for chunk in _chunks(request, limits, hold):
            parts.parser.write(chunk)
    except FormParserError as error:
        raise malformed(f"the multipart body can't be read: {one_line(error)}") from error
    if not parts.ended or not parts.uploads:
        raise malformed("the multipart body is cut short, or has no parts")
    return parts.uploads


async def _chunks(request: Request, limits: Limits, hold: Hold) -> AsyncIterator[bytes]:
    """The limit holds for the body as it was sent, and as it is once it is unpacked."""
    if (stated := request.headers.get("content-length", "")).isdecimal():
        limits.check_body(int(stated))
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "deflate"):
        raise Refusal(415, "unsupported", "the Content-Encoding must be gzip or deflate, or none")
    packing = None if encoding == "identity" else zlib.decompressobj(_GZIP_OR_ZLIB)
    sent = unpacked = 0
    stream, deadline = request.stream(), asyncio.get_running_loop().time() + limits.seconds
    try:
        while True:
            async with asyncio.timeout_at(deadline):
                chunk = await anext(stream, b"")
            if not chunk:
                break
            sent += len(chunk)
            if packing:
                chunk = packing.decompress(chunk, limits.body_bytes + 1 - unpacked)
            unpacked += len(chunk)
            limits.check_body(max(sent, unpacked))
            hold(len(chunk))
            yield chunk
    except TimeoutError as error:
        message = f"the body didn't arrive within {limits.seconds:g} seconds"
        raise Refusal(408, "timeout", message) from error
    except ClientDisconnect as error:
        raise malformed("the client went away") from error
    except zlib.error as error:
        raise malformed(f"the body isn't valid {encoding}") from error
    if packing and (not packing.eof or packing.unused_data):
        raise malformed(f"the body isn't one whole {encoding} stream")


class _Parts:
    """Each part is an image. Its id is its file name, or else its place."""

    def __init__(self, boundary: bytes, limits: Limits) -> None:
        self.uploads: list[Upload] = []
        self.ended = False
        self._limits, self._name = limits, b""
        self._field, self._value, self._data = bytearray(), bytearray(), bytearray()
        self.parser = MultipartParser(
            boundary,
            {
                "on_part_begin": lambda: limits.check_images(len(self.uploads) + 1),
                "on_header_field": lambda data, start, end: self._field.extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
                "on_header_end": self._end_header,
                "on_part_data": lambda data, start, end: self._data.extend(data[start:end]),
                "on_part_end": self._end_part,
                "on_end": self._end,
            },
        )

    def _end_header(self) -> None:
        if self._field.lower() == b"content-disposition":
            self._name = parse_options_header(bytes(self._value))[1].get(b"filename", b"")
        self._field.clear()
        self._value.clear()

    def _end_part(self) -> None:
        name = printable(self._name.decode(errors="surrogateescape"))
        self.uploads.append(Upload(name or str(len(self.uploads)), bytes(self._data)))
        self._name = b""
        self._data.clear()

    def _end(self) -> None:
        self.ended = True
