"""JSON that is mostly images in base64, taken apart as it arrives.

A JSON parser holds Python's lock until it has built all that it was sent. So the long strings are
decoded here, a piece at a time, and the parser gets only the rest, whose size has a limit.
"""

from __future__ import annotations

import binascii
import io

import msgspec

from .limits import Refusal, malformed

LONGEST_TEXT = 1024  # In bytes, as it is sent. A longer string can only be an image.
_LONGEST_ESCAPE = len(rb"\u0000")
_SPACES = b" \t\n\r\v\f"


class Outline:
    """`text` is the JSON, with each long string replaced by its number.

    The number has more digits than `LONGEST_TEXT`, so that no string of the client's is like it.
    """

    def __init__(self, limit: int) -> None:
        self.text = bytearray()
        self._limit, self._held = limit, b""
        self._start: int | None = None  # Of the string that `text` ends in.
        self._open: _Base64 | None = None
        self._strings: list[_Base64] = []

    def write(self, piece: bytes) -> None:
        data = self._held + piece
        masked = data.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in data else data
        position = 0
        while (quote := masked.find(b'"', position)) >= 0:
            self._add(data[position:quote])
            if self._open:
                self.text += b"%0*d" % (LONGEST_TEXT + 1, len(self._strings))
                self._strings.append(self._open)
            self.text += b'"'
            self._start = len(self.text) if self._start is None else None
            self._open, position = None, quote + 1
        cut = masked.find(b"\\", max(position, len(data) - _LONGEST_ESCAPE + 1))
        cut = len(data) if cut < 0 else cut  # An escape may go on in the next piece.
        self._add(data[position:cut])
        self._held = data[cut:]

    def end(self) -> None:
        self._add(self._held)

    def image(self, string: str) -> bytes:
        """The bytes that a string of `text` stands for."""
        if len(string) > LONGEST_TEXT:
            return self._strings[int(string)].decoded()
        short = _Base64()
        short.write(msgspec.json.encode(string)[1:-1])
        return short.decoded()

    def _add(self, data: bytes) -> None:
        """Bytes between two quotation marks, or some of them."""
        if self._open:
            self._open.write(data)
        elif self._start is not None and len(self.text) + len(data) > self._start + LONGEST_TEXT:
            self._open = _Base64()
            self._open.write(bytes(self.text[self._start :]) + data)
            del self.text[self._start :]
        else:
            self.text += data
        if len(self.text) > self._limit:
            message = f"the JSON, less its images, is past the limit of {self._limit:,} bytes"
            raise Refusal(413, "too_large", message)


class _Base64:
    """Other text is an error only if it is asked for, since it may be an unused parameter."""

    def __init__(self) -> None:
        self._bytes: io.BytesIO | None = io.BytesIO()
        self._last = b""  # Up to four letters, which alone may hold padding.

    def write(self, escaped: bytes) -> None:
        if self._bytes is None:
            return
        try:
            text = msgspec.json.decode(b'"%s"' % escaped).encode() if b"\\" in escaped else escaped
            text = self._last + text.translate(None, _SPACES)
            cut = max(0, len(text) - 1) // 4 * 4
            text, self._last = text[:cut], text[cut:]
            if b"=" in text:
                raise ValueError("padding before the end")
            self._bytes.write(binascii.a2b_base64(text, strict_mode=True))
        except (msgspec.DecodeError, ValueError):
            self._bytes = None

    def decoded(self) -> bytes:
        try:
            if self._bytes is not None:
                self._bytes.write(binascii.a2b_base64(self._last, strict_mode=True))
                return self._bytes.getvalue()
        except ValueError:
            pass
        raise malformed("in JSON, each image is its file's bytes in base64")
