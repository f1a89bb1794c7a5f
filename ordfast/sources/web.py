"""Requests to `http://` and `https://` addresses, sent as they were typed."""

from __future__ import annotations

import functools
import os
import re
from typing import Any
from urllib.parse import quote, urljoin

import fsspec

from ..errors import one_line, require
from . import places, transfers
from .transfers import Body, StatusError, answered, failure

_REDIRECTS, _MOST_REDIRECTS = (301, 302, 303, 307, 308), 10
_PARTS = re.compile(r"(https?://[^/?#]*)([^#]*)", re.IGNORECASE)
_UNSENDABLE = re.compile(r"[^!-~]|%(?![0-9A-Fa-f]{2})")
_SETTINGS = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NETRC")
_RANGE = re.compile(r"bytes (\d+)-\d+/(\d+)")


def store() -> Web:
    return _store(os.getpid(), any(name in os.environ for name in _SETTINGS))


@functools.cache
def _store(process: int, has_settings: bool) -> Web:
    return Web(has_settings or os.path.exists(os.path.expanduser("~/.netrc")))


class Web:
    """With `has_settings`, aiohttp looks up a proxy and a password, which triples its work."""

    def __init__(self, has_settings: bool) -> None:
        aiohttp = require("aiohttp", "remote", "reading https://")
        timeout = aiohttp.ClientTimeout(sock_connect=transfers.CONNECT_SECONDS)

        async def client(**options: Any) -> Any:
            connector = aiohttp.TCPConnector(limit=2 * places.MOST)
            return aiohttp.ClientSession(
                connector=connector, timeout=timeout, trust_env=has_settings
            )

        self._filesystem = fsspec.filesystem("https", get_client=client, skip_instance_cache=True)

    async def get(self, url: str, span: range | None = None) -> Body:
        headers = {"Accept-Encoding": "identity"}
        if span is not None:
            headers["Range"] = f"bytes={span.start}-{span.stop - 1}"
        response = await self._follow(url, headers)
        status, found = response.status, response.headers
        if status >= 300:
            response.close()
            reason = "not found" if status == 404 else f"HTTP {status} {response.reason}"
            raise StatusError(status, reason, found.get("Retry-After"))
        is_chunked = "chunked" in found.get("Transfer-Encoding", "").lower()
        body = Body(response.content.read, response.close, response.content_length)
        body.modified = found.get("ETag") or found.get("Last-Modified")
        body.is_framed = is_chunked or body.length is not None
        part = _RANGE.fullmatch(found.get("Content-Range", "")) if status == 206 else None
        if part and span is None and int(part[2]) != body.length:
            response.close()
            raise ConnectionError("the server sent only a part of it")
        if part and span and int(part[1]) == span.start and "Content-Encoding" not in found:
            body.whole_size = int(part[2])
        return body

    async def _follow(self, url: str, headers: dict[str, str]) -> Any:
        """aiohttp would either requote a redirect's address, or send the spaces in it."""
        session = await self._filesystem.set_session()
        for _ in range(_MOST_REDIRECTS):
            request = session.get(_as_typed(url), headers=headers, allow_redirects=False)
            response = await answered(request)
            if response.status not in _REDIRECTS or "Location" not in response.headers:
                return response
            response.release()
            url = urljoin(url, response.headers["Location"])
        raise failure(f"it redirects more than {_MOST_REDIRECTS} times")


def _as_typed(url: str) -> Any:
    """A signature covers the exact text, so only what can't be sent is quoted."""
    from yarl import URL

    parts = _PARTS.match(url)
    if parts is None:
        raise failure("it redirects to an address that isn't http:// or https://")
    try:
        target = _UNSENDABLE.sub(lambda found: quote(found[0], errors="surrogateescape"), parts[2])
        origin = URL(parts[1])
        if not origin.host:
            raise ValueError("it names no host")
        return URL(f"{origin}{target}", encoded=True)
    except ValueError as error:
        raise failure(f"not a valid URL: {one_line(error)}") from error
