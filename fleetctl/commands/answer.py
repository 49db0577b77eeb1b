"""`approve` and `deny`: answer a tool call, a push or a launch that waits."""

from typing import Annotated

import typer

from fleetctl.client import connect
from fleetctl.options import Agent, AsJson
from fleetctl.output import one_line, say, shorten, table, write_json, write_lines
from fleetctl.views import write_agent
from fleetd.protocol.methods import (
    AGENT_APPROVE,
    AGENT_DENY,
    ApproveParams,
    DenyParams,
)
from fleetd.protocol.types import AgentView, Ask

_MAX_REQUEST = 200


def approve(
    agent: Agent,
    always: Annotated[
        bool, typer.Option("--always", help="Remember the rule for the repository, and clear its matches.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Allow the tool call, push or launch that waits.

    `fleetctl status AGENT` shows the whole request, and the rule that --always would remember. For an agent
    that is held up by red CI, a conflict or a refused merge, the daemon tries again. One that has spent its
    budget gets another, or is exempt from today's for the fleet.

    Examples:
      fleetctl approve api-398
      fleetctl approve api-398 --always
    """
    approval = connect().call(AGENT_APPROVE, ApproveParams(agent, always))
    if as_json:
        write_json(approval)
        return
    write_lines(table([[view.name, "approved", _request(approval.ask, view)] for view in approval.agents]))
    if approval.rule:
        say(f"Remembered {one_line(approval.rule)}. `fleetctl repo revoke` takes it back.")


def _request(ask: Ask, view: AgentView) -> str:
    if ask.kind == "launch":
        return f"start work on {view.repo}#{view.issue}"
    text = shorten(ask.text, _MAX_REQUEST)
    return f"go on after: {text}" if ask.kind == "retry" else text


def deny(
    agent: Agent,
    reason: Annotated[str, typer.Argument(metavar="REASON", help="What to tell the agent.")] = "",
    as_json: AsJson = False,
) -> None:
    """Refuse the tool call, push or launch that waits.

    An agent whose launch is refused is stopped.

    Examples:
      fleetctl deny api-398 "Use the test database"
    """
    write_agent(connect().call(AGENT_DENY, DenyParams(agent, reason)), as_json)
