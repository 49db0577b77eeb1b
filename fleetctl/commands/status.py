"""`status`: what the agents are doing."""

from typing import Annotated

import typer

from fleetctl import views
from fleetctl.client import PROMPT_ANSWER_SECONDS, connect, decode
from fleetctl.options import AGENT, AsJson
from fleetctl.output import is_terminal, say, write_json, write_lines
from fleetd.protocol.methods import AGENT_GET, AGENT_LIST, DAEMON_STATUS, AgentParams, ListParams
from fleetd.protocol.types import Empty


def status(
    agent: Annotated[str | None, AGENT] = None,
    everyone: Annotated[bool, typer.Option("--all", "-a", help="Add those that were cleaned up.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show all agents, or one in full.

    Those that need you come first, each with the command that answers it.

    Examples:
      fleetctl status api-412
      fleetctl status --json | jq -r '.[] | select(.state == "waiting").name'
    """
    connection = connect()
    daemon = connection.call(DAEMON_STATUS, Empty(), PROMPT_ANSWER_SECONDS)
    if agent is None:
        found = connection.call_raw(AGENT_LIST, ListParams(everyone))
    else:
        found = connection.call_raw(AGENT_GET, AgentParams(agent))
    if as_json:
        write_json(found)
    elif agent is not None:
        write_lines(views.agent_detail(decode(found, AGENT_GET.result)))
    elif agents := decode(found, AGENT_LIST.result):
        write_lines(views.agent_table(agents))
    elif is_terminal():
        say(views.NO_AGENTS)
    for warning in views.warnings(daemon):
        say(warning, "warning")
