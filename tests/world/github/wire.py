"""HTTP on loopback: a call in, a response out."""

import gzip
import json
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote

STORAGE_PATH = "/actions-results/"


@dataclass(eq=False)
class Call:
    """One request. `status` is set once it is answered, and `cost` once it is charged."""

    method: str
    target: str
    headers: dict[str, str] = field(repr=False)
    body: bytes = field(repr=False)
    status: int | None = None
    cost: int = 0

    @cached_property
    def path(self):
        """The same for both styles of URL: without the query string and Enterprise Server's prefix."""
        path = unquote(self.target.partition("?")[0])
        return "/graphql" if path == "/api/graphql" else path.removeprefix("/api/v3")

    @cached_property
    def api(self):
        if self.path == "/graphql":
            return "graphql"
        if self.path.startswith(STORAGE_PATH):
            return "storage"
        return "git" if ".git/" in self.path or self.path.endswith(_GIT_ENDINGS) else "rest"

    @cached_property
    def params(self):
        return dict(parse_qsl(self.target.partition("?")[2]))

    @cached_property
    def json(self):
        """The body, if that is a JSON object."""
        with suppress(ValueError):
            if isinstance(value := json.loads(self.body or b"{}"), dict):
                return value
        return None

    def __str__(self):
        query = (self.json or {}).get("query", "") if self.api == "graphql" else self.target.partition("?")[2]
        return f"{self.method} {self.path} {query}".strip()

    def matches(self, match):
        """`match` is a predicate, or a piece of `str(call)` such as "POST /repos/acme/api/pulls"."""
        return match(self) if callable(match) else match in str(self)


_GIT_ENDINGS = ("/info/refs", "/git-upload-pack", "/git-receive-pack")


class Response:
    """Anything but bytes is sent as JSON."""

    def __init__(self, status, body=b"", headers=None):
        self.status = status
        raw = isinstance(body, bytes)
        self.body = body if raw else json.dumps(body).encode()
        content_type = "text/plain" if raw else "application/json; charset=utf-8"
        self.headers = {"content-type": content_type, **(headers or {})}

    def __bytes__(self):
        headers = {**self.headers, "content-length": len(self.body)}
        lines = [f"HTTP/1.1 {self.status} {HTTPStatus(self.status).phrase}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        return "\r\n".join([*lines, "", ""]).encode() + self.body


class Refusal(Exception):
    """Ends a call with an error in the shape of the REST API's."""

    def __init__(self, status, message, errors=None, headers=None):
        super().__init__(message, errors)
        body = {"message": message, **({"errors": errors} if errors else {}), "status": str(status)}
        self.response = Response(status, body, headers)


def found(thing):
    if not thing:
        raise Refusal(404, "Not Found")
    return thing


def timestamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Server(ThreadingHTTPServer):
    """`answer` turns a Call into a Response, or into None to drop the connection."""

    request_queue_size = 1024
    daemon_threads = True

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.connections = set()
        self._open = True
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def _accept(self):
        # serve_forever() polls, which would either wake benchmarks or slow every teardown.
        while self._open:
            self.handle_request()

    def close(self):
        self._open = False
        socket.create_connection(self.server_address).close()
        self._acceptor.join()
        self.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        try:
            # Tests kill clients in mid-request.
            with suppress(ConnectionError):
                super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def _serve(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        if headers.get("transfer-encoding") == "chunked":
            body = b"".join(self._chunks())
        else:
            body = self._read(int(headers.get("content-length", 0)))
        if headers.get("content-encoding") == "gzip":
            body = gzip.decompress(body)
        if response := self.server.answer(Call(self.command, self.path, headers, body)):
            self.wfile.write(bytes(response))
        else:
            self.close_connection = True

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _chunks(self):
        while size := int(self.rfile.readline() or b"0", 16):
            yield self._read(size + 2)[:size]
        self._read(2)

    def _read(self, size):
        if len(data := self.rfile.read(size)) < size:
            raise ConnectionResetError
        return data
