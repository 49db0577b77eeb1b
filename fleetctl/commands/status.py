"""`status`: what the agents are doing."""

import time
from typing import Annotated

import typer

from fleetctl import views
from fleetctl.client import PROMPT_ANSWER_SECONDS, connect, decode
from fleetctl.exits import UsageError
from fleetctl.follow import seconds
from fleetctl.options import AGENT, AsJson
from fleetctl.output import is_terminal, paint, say, write_json, write_lines
from fleetctl.summary import summary_lines
from fleetd.protocol.methods import (
    AGENT_GET,
    AGENT_LIST,
    AGENT_SUMMARY,
    DAEMON_STATUS,
    FLEET_DISK,
    AgentParams,
    ListParams,
    SummaryParams,
)
from fleetd.protocol.types import Empty


def status(
    agent: Annotated[str | None, AGENT] = None,
    everyone: Annotated[bool, typer.Option("--all", "-a", help="Add those that were cleaned up.")] = False,
    since: Annotated[
        str | None, typer.Option("--since", metavar="DURATION", help="Sum up this much time, such as 12h.")
    ] = None,
    with_disk: Annotated[bool, typer.Option("--disk", help="Measure what each takes on disk.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show all agents, or one in full.

    Those that need you come first, each with the command that answers it.

    Examples:
      fleetctl status api-412
      fleetctl status --since 12h
      fleetctl status --json | jq -r '.[] | select(.state == "waiting").name'
    """
    if since is not None and (agent is not None or everyone):
        raise UsageError("--since sums up the whole fleet, so it takes no AGENT and no --all.")
    if with_disk and (agent is not None or since is not None):
        raise UsageError("--disk adds a column to the table, so it takes no AGENT and no --since.")
    start = None if since is None else max(time.time() - seconds(since, "--since"), 0)
    connection = connect()
    daemon = connection.call(DAEMON_STATUS, Empty(), PROMPT_ANSWER_SECONDS)
    if start is not None:
        found = connection.call_raw(AGENT_SUMMARY, SummaryParams(start))
    elif agent is None:
        found = connection.call_raw(AGENT_LIST, ListParams(everyone))
    else:
        found = connection.call_raw(AGENT_GET, AgentParams(agent))
    disk = connection.call(FLEET_DISK, Empty()) if with_disk else None
    if as_json:
        write_json({"agents": found, "disk": disk} if disk else found)
    elif start is not None:
        write_lines(summary_lines(decode(found, AGENT_SUMMARY.result)))
    elif agent is not None:
        write_lines(views.agent_detail(decode(found, AGENT_GET.result)))
    elif agents := decode(found, AGENT_LIST.result):
        write_lines(views.agent_table(agents, disk))
        if is_terminal() and daemon.github.prs:
            write_lines([paint(f"GitHub: {views.polling(daemon.github)}", "dim")])
    elif is_terminal():
        say(views.NO_AGENTS)
    if disk and not as_json:
        write_lines(views.disk_totals(disk))
    for warning in views.warnings(daemon):
        say(warning, "warning")
