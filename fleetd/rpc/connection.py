"""JSON-RPC 2.0 with one client: a request a line, answered as each is ready."""

import logging
import select
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import anyio
import msgspec
from anyio.abc import SocketAttribute, SocketStream, TaskGroup
from anyio.streams.buffered import BufferedByteReceiveStream
from msgspec import UNSET, Struct, UnsetType, json

from fleetd.process.watch import Bell
from fleetd.protocol.errors import Code, FleetError, nearest
from fleetd.protocol.methods import MAX_REQUEST_BYTES, METHODS
from fleetd.rpc.fleet_methods import Feed
from fleetd.rpc.handlers import Handlers
from fleetd.store.database import Unwritable

log = logging.getLogger(__name__)

# A client that never reads is not read from either, once this many of its answers are under way.
MAX_IN_FLIGHT = 32
MAX_WAITS = 2048
MAX_BATCH = 1000
HANG_UP_POLL = 1.0

_GONE = (anyio.BrokenResourceError, anyio.ClosedResourceError, ConnectionError)
Id = str | int | float | None


class _Request(Struct):
    jsonrpc: str
    method: str
    params: dict[str, Any] | list[Any] | None = None
    id: Id | UnsetType = UNSET


def _error(id: object, code: int, message: str) -> dict[str, object]:
    return {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}


class Connection:
    def __init__(self, stream: SocketStream, handlers: Handlers) -> None:
        self._stream = stream
        self._handlers = handlers
        self._writing = anyio.Lock(fast_acquire=True)
        self._waits: set[anyio.CancelScope] = set()
        self._busy = 0
        self._eased = Bell()
        self._gone = False

    async def serve(self) -> None:
        async with self._stream, anyio.create_task_group() as tasks:
            with suppress(*_GONE):
                await self._read(tasks)
            # `echo ... | socat` closes only its own half, and still wants its answers.
            while self._busy and not self._hung_up():
                await self._eased.wait(HANG_UP_POLL)
            # What changes something runs to its end, even if nobody is left to be told.
            self._gone = True
            for wait in self._waits:
                wait.cancel()

    async def _read(self, tasks: TaskGroup) -> None:
        lines, ended = BufferedByteReceiveStream(self._stream), False
        while not ended:
            try:
                line = await lines.receive_until(b"\n", MAX_REQUEST_BYTES + 1)
            except anyio.IncompleteRead:
                line, ended = lines.buffer, True
            except anyio.DelimiterNotFound:
                line = lines.buffer
            if len(line) > MAX_REQUEST_BYTES:
                await self._refuse_oversize()
                return
            if line.strip():
                while self._busy - len(self._waits) >= MAX_IN_FLIGHT:
                    await self._eased.wait()
                self._busy += 1
                tasks.start_soon(self._serve_line, line)

    async def _refuse_oversize(self) -> None:
        why = f"the request is over the limit of {MAX_REQUEST_BYTES} bytes"
        await self._send(json.encode(_error(None, Code.INVALID_REQUEST, why)))
        # Closing at once would break the client's write, before it has read why.
        with anyio.move_on_after(HANG_UP_POLL):
            async for chunk in self._stream:
                if chunk.endswith(b"\n"):
                    break

    def _hung_up(self) -> bool:
        poll = select.poll()
        poll.register(self._stream.extra(SocketAttribute.raw_socket), select.POLLHUP)
        return bool(poll.poll(0))

    async def _send(self, *lines: bytes) -> None:
        async with self._writing:
            await self._stream.send(b"\n".join((*lines, b"")))

    async def _serve_line(self, line: bytes) -> None:
        feeds: list[Feed] = []
        try:
            with suppress(*_GONE):
                if answer := await self._answer_line(line, feeds):
                    await self._send(json.encode(answer))
                for feed in feeds:
                    await self._waiting(self._notify, feed)
        finally:
            self._busy -= 1
            self._eased.ring()

    async def _answer_line(self, line: bytes, feeds: list[Feed]) -> object:
        try:
            parsed = json.decode(line)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            return _error(None, Code.PARSE_ERROR, f"the request is not JSON in UTF-8: {error}")
        if not isinstance(parsed, list):
            return await self._answer(parsed, feeds)
        if not 0 < len(parsed) <= MAX_BATCH:
            return _error(None, Code.INVALID_REQUEST, f"a batch holds 1 to {MAX_BATCH} requests")
        return [answer for entry in parsed if (answer := await self._answer(entry, feeds))]

    async def _answer(self, parsed: Any, feeds: list[Feed]) -> object:
        try:
            request = msgspec.convert(parsed, _Request)
            if request.jsonrpc != "2.0":
                raise msgspec.ValidationError('`jsonrpc` must be "2.0"')
        except msgspec.ValidationError as error:
            id = parsed.get("id") if isinstance(parsed, dict) else None
            return _error(
                id if isinstance(id, Id) else None, Code.INVALID_REQUEST, f"not a JSON-RPC request: {error}"
            )
        try:
            result = await self._call(request)
            if isinstance(result, Feed):
                if feeds:
                    raise FleetError("a batch holds one subscription at most", Code.INVALID_REQUEST)
                feeds.append(result)
                result = result.result
            answer = {"jsonrpc": "2.0", "id": request.id, "result": result}
        except FleetError as error:
            answer = _error(request.id, error.code, str(error))
        except Unwritable as error:
            answer = _error(request.id, Code.FAILED, str(error))
        except Exception as error:
            log.exception("%s failed", request.method)
            answer = _error(request.id, Code.INTERNAL_ERROR, f"{request.method} failed: {error!r}")
        return None if request.id is UNSET else answer

    async def _call(self, request: _Request) -> object:
        if not (method := METHODS.get(request.method)):
            name = request.method[:100]
            raise FleetError(f"there is no method {name!r}; {nearest(name, METHODS)}", Code.METHOD_NOT_FOUND)
        try:
            params = msgspec.convert(request.params or {}, method.params)
        except msgspec.ValidationError as error:
            raise FleetError(f"bad params for {method.name}: {error}", Code.INVALID_PARAMS) from None
        handler = self._handlers.of(method)
        if not method.waits:
            return await handler(params)
        if len(self._waits) >= MAX_WAITS:
            raise FleetError(f"one connection may wait for {MAX_WAITS} things at most", Code.INVALID_REQUEST)
        return await self._waiting(handler, params)

    async def _waiting(self, wait: Callable[[Any], Awaitable[object]], argument: object) -> object:
        """Waits take no room from other requests, and end when the client has gone."""
        self._eased.ring()
        with anyio.CancelScope() as scope:
            self._waits.add(scope)
            try:
                return None if self._gone else await wait(argument)
            finally:
                self._waits.discard(scope)
        return None

    async def _notify(self, feed: Feed) -> None:
        async for page in feed.pages:
            await self._send(*(b'{"jsonrpc":"2.0","method":"event","params":%b}' % event for event in page))
