"""A request's body, in pieces so small that the event loop can serve others between them."""

from __future__ import annotations

import asyncio
import io
import math
import zlib
from collections.abc import AsyncIterator, Callable, Iterator

from starlette.requests import ClientDisconnect, Request

from .limits import Limits, Refusal, malformed

Hold = Callable[[int], None]  # Counts bytes against the queue, or raises a `Refusal`.

_PIECE = 2**17
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


class Body:
    """Read once, from its start on."""

    def __init__(self, request: Request, limits: Limits, hold: Hold) -> None:
        self._source, self._rest = _pieces(request, limits, hold), b""

    async def pieces(self, most: float = math.inf) -> AsyncIterator[bytes]:
        """The next `most` bytes, or as many as are left."""
        while most and (piece := self._rest or await anext(self._source, b"")):
            size = int(min(most, len(piece)))
            self._rest, most = piece[size:], most - size
            yield piece[:size]

    async def read(self, most: float = math.inf) -> bytes:
        data = io.BytesIO()  # Unlike a list or a bytearray, it gives its bytes with no copy.
        async for piece in self.pieces(most):
            data.write(piece)
        return data.getvalue()


async def _pieces(request: Request, limits: Limits, hold: Hold) -> AsyncIterator[bytes]:
    """The limit holds for the body as it was sent, and as it is once it is unpacked."""
    if (stated := request.headers.get("content-length", "")[-20:]).isdecimal():
        limits.check_body(int(stated))
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "deflate"):
        raise Refusal(415, "unsupported", "the Content-Encoding must be gzip or deflate, or none")
    packing = None if encoding == "identity" else zlib.decompressobj(_GZIP_OR_ZLIB)
    sent = unpacked = 0
    stream, deadline = request.stream(), asyncio.get_running_loop().time() + limits.seconds
    try:
        while not (packing and packing.unused_data):
            async with asyncio.timeout_at(deadline):
                chunk = await anext(stream, b"")
            if not chunk:
                break
            sent += len(chunk)
            for number, piece in enumerate(_unpacked(chunk, packing)):
                if number:
                    await asyncio.sleep(0)
                unpacked += len(piece)
                limits.check_body(max(sent, unpacked))
                hold(len(piece))
                if piece:
                    yield piece
    except TimeoutError as error:
        message = f"the body didn't arrive within {limits.seconds:g} seconds"
        raise Refusal(408, "timeout", message) from error
    except ClientDisconnect as error:
        raise malformed("the client went away") from error
    except zlib.error as error:
        raise malformed(f"the body isn't valid {encoding}") from error
    if packing and (not packing.eof or packing.unused_data):
        raise malformed(f"the body isn't one whole {encoding} stream")


def _unpacked(chunk: bytes, packing: zlib._Decompress | None) -> Iterator[bytes]:
    for start in range(0, len(chunk), _PIECE):
        piece = chunk[start : start + _PIECE]
        if packing is None:
            yield piece
            continue
        yield (piece := packing.decompress(piece, _PIECE))
        while len(piece) == _PIECE and not packing.eof:
            yield (piece := packing.decompress(packing.unconsumed_tail, _PIECE))
        if packing.unused_data:
            return
