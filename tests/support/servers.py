"""Servers on loopback."""

import re
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


@contextmanager
def serving(server):
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_address[1]}"
    finally:
        server.shutdown()
        server.server_close()


class Relay(ThreadingTCPServer):
    """Passes connections on to a port. While `down`, it drops them, as in an outage.

    `requests` holds the method and target of each HTTP request that it has passed.
    """

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.port, self.down, self.requests = port, False, []


class _Connection(BaseRequestHandler):
    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.port)) as upstream:
            threading.Thread(target=self.pump, args=(upstream, self.request), daemon=True).start()
            self.pump(self.request, upstream)

    def pump(self, source, sink):
        with suppress(OSError):
            while (data := source.recv(2**16)) and not self.server.down:
                if request := re.match(rb"([A-Z]+ \S+) HTTP/", data):
                    self.server.requests.append(request[1].decode())
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
