"""`s3://` and `https://` inputs through fsspec: concurrent reads, time-outs, bounded retries."""

from __future__ import annotations

import functools
import io
import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import urlsplit

import fsspec
from fsspec.utils import glob_translate

from ..errors import InputError, require
from ..images import MAX_BYTES, formats
from ..images.files import unreachable
from ..images.limits import check_bytes
from . import names, packed
from .item import Item

Result = TypeVar("Result")

CONNECT_SECONDS, READ_SECONDS = 10, 30
PAUSES = (0.5, 2.0)  # Before the second and third tries.
_READERS = 16
_WILDCARD = re.compile(r"[*?]")


def is_listing(url: str) -> bool:
    """True for an S3 prefix or glob, as against one object."""
    if not _is_s3(url):
        return False
    if url.endswith("/") or url.count("/") == 2 or _WILDCARD.search(url):
        return True
    if names.extension(url) in formats.EXTENSIONS or packed.kind_by_name(url):
        return False
    try:
        return _retried(lambda: _filesystem(url).info(url))["type"] == "directory"
    except InputError:
        return True  # The listing will say what is wrong, or find nothing.


def covers(url: str) -> Callable[[str], bool]:
    """Tells whether the listing of `url` gives another URL a row."""
    if _WILDCARD.search(url):
        pattern = re.compile(
            glob_translate(url.rstrip("/").replace("[", "[[]")).removesuffix(r"\Z") + "(/|$)"
        )
        return lambda other: bool(pattern.match(other))
    prefix = url.rstrip("/") + "/"
    return lambda other: other.startswith(prefix) and not packed.kind_by_name(other)


def one(url: str, key: str | None, skipped: Counter[str]) -> Iterator[Item]:
    name = names.printable(url) if key is None else key
    if kind := packed.kind_by_name(url if _is_s3(url) else urlsplit(url).path):
        yield from packed.members(kind, functools.partial(_open, url, kind), name, skipped)
    else:
        yield Item(name, fetch=Download(url, None), direct=True)


def listing(
    url: str, key: str | None, skipped: Counter[str], is_new: Callable[[str], bool]
) -> Iterator[Item]:
    """The objects under a prefix, or that match a glob, a page at a time in S3's own order."""
    wildcard = _WILDCARD.search(url)
    start = url[: wildcard.start()] if wildcard else url.rstrip("/") + "/"
    root, matches = start[: start.rindex("/") + 1], covers(url)
    try:
        for found, size in _objects(start):
            if found.endswith("/") or (wildcard and not matches(found)) or not is_new(found):
                continue
            inside = found.removeprefix(root)
            name = names.printable(found if key is None else f"{key}/{inside}")
            if wildcard and packed.kind_by_name(found):
                yield from one(found, name, skipped)
                continue
            try:
                reason = names.skip_reason(inside, functools.partial(_head, found, size))
            except InputError:  # It might be an image, so it gets a row.
                reason = None
            if reason:
                skipped[reason] += 1
            else:
                yield Item(name, fetch=Download(found, size), size=min(size, MAX_BYTES))
    except InputError as error:
        name = names.printable(url) if key is None else key
        yield Item(name, error, direct=True, is_container=True)


class Download:
    """Starts a read when it is called. It can be pickled, for a Ray actor to call."""

    def __init__(self, url: str, size: int | None) -> None:
        self.url, self.size = url, size

    def __call__(self) -> Future[bytes]:
        check_bytes(self.size or 0)
        return _readers(os.getpid()).submit(_retried, self._read)

    def _read(self) -> bytes:
        filesystem = _filesystem(self.url)
        if _is_s3(self.url):
            check_bytes(filesystem.size(self.url) if self.size is None else self.size)
            return filesystem.cat_file(self.url)
        data = bytearray()
        # Any size stops fsspec from asking for it first, which would double the requests.
        with filesystem.open(self.url, block_size=0, size=1) as stream:
            check_bytes(stream.r.content_length or 0)
            while chunk := stream.read(2**20):  # A server needn't say how much it will send.
                data += chunk
                check_bytes(len(data))
        return bytes(data)


def _is_s3(url: str) -> bool:
    return url.lower().startswith("s3://")


@functools.cache
def _readers(process: int) -> ThreadPoolExecutor:
    """They wait on the network, so they are outside the thread budget."""
    return ThreadPoolExecutor(_READERS, "ordfast-remote")


def _filesystem(url: str) -> Any:
    return _connect(_is_s3(url), os.getpid(), os.environ.get("AWS_ENDPOINT_URL"))


@functools.cache
def _connect(s3: bool, process: int, endpoint: str | None) -> Any:
    common = {"skip_instance_cache": True, "use_listings_cache": False}
    if not s3:
        aiohttp = require("aiohttp", "remote", "reading https://")
        timeout = aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=READ_SECONDS)
        options = {"timeout": timeout, "trust_env": True}
        return fsspec.filesystem("https", client_kwargs=options, **common)
    require("s3fs", "remote", "reading s3://")
    config = {"retries": {"total_max_attempts": 1}, "max_pool_connections": _READERS}
    filesystem = fsspec.filesystem("s3", config_kwargs=config, **common)
    filesystem.connect_timeout, filesystem.read_timeout = CONNECT_SECONDS, READ_SECONDS
    filesystem.retries = 1  # Three layers that each retry would multiply the wait.
    return filesystem


def _retried(action: Callable[[], Result]) -> Result:
    for pause in (*PAUSES, None):
        try:
            return action()
        except InputError:
            raise
        except Exception as error:  # aiohttp, botocore and s3fs each have their own types.
            # fsspec reports any failed HTTP request as a missing file, with the reason behind it.
            cause = error.__cause__ if isinstance(error, FileNotFoundError) else None
            status = getattr(cause or error, "status", None)
            lasting = isinstance(error, PermissionError) or status in (400, 401, 403, 404, 410)
            missing = isinstance(error, FileNotFoundError) and (
                cause is None or isinstance(cause, FileNotFoundError) or hasattr(cause, "response")
            )
            if missing:
                raise InputError("can't be read: not found", "unreachable") from error
            if lasting or pause is None:
                raise unreachable(cause or error) from error
            time.sleep(pause)
    raise AssertionError


def _objects(start: str) -> Iterator[tuple[str, int]]:
    """s3fs's own listing gathers every page before it returns."""
    bucket, _, prefix = start[len("s3://") :].partition("/")
    request = {"Bucket": bucket, "Prefix": prefix}
    while True:
        page = _retried(lambda: _filesystem(start).call_s3("list_objects_v2", **request))
        for entry in page.get("Contents", ()):
            yield f"s3://{bucket}/{entry['Key']}", entry["Size"]
        if not page.get("IsTruncated"):
            return
        request["ContinuationToken"] = page["NextContinuationToken"]


def _head(url: str, size: int) -> bytes:
    count = min(size, formats.HEAD_BYTES)
    return _retried(lambda: _filesystem(url).cat_file(url, start=0, end=count)) if count else b""


class _Reader(io.RawIOBase):
    """A remote file whose failures are `unreachable`, so that none is taken for damage."""

    def __init__(self, file: Any, by_range: bool) -> None:
        self._file, self._by_range = file, by_range

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._by_range

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        read = functools.partial(self._file.read, len(buffer))
        try:
            data = _retried(read) if self._by_range else read()
        except InputError:
            raise
        except Exception as error:
            raise unreachable(error) from error
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def _open(url: str, kind: str) -> Iterator[io.BufferedReader[Any]]:
    by_range = _is_s3(url) or kind == "zip"  # Any web server can stream a tar.
    with _retried(lambda: _filesystem(url).open(url, block_size=2**22 * by_range)) as file:
        if by_range and file.size is None:
            raise InputError("the server can't send parts of a file, which reading a zip needs")
        yield io.BufferedReader(_Reader(file, by_range))
