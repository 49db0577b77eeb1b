"""`wait`: block until agents get somewhere."""

from typing import Annotated

import typer

from fleetctl.client import connect
from fleetctl.exits import finish
from fleetctl.follow import deadline_after
from fleetctl.options import Agents, AsJson, Timeout
from fleetctl.outcomes import sift, wait_for
from fleetd.protocol.methods import AGENT_GET, AgentParams
from fleetd.protocol.types import State


def wait(
    agents: Agents,
    states: Annotated[
        list[State] | None,
        typer.Option("--for", metavar="STATE", help="The state, if not done. Repeat it for any of several."),
    ] = None,
    timeout: Timeout = None,
    as_json: AsJson = False,
) -> None:
    """Wait until agents are done, or need you.

    Returns when each has reached the state (exit code 0), needs you (5), or has ended otherwise (1); or when
    the time is up (124). The highest code counts.

    Examples:
      fleetctl wait api-412 web-77 --timeout 2h
      fleetctl wait api-412 --for parked
    """
    deadline = deadline_after(timeout)
    connection = connect()
    views, codes = sift(connection.in_order(AGENT_GET, [AgentParams(agent) for agent in agents]))
    connection.deadline = deadline
    finish(codes or wait_for(connection, views, tuple(states or ["done"]), as_json))
