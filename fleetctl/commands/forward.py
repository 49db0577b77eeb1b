"""`forward`: pass on the comments that were withheld from an agent."""

from typing import Annotated

import typer

from fleetctl.client import connect
from fleetctl.exits import UsageError
from fleetctl.options import Agent, AsJson
from fleetctl.output import can_prompt, counted, say, write
from fleetctl.views import comment_lines, write_agent
from fleetd.protocol.errors import FleetError
from fleetd.protocol.methods import AGENT_FORWARD, AGENT_GET, AgentParams, ForwardParams


def forward(
    agent: Agent,
    numbers: Annotated[
        list[str] | None, typer.Argument(metavar="N", help="A comment's number in `fleetctl status AGENT`.")
    ] = None,
    dismiss: Annotated[bool, typer.Option("--dismiss", help="Drop them instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Pass on comments that were withheld from an agent.

    With no N, takes them all. On a terminal, it then shows them and asks first.

    Examples:
      fleetctl forward api-412
      fleetctl forward api-412 2 3 --dismiss
    """
    try:
        chosen = tuple(dict.fromkeys(map(int, numbers or ())))
    except ValueError as error:
        raise UsageError("N is a comment's number, as `fleetctl status AGENT` shows it.") from error
    connection = connect()
    if not chosen:
        # An empty list would also take a comment that came since, unseen, so it is never sent.
        view = connection.call(AGENT_GET, AgentParams(agent))
        agent, chosen = view.name, tuple(comment.number for comment in view.comments)
        if not chosen:
            raise FleetError(f"{agent} has no withheld comments.")
        if can_prompt():
            write("".join(f"{line}\n" for line in comment_lines(view.comments)), 2)
            what = counted(len(chosen), "comment")
            if not typer.confirm(f"Dismiss {what}?" if dismiss else f"Forward {what} to {agent}?", err=True):
                raise typer.Abort
    view = connection.call(AGENT_FORWARD, ForwardParams(agent, chosen, dismiss))
    write_agent(view, as_json, f"{'dismissed' if dismiss else 'forwarded'} {counted(len(chosen), 'comment')}")
    if view.comments:
        say(f"{view.name} still has {counted(len(view.comments), 'withheld comment')}", "note")
