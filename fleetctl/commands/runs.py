"""`stop`, `restart` and `bump`: end an agent's run, give it a new one, or bring it forward."""

from typing import Annotated

import typer

from fleetctl.client import connect
from fleetctl.exits import finish
from fleetctl.options import Agent, Agents, AsJson
from fleetctl.outcomes import sift
from fleetctl.views import write_agent, write_agents
from fleetd.protocol.methods import AGENT_BUMP, AGENT_RESTART, AGENT_STOP, AgentParams, RestartParams


def stop(agents: Agents, as_json: AsJson = False) -> None:
    """End agents and all their processes.

    Worktrees and pull requests stay, and `fleetctl restart` carries on.

    Examples:
      fleetctl stop api-412 web-77
    """
    views, codes = sift(connect().in_order(AGENT_STOP, [AgentParams(agent) for agent in agents]))
    write_agents(views, as_json)
    finish(codes)


def restart(
    agent: Agent,
    fresh: Annotated[bool, typer.Option("--fresh", help="Start a new conversation.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run an agent again, in the same worktree.

    Examples:
      fleetctl restart api-412
      fleetctl restart api-412 --fresh
    """
    write_agent(connect().call(AGENT_RESTART, RestartParams(agent, fresh)), as_json)


def bump(agent: Agent, as_json: AsJson = False) -> None:
    """Move a queued agent to the front.

    One that is blocked still waits for its blockers.

    Examples:
      fleetctl bump api-412
    """
    write_agent(connect().call(AGENT_BUMP, AgentParams(agent)), as_json, "first in the queue")
