"""The images in a request's body: in memory, within the limits, and never on disk."""

from __future__ import annotations

import io
from typing import NamedTuple

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.requests import Request

from ..errors import one_line
from ..sources.names import printable
from .body import Body, Hold
from .limits import Limits, malformed


class Upload(NamedTuple):
    id: str
    data: bytes


async def read_images(request: Request, limits: Limits, hold: Hold) -> list[Upload]:
    """The body as one image, whatever its stated type, or each part of a multipart body."""
    body = Body(request, limits, hold)
    kind, options = parse_options_header(request.headers.get("content-type"))
    if not kind.lower().startswith(b"multipart/"):
        if data := await body.read():
            return [Upload("0", data)]
        raise malformed("the body is empty: send an image, or several as multipart/form-data")
    if not options.get(b"boundary"):
        raise malformed("the multipart Content-Type names no boundary")
    parts, boundaries = _Parts(limits), 0
    try:
        parser = parts.parser(options[b"boundary"])
        async for piece in body.pieces():
            # No part may hold the boundary, and the parser is slow wherever it meets one.
            boundaries += piece.count(b"\r\n--" + options[b"boundary"])
            limits.check_images(boundaries - 1)
            parser.write(piece)
    except FormParserError as error:
        raise malformed(f"the multipart body can't be read: {one_line(error)}") from error
    if not parts.ended or not parts.uploads:
        raise malformed("the multipart body is cut short, or has no parts")
    return parts.uploads


class _Parts:
    """Each part is an image. Its id is its file name, or else its place."""

    def __init__(self, limits: Limits) -> None:
        self.uploads: list[Upload] = []
        self.ended = False
        self._limits, self._name = limits, b""
        self._field, self._value, self._data = bytearray(), bytearray(), io.BytesIO()

    def parser(self, boundary: bytes) -> MultipartParser:
        """It isn't kept here, since a cycle would hold the images until Python next collects."""
        return MultipartParser(
            boundary,
            {
                "on_part_begin": lambda: self._limits.check_images(len(self.uploads) + 1),
                "on_header_field": lambda data, start, end: self._field.extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
                "on_header_end": self._end_header,
                "on_part_data": self._add_data,
                "on_part_end": self._end_part,
                "on_end": self._end,
            },
        )

    def _end_header(self) -> None:
        if self._field.lower() == b"content-disposition":
            self._name = parse_options_header(bytes(self._value))[1].get(b"filename", b"")
        self._field.clear()
        self._value.clear()

    def _add_data(self, data: bytes, start: int, end: int) -> None:
        self._data.write(data[start:end])

    def _end_part(self) -> None:
        name = printable(self._name.decode(errors="surrogateescape"))
        self.uploads.append(Upload(name or str(len(self.uploads)), self._data.getvalue()))
        self._name, self._data = b"", io.BytesIO()

    def _end(self) -> None:
        self.ended = True
