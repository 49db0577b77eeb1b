"""Arguments and options that several commands share, with the completion of agents' names."""

from typing import Annotated

import typer

from fleetctl.client import connect_if_running
from fleetd.protocol.errors import FleetError
from fleetd.protocol.methods import AGENT_LIST, ListParams


def _names(incomplete: str) -> list[str]:
    """A press of Tab starts no daemon, and shows no error."""
    try:
        connection = connect_if_running()
        views = connection.call(AGENT_LIST, ListParams(), limit=2) if connection else []
    except FleetError:
        return []
    return [view.name for view in views if view.name.startswith(incomplete)]


AGENT = typer.Argument(
    metavar="AGENT", help="A name or its start, org/repo#123, repo#123, 123, or a URL.", autocompletion=_names
)

Agent = Annotated[str, AGENT]
Agents = Annotated[list[str], AGENT]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Timeout = Annotated[
    str | None,
    typer.Option("--timeout", metavar="DURATION", help="Give up after this long, such as 90s or 1h30m."),
]
