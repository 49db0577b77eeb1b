"""`logs`: one agent's timeline."""

from collections.abc import Iterator
from typing import Annotated

import typer
from msgspec import Raw

from fleetctl import follow
from fleetctl.client import Connection, connect, decode
from fleetctl.options import Agent, AsJson
from fleetctl.timeline import stream_events
from fleetd.protocol.methods import AGENT_GET, DAEMON_STATUS, EVENTS_LIST, AgentParams, EventsParams
from fleetd.protocol.types import Empty


def logs(
    agent: Agent,
    following: Annotated[bool, typer.Option("--follow", "-f", help="Go on until Ctrl-C.")] = False,
    last: Annotated[
        int | None, typer.Option("--last", "-n", metavar="N", min=0, help="Only the last N events.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show what an agent said and did.

    Examples:
      fleetctl logs api-412 -f -n 20
      fleetctl logs api-412 | grep pytest
    """
    connection = connect()
    name = connection.call(AGENT_GET, AgentParams(agent)).name
    end = connection.call(DAEMON_STATUS, Empty()).seq
    after = 0
    if last is not None:
        page = _page(connection, EventsParams(agent=name, last=last)) if last else []
        after = follow.seq_of(page[0]) - 1 if page else end
    batches = follow.events(connection, name, after) if following else _pages(connection, name, after, end)
    stream_events(batches, as_json, with_names=False)


def _page(connection: Connection, params: EventsParams) -> list[Raw]:
    return decode(connection.call_raw(EVENTS_LIST, params), list[Raw])


def _pages(connection: Connection, name: str, after: int, end: int) -> Iterator[list[Raw]]:
    """`end` keeps a talkative agent from making this endless."""
    while after < end and (page := _page(connection, EventsParams(after, name))):
        yield page
        after = follow.seq_of(page[-1])
