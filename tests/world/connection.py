"""A plain client of the daemon's socket, which shares no code with the product."""

import itertools
import json
import socket


class RpcError(Exception):
    def __init__(self, code, message):
        super().__init__(message)
        self.code = code
        self.message = message


class Connection:
    """Lines to and from the socket. A read that gets nothing for `timeout` seconds raises TimeoutError."""

    def __init__(self, path, timeout):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(timeout)
        try:
            self.socket.connect(str(path))
        except OSError:
            self.socket.close()
            raise
        self._lines = self.socket.makefile("rb")
        self._ids = itertools.count(1)
        self._events = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._lines.close()
        self.socket.close()

    def send(self, message):
        """Send bytes as they are, and anything else as a line of JSON."""
        self.socket.sendall(message if isinstance(message, bytes) else json.dumps(message).encode() + b"\n")

    def receive(self):
        """The next line, decoded, or None once the daemon has closed the connection."""
        line = self._lines.readline()
        return json.loads(line) if line else None

    def call(self, method, /, **params):
        self.send({"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params})
        while (message := self._expect()).get("method") == "event":
            self._events.append(message["params"])
        if error := message.get("error"):
            raise RpcError(error["code"], error["message"])
        return message["result"]

    def event(self):
        """The next event of a subscription."""
        return self._events.pop(0) if self._events else self._expect()["params"]

    def _expect(self):
        if (message := self.receive()) is None:
            raise ConnectionResetError("the daemon closed the connection")
        return message
