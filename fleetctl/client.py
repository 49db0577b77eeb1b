"""One connection to the daemon: calls, many at once if need be, and the events that it pushes."""

import os
import select
import socket
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from fleetctl.exits import TimedOut, UsageError
from fleetd import __version__
from fleetd.protocol.errors import Code, FleetError
from fleetd.protocol.methods import DAEMON_STATUS, MAX_REQUEST_BYTES, Method, P, R
from fleetd.protocol.places import find_places
from fleetd.protocol.types import Empty

T = TypeVar("T")

# For calls that the daemon answers from its own state, with no git or GitHub to wait for.
PROMPT_ANSWER_SECONDS = 30.0
TOO_LARGE = (
    f"the request is larger than the limit of {MAX_REQUEST_BYTES // 2**20} MiB, so nothing was sent.\n"
    "Put long text in a file in the agent's worktree, and send its name."
)


class Disconnected(FleetError):
    def __init__(self) -> None:
        super().__init__(
            "the daemon went away before it answered, so the request may or may not have been carried out.\n"
            "Check with `fleetctl status` before you repeat it.",
            Code.UNREACHABLE,
        )


class _Error(Struct):
    code: int
    message: str


class _Message(Struct, gc=False):
    """An answer or a notification. Payloads stay undecoded, since `--json` only passes them on."""

    id: int | None = None
    method: str | None = None
    params: Raw = Raw()
    result: Raw = Raw()
    error: _Error | None = None


class Identity(Struct):
    pid: int
    version: str


class Card(Struct):
    """What the last daemon wrote of itself as it started. `wanted` has patterns of variables that it uses."""

    version: str = ""
    origins: dict[str, str] = {}
    wanted: list[str] = []


def read_card() -> Card:
    try:
        return msgspec.json.decode((find_places().state / "daemon.json").read_bytes(), type=Card)
    except (OSError, msgspec.DecodeError):
        return Card()


def decode(data: Raw, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.ValidationError as error:
        raise FleetError(
            f"the daemon's answer does not fit this version of fleetctl: {error}.\n"
            "Run `fleetctl daemon restart`; agents keep working."
        ) from error


class Connection:
    """After `deadline`, on the monotonic clock, waiting for an answer raises TimedOut."""

    def __init__(self, sock: socket.socket) -> None:
        self.deadline: float | None = None
        self._socket = sock
        self._last_id = 0
        self._unsent = bytearray()
        self._unread = bytearray()
        self._answers: dict[int, Raw | FleetError] = {}
        self._events: list[Raw] = []
        self._decoder = msgspec.json.Decoder(_Message)
        self._poll = select.poll()

    def close(self) -> None:
        self._socket.close()

    def call(self, method: Method[P, R], params: P, limit: float | None = None) -> R:
        return decode(self.call_raw(method, params, limit), method.result)

    def call_raw(self, method: Method[P, Any], params: P, limit: float | None = None) -> Raw:
        """A daemon that takes more than `limit` seconds counts as unreachable."""
        request = self._send(method, params)
        give_up = None if limit is None else time.monotonic() + limit
        while request not in self._answers:
            if give_up is not None and time.monotonic() >= give_up:
                raise FleetError(
                    f"the daemon did not answer within {limit:g}s.\nIts log is {find_places().log}.",
                    Code.UNREACHABLE,
                )
            self._exchange(give_up)
        answer = self._answers.pop(request)
        if isinstance(answer, FleetError):
            raise answer
        return answer

    def as_answered(self, method: Method[P, R], calls: Sequence[P]) -> Iterator[tuple[int, R | FleetError]]:
        """Send all the calls in order, and yield each one's index and outcome as it comes."""
        pending = {self._send(method, params): index for index, params in enumerate(calls)}
        while pending:
            self._exchange(None)
            for request in [request for request in self._answers if request in pending]:
                answer = self._answers.pop(request)
                outcome = answer if isinstance(answer, FleetError) else decode(answer, method.result)
                yield pending.pop(request), outcome

    def in_order(self, method: Method[P, R], calls: Sequence[P]) -> list[R | FleetError]:
        outcomes = dict(self.as_answered(method, calls))
        return [outcomes[index] for index in range(len(calls))]

    def events(self, seconds: float | None = None) -> list[Raw]:
        """The events that have come, after waiting at most `seconds` for some."""
        if not self._events:
            self._exchange(None if seconds is None else time.monotonic() + seconds)
        events, self._events = self._events, []
        return events

    def identity(self) -> Identity:
        """Works with a daemon of any version, so that an old one can always be restarted."""
        return decode(self.call_raw(DAEMON_STATUS, Empty(), PROMPT_ANSWER_SECONDS), Identity)

    def end_with_reader(self) -> None:
        """Raise BrokenPipeError once stdout's reader is gone, so that `watch | head -1` ends at once."""
        if stat.S_ISFIFO(os.fstat(1).st_mode):
            self._poll.register(1, 0)

    def _send(self, method: Method[P, Any], params: P) -> int:
        self._last_id += 1
        request = {"jsonrpc": "2.0", "id": self._last_id, "method": method.name, "params": params}
        try:
            line = msgspec.json.encode(request) + b"\n"
        except UnicodeEncodeError as error:
            raise UsageError("an argument is not valid UTF-8, so nothing was sent.") from error
        if len(line) > MAX_REQUEST_BYTES:
            raise FleetError(TOO_LARGE)
        self._unsent += line
        return self._last_id

    def _exchange(self, until: float | None) -> None:
        """Read while writing: a daemon whose answers pile up may stop reading."""
        ends = [end for end in (until, self.deadline) if end is not None]
        # poll() takes at most 2**31 milliseconds.
        timeout = min(max(min(ends) - time.monotonic(), 0), 86400) * 1000 if ends else None
        self._poll.register(self._socket, select.POLLIN | (select.POLLOUT if self._unsent else 0))
        ready = dict(self._poll.poll(timeout))
        flags = ready.pop(self._socket.fileno(), 0)
        if ready:
            raise BrokenPipeError(32, "the reader has gone")
        if not flags and self.deadline is not None and time.monotonic() >= self.deadline:
            raise TimedOut("timed out")
        try:
            if flags & ~select.POLLOUT:
                self._read()
            elif flags:
                with suppress(BlockingIOError):
                    del self._unsent[: self._socket.send(self._unsent)]
        except ConnectionError as error:
            raise Disconnected from error

    def _read(self) -> None:
        chunk = self._socket.recv(2**18)
        if not chunk:
            raise Disconnected
        lines, newline, rest = chunk.rpartition(b"\n")
        if not newline:
            self._unread += chunk
            return
        messages = self._decoder.decode_lines(bytes(self._unread) + lines)
        self._unread = bytearray(rest)
        for message in messages:
            if message.method == "event":
                self._events.append(message.params)
            elif message.error:
                error = FleetError(message.error.message, message.error.code)
                if message.id is None:
                    raise error
                self._answers[message.id] = error
            elif message.id is not None:
                self._answers[message.id] = message.result


def connect_if_running() -> Connection | None:
    path = find_places().socket
    sock = socket.socket(socket.AF_UNIX)
    try:
        sock.connect(bytes(path))
    except OSError as error:
        sock.close()
        if isinstance(error, FileNotFoundError | ConnectionError):
            return None
        raise FleetError(
            f"cannot reach the daemon at {path}: {error.strerror}.\n"
            "Check that FLEET_HOME names a directory of your own.",
            Code.UNREACHABLE,
        ) from error
    sock.setblocking(False)
    return Connection(sock)


def connect() -> Connection:
    """Connect to the daemon, starting it if none runs, and replacing it if it is older."""
    connection = connect_if_running()
    if connection and read_card().version == __version__:
        return connection
    from fleetctl import starter

    return starter.upgrade(connection) if connection else starter.start_on_demand()


def connect_without_starting() -> Connection:
    if not (connection := connect_if_running()):
        raise FleetError("the daemon is not running.\nRun `fleetctl daemon start`.", Code.UNREACHABLE)
    return connection
