"""A folder's images over and over, as an S3 bucket or a web site that is some way off.

Run as `slow_store.py FOLDER COUNT SECONDS`. It prints its loopback port, and checks no signature.
"""

import asyncio
import sys
from pathlib import Path
from urllib.parse import parse_qs

import uvloop

_PAGE = 1000


class Connection(asyncio.Protocol):
    def __init__(self, images: list[bytes], count: int, seconds: float) -> None:
        self._images, self._count, self._seconds, self._received = images, count, seconds, b""

    def connection_made(self, transport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        request, end, rest = (self._received + data).partition(b"\r\n\r\n")
        self._received = rest if end else request
        if end:
            asyncio.get_running_loop().call_later(self._seconds, self._answer, request.split()[1])

    def _answer(self, target: bytes) -> None:
        path, _, query = target.decode().partition("?")
        if path.endswith(".jpg"):
            body = self._image(int(Path(path).stem))
        else:
            body = self._page(int(parse_qs(query).get("continuation-token", [0])[0]))
        head = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body)
        if not self._transport.is_closing():
            self._transport.writelines([head, body])

    def _image(self, number: int) -> bytes:
        return self._images[number % len(self._images)]

    def _page(self, first: int) -> bytes:
        end = min(first + _PAGE, self._count)
        keys = "".join(
            f"<Contents><Key>{n:06}.jpg</Key><Size>{len(self._image(n))}</Size>"
            f"<ETag>{n}</ETag><LastModified>2026-01-01T00:00:00.000Z</LastModified></Contents>"
            for n in range(first, end)
        )
        more = f"<IsTruncated>{str(end < self._count).lower()}</IsTruncated>"
        token = f"<NextContinuationToken>{end}</NextContinuationToken>"
        return f"<ListBucketResult>{more}{token}{keys}</ListBucketResult>".encode()


async def main(folder: str, count: str, seconds: str) -> None:
    images = [path.read_bytes() for path in sorted(Path(folder).iterdir())[:128]]
    server = await asyncio.get_running_loop().create_server(
        lambda: Connection(images, int(count), float(seconds)), "127.0.0.1", 0, backlog=1024
    )
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
