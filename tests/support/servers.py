"""Servers on loopback."""

import re
import socket
import threading
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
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


def prefix_proxy(prefix, address):
    """Passes requests under `prefix` on without it, and with the server's own `Host`."""

    class Handler(BaseHTTPRequestHandler):
        def pass_on(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if not f"{self.path}/".startswith(f"{prefix}/"):
                return self.send_error(404)
            headers = {name: value for name, value in self.headers.items() if name != "Host"}
            with closing(HTTPConnection(*address, timeout=60)) as server:
                server.request(self.command, self.path.removeprefix(prefix) or "/", body, headers)
                answer = server.getresponse()
                self.send_response_only(answer.status)
                for header in answer.getheaders():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(answer.read())

        do_GET = do_POST = pass_on

    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)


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
