"""HTTP clients that cost little CPU, since they share it with the server that they load."""

from __future__ import annotations

import asyncio
import json
import re
from typing import Any


class Clients:
    """Connections to one server on loopback, each kept for the next request."""

    def __init__(self, address: tuple[str, int]) -> None:
        self._address = address
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def grade(self, image: bytes) -> tuple[int, Any]:
        """The answer's status, and its JSON."""
        while self._idle and self._idle[-1][0].at_eof():  # The server ends one that sits idle.
            self._idle.pop()[1].close()
        link = self._idle.pop() if self._idle else await asyncio.open_connection(*self._address)
        reader, writer = link
        head = b"POST /grade HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(image)
        writer.write(head + image)
        headers = await reader.readuntil(b"\r\n\r\n")
        length = re.search(rb"content-length: (\d+)", headers)
        assert length, headers
        body = await reader.readexactly(int(length[1]))
        self._idle.append(link)
        return int(headers[9:12]), json.loads(body)

    async def grade_all(self, images: list[bytes], clients: int) -> None:
        waiting = iter(images)

        async def client() -> None:
            for image in waiting:
                status, answer = await self.grade(image)
                assert status == 200, answer

        await asyncio.gather(*(client() for _ in range(clients)))

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[1].close()
