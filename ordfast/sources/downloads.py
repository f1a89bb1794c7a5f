"""A remote object's bytes: all of an image in one request, or an archive as a file."""

from __future__ import annotations

import functools
import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any

from ..errors import InputError, one_line
from ..images.limits import check_bytes
from . import names, s3, web
from .cut_short import MaybeCut
from .places import places
from .transfers import Body, Store, failure, in_turn, retried, start, wait

_PIECE, _BLOCK = 2**20, 2**22
_UNDECLARED_IN_MEMORY = 2**25  # A body of no stated length waits on disk from here.


def _store(url: str) -> Store:
    return s3.store() if s3.is_s3(url) else web.store()


@dataclass
class Download:
    """Starts a read when it is called. It can be pickled, for a Ray actor to call.

    With `only_images`, an object that a listing would skip is read only as far as that shows.
    """

    url: str
    size: int | None = None
    only_images: bool = False
    stamp: str = ""  # Changes with its content. It is known once the server has answered.

    def __call__(self) -> Future[bytes]:
        if not self.only_images:
            check_bytes(self.size or 0)
        return start(in_turn(functools.partial(self._read, _store(self.url))))

    def ask_for_stamp(self) -> Future[None]:
        """By a request for its first byte. If that fails, the stamp stays unknown."""

        async def ask(store: Store) -> bytes:
            self._note(await _try_a_range(store, self.url))
            return b""

        async def quietly(store: Store) -> None:
            with suppress(InputError):
                await in_turn(functools.partial(ask, store))

        return start(quietly(_store(self.url)))

    def _note(self, body: Body) -> None:
        """Where a server names no version, the content may always have changed."""
        version = body.version or body.modified or os.urandom(8).hex()
        self.stamp = f"{body.whole_size or body.length} {version}"

    async def _read(self, store: Store) -> bytes:
        body = await store.get(self.url)
        self._note(body)
        try:
            head = b""
            if self.only_images:
                head = await _read_fully(body, names.HEAD_BYTES)
                if names.skip_reason(self.url.rpartition("/")[2], lambda: head):
                    return head
            check_bytes(body.length or 0)
            places().note_size(body.length or 0)
            with tempfile.SpooledTemporaryFile(
                max(body.length or 0, _UNDECLARED_IN_MEMORY)
            ) as data:
                data.write(head)
                while piece := await body.read(_PIECE):
                    check_bytes(data.tell() + len(piece))
                    data.write(piece)
                data.seek(0)
                return data.read() if body.is_framed else MaybeCut(data.read())
        finally:
            body.close()


async def _read_fully(body: Body, count: int) -> bytes:
    data = bytearray()
    while len(data) < count and (piece := await body.read(count - len(data))):
        data += piece
    return bytes(data)


class RemoteArchive:
    """Opening it sets `stamp`, and clears `is_framed` if it may be cut short unseen."""

    def __init__(self, url: str, kind: str) -> None:
        self._url, self._kind = url, kind
        self.is_framed, self.stamp = True, ""

    @contextmanager
    def open(self) -> Iterator[tuple[IO[bytes], int | None]]:
        """By ranges, or else as one stream. Only a tar can be read in order: others are saved."""
        store, url = _store(self._url), self._url
        if s3.is_s3(url) or self._kind != "tar":
            first = wait(retried(functools.partial(_try_a_range, store, url)))
            if first.whole_size is not None:
                self.stamp = f"{first.whole_size} {first.version or first.modified}"
                yield io.BufferedReader(_Ranges(store, url, first), _BLOCK), first.whole_size
                return
        body = wait(retried(functools.partial(store.get, url)))
        self.is_framed, self.stamp = body.is_framed, f"{body.length} {body.modified}"
        with ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(io.BufferedReader(_Stream(body), _PIECE))
            if self._kind != "tar":
                try:
                    saved = stack.enter_context(tempfile.TemporaryFile())
                    shutil.copyfileobj(stream, saved, _PIECE)
                    saved.seek(0)
                except OSError as error:
                    reason = f"the server sends no ranges, and saving it failed: {one_line(error)}"
                    raise failure(reason) from error
                stream = saved
            yield stream, body.length


async def _try_a_range(store: Store, url: str) -> Body:
    body = await store.get(url, range(1))
    body.close()
    return body


class _Ranges(io.RawIOBase):
    """A remote file whose failures are `unreachable`, so that none is taken for damage."""

    def __init__(self, store: Store, url: str, first: Body) -> None:
        self._store, self._url, self._first = store, url, first
        self._position, self._size = 0, first.whole_size or 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}
        if origins[whence] + offset < 0:
            raise OSError("a seek to before the start")
        self._position = origins[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        span = range(self._position, min(self._position + min(len(buffer), _BLOCK), self._size))
        if span:
            buffer[: len(span)] = wait(retried(functools.partial(self._read, span)))
            self._position = span.stop
        return len(span)

    async def _read(self, span: range) -> bytes:
        body = await self._store.get(self._url, span)
        try:
            if body.whole_size is None:
                raise ConnectionError("the server stopped sending ranges")
            if (body.whole_size, body.version) != (self._size, self._first.version):
                raise failure("it changed while it was being read")
            data = await _read_fully(body, len(span) + 1)  # To its end, to keep the connection.
        finally:
            body.close()
        if len(data) != len(span):
            raise ConnectionError(f"the server sent {len(data):,} of {len(span):,} bytes")
        return data


class _Stream(io.RawIOBase):
    """As `_Ranges`, for one long answer, which can't be tried again once it has begun."""

    def __init__(self, body: Body) -> None:
        self._body = body
        self._failure: InputError | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._failure is None:
            try:
                data = wait(self._body.read(len(buffer)))
                buffer[: len(data)] = data
                return len(data)
            except Exception as error:
                self._failure = error if isinstance(error, InputError) else failure(one_line(error))
        raise self._failure

    def close(self) -> None:
        if not self.closed:
            start(self._hang_up())
        super().close()

    async def _hang_up(self) -> None:
        self._body.close()
