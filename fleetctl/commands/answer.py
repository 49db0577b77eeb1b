"""`approve` and `deny`: answer a tool call or a push that waits."""

from typing import Annotated

import typer

from fleetctl.client import connect
from fleetctl.options import Agent, AsJson
from fleetctl.output import one_line, say, write_json
from fleetctl.views import write_agent, write_agents
from fleetd.protocol.methods import AGENT_APPROVE, AGENT_DENY, ApproveParams, DenyParams


def approve(
    agent: Agent,
    always: Annotated[
        bool, typer.Option("--always", help="Remember the rule for the repository, and clear its matches.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Allow the tool call or the push that waits.

    `fleetctl status AGENT` shows the whole request, and the rule that --always would remember.

    Examples:
      fleetctl approve api-398
      fleetctl approve api-398 --always
    """
    approval = connect().call(AGENT_APPROVE, ApproveParams(agent, always))
    if as_json:
        write_json(approval)
        return
    write_agents(approval.agents)
    if approval.rule:
        say(f"Remembered {one_line(approval.rule)}. `fleetctl repo revoke` takes it back.")


def deny(
    agent: Agent,
    reason: Annotated[str, typer.Argument(metavar="REASON", help="What to tell the agent.")] = "",
    as_json: AsJson = False,
) -> None:
    """Refuse the tool call or the push that waits.

    Examples:
      fleetctl deny api-398 "Use the test database"
    """
    write_agent(connect().call(AGENT_DENY, DenyParams(agent, reason)), as_json)
