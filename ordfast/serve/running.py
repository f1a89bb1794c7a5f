"""Running the application on uvicorn, until a signal asks it to finish."""

from __future__ import annotations

import asyncio
import ipaddress
import signal
import socket
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ..errors import InputError, one_line

_MOST_HEADER_BYTES = 64 * 2**10
_MOST_PIPELINED = 256
_SPARE_CHUNKS, _LEAST_MEAN_CHUNK = 2**16, 64
_GRACE = 1.0  # Seconds, in which the application tells a slow sender why it is cut off.


def bind(host: str, port: int) -> socket.socket:
    """A socket that holds the port, and takes no connection until `run`."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, 0, socket.SOCK_STREAM)[
            0
        ]
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        raise InputError(f"can't listen on {host}, port {port}: {one_line(error)}") from error
    return listener


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def run(
    app: ASGIApp,
    listener: socket.socket,
    *,
    seconds: float,
    keep_alive: float,
    root_path: str,
    access_log: bool,
) -> None:
    """On SIGTERM or Ctrl-C it takes no more requests, answers those that it has, and returns."""

    class Protocol(_Impatient):
        patience = seconds + _GRACE

    config = uvicorn.Config(
        app,
        http=Protocol,
        ws="none",
        lifespan="off",
        log_level="info" if access_log else "warning",
        access_log=access_log,
        server_header=False,
        proxy_headers=False,
        root_path=root_path,
        timeout_keep_alive=keep_alive,  # type: ignore[arg-type]
    )
    server = uvicorn.Server(config)
    for number in (signal.SIGINT, signal.SIGTERM):
        # uvicorn raises the signal again when it has finished, which would end in a failure.
        signal.signal(number, server.handle_exit)
    server.run([listener])


class _Impatient(HttpToolsProtocol):
    """Cuts off a client that is slow to send or to read, or that keeps the parser busy.

    uvicorn itself times only the pause between two requests, and limits nothing that it parses.
    An exception in one of the parser's callbacks gives a 400.
    """

    patience: float
    _timer: asyncio.TimerHandle | None = None
    _header_bytes = 0  # Or of a chunk's extensions, or of the trailers: all that isn't the body.
    _chunk_credit = 0

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._wait()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._timer:
            self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self.timeout_keep_alive_task:  # The pause is over.
            self._wait()
        self._header_bytes += len(data)
        super().data_received(data)
        if self._header_bytes > _MOST_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response("The headers are too long.")

    def on_headers_complete(self) -> None:
        if len(self.pipeline) >= _MOST_PIPELINED:
            raise ValueError("too many requests are waiting on one connection")
        self._header_bytes, self._chunk_credit = 0, _SPARE_CHUNKS * _LEAST_MEAN_CHUNK
        self._wait()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        self._chunk_credit += len(body) - _LEAST_MEAN_CHUNK
        self._chunk_credit = min(self._chunk_credit, _SPARE_CHUNKS * _LEAST_MEAN_CHUNK)
        if self._chunk_credit < 0:
            raise ValueError("the body's chunks are too small")
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._header_bytes = 0
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._wait()
        super().on_response_complete()

    def _wait(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self.loop.call_later(self.patience, self._expire)

    def _expire(self) -> None:
        cycle = self.cycle
        is_our_turn = cycle and not cycle.more_body and not cycle.response_complete
        is_between_requests = self.timeout_keep_alive_task and not self.transport.is_closing()
        if (is_our_turn or is_between_requests) and not self.flow.write_paused:
            self._wait()
        else:
            self.transport.abort()
