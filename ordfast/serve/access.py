"""Who may use the server: holders of its token, and never another site's page in a browser."""

from __future__ import annotations

import hmac
import ipaddress
import re
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .limits import Refusal

# They hold no result, and a browser or an orchestrator can't send a token for them.
_OPEN = ("/", "/docs", "/openapi.json", "/v2/health/live", "/v2/health/ready")
_OPEN_FOLDERS = ("/static/", "/static-offline-docs/")
_POLICY = b"default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'"
_DOCS_POLICY = _POLICY.replace(b"data:", b"data: blob:")
_DOCS_POLICY += b"; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"
_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


class Access:
    """ASGI middleware. `hosts` are the names by which browsers may reach the server.

    Without a token, a page could point a name of its own at the server's address, and so count as
    the server's own page. So a browser must use an address, `localhost` or one of `hosts`. If the
    server is `local`, so must every other client, since a browser's GET can't be told from theirs.
    """

    def __init__(
        self, app: ASGIApp, token: str | None, hosts: Collection[str], local: bool
    ) -> None:
        self._app, self._token, self._local = app, token, local
        self._hosts = {host.lower() for host in hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        policy = (b"content-security-policy", _DOCS_POLICY if path == "/docs" else _POLICY)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*map(_portable, message["headers"]), policy, *_HEADERS]
            await send(message)

        try:
            self._check(Headers(scope=scope), scope["method"], path)
        except Refusal as refusal:
            return await refusal.response()(scope, receive, with_headers)
        await self._app(scope, receive, with_headers)

    def _check(self, headers: Headers, method: str, path: str) -> None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        site = host if origin is None else origin.lower().partition("://")[2]
        is_open = path in _OPEN or path.startswith(_OPEN_FOLDERS)
        if origin is not None:
            if site != host and _name(site) not in self._hosts:
                raise _forbidden(f"a page of {origin[:200]} may not use this server")
        elif headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            follows_a_link = method == "GET" and headers.get("sec-fetch-mode") == "navigate"
            if not (is_open and follows_a_link):
                raise _forbidden("another site's page may not use this server")
        if self._token is None:
            name = _name(site)
            if (self._local or origin is not None) and not self._is_ours(name):
                raise _forbidden(f"{name[:200]} isn't this server's name: --allow-host adds one")
        elif not is_open:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            same = hmac.compare_digest(given.strip(" \t").encode("latin-1"), self._token.encode())
            if scheme.lower() != "bearer" or not same:
                raise Refusal(
                    401, "unauthorized", "send the token as `Authorization: Bearer TOKEN`"
                )

    def _is_ours(self, name: str) -> bool:
        if name == "localhost" or name in self._hosts:
            return True
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return False
        return True


def _portable(header: tuple[bytes, bytes]) -> tuple[bytes, bytes]:
    """A redirect names only a path: behind a proxy, the client's scheme and host aren't ours."""
    name, value = header
    return name, re.sub(rb"^https?://[^/]*/+", b"/", value) if name == b"location" else value


def _name(host: str) -> str:
    """Without the port, or an IPv6 address's brackets."""
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _forbidden(message: str) -> Refusal:
    return Refusal(403, "forbidden", message)
