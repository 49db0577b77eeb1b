"""Waiting and following, across restarts of the daemon."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from msgspec import Raw, Struct

from fleetctl.client import Connection, Disconnected, connect, connect_if_running, decode
from fleetctl.exits import TimedOut, UsageError
from fleetctl.output import say
from fleetd.protocol.errors import Code, FleetError
from fleetd.protocol.methods import EVENTS_SUBSCRIBE, Method, P, R, SubscribeParams
from fleetd.protocol.places import find_places

# A service manager gets this long to replace a crashed daemon before we do.
_CRASH_GRACE_SECONDS = 3


class _Numbered(Struct):
    seq: int


def seq_of(event: Raw) -> int:
    return decode(event, _Numbered).seq


def seconds(duration: str, source: str) -> float:
    from fleetd.config.settings import Duration

    try:
        return Duration(duration).seconds
    except ValueError as error:
        raise UsageError(f"{source}: {error}.") from error


def deadline_after(timeout: str | None) -> float | None:
    return None if timeout is None else time.monotonic() + seconds(timeout, "--timeout")


def connections(connection: Connection, tell: Callable[[str], None] = say) -> Iterator[Connection]:
    """Yield the connection, and then a new one each time that the caller has lost the last."""
    setting = os.environ.get("FLEET_RECONNECT_TIMEOUT")
    patience = seconds(setting, "FLEET_RECONNECT_TIMEOUT") if setting else 60
    while True:
        yield connection
        connection.close()
        tell(f"The daemon went away; agents keep working. Waiting up to {patience:g}s for it to come back.")
        deadline = connection.deadline
        connection = _reconnect(patience, deadline)
        connection.deadline = deadline
        tell("The daemon is back.")


def _reconnect(patience: float, deadline: float | None) -> Connection:
    socket = find_places().socket
    start = last_absent = time.monotonic()
    while True:
        time.sleep(0.05)
        if connection := connect_if_running():
            return connection
        now = time.monotonic()
        # A daemon that is told to stop removes its socket, so one that stays and refuses means a crash.
        if not socket.exists():
            last_absent = now
        elif now - last_absent >= _CRASH_GRACE_SECONDS:
            return connect()
        if deadline is not None and now >= deadline:
            raise TimedOut("timed out")
        if now - start >= patience:
            raise FleetError(
                f"the daemon did not come back within {patience:g}s.\nRun `fleetctl daemon start`.",
                Code.UNREACHABLE,
            )


def outcomes(
    first: Connection, method: Method[P, R], calls: Mapping[str, P]
) -> Iterator[tuple[str, R | FleetError]]:
    """Yield each agent's outcome as it comes. Only for methods that just watch, as they may be sent again."""
    pending = dict(calls)
    try:
        for connection in connections(first):
            names = list(pending)
            with suppress(Disconnected):
                for index, outcome in connection.as_answered(method, list(pending.values())):
                    del pending[names[index]]
                    yield names[index], outcome
                return
    except TimedOut:
        for name in pending:
            yield name, TimedOut(f"timed out waiting for {name}, which carries on.")


def events(first: Connection, agent: str | None, after: int | None) -> Iterator[list[Raw]]:
    """Yield batches of events without end, with no gap and no repeat."""
    for connection in connections(first):
        with suppress(Disconnected):
            connection.end_with_reader()
            after = connection.call(EVENTS_SUBSCRIBE, SubscribeParams(after, agent)).after
            while True:
                if batch := connection.events():
                    after = seq_of(batch[-1])
                    yield batch
