"""Arguments and options that several commands share, with the completion of names."""

import os
from typing import Annotated

import typer

from fleetctl.client import connect_if_running
from fleetd.protocol.errors import FleetError
from fleetd.protocol.methods import AGENT_LIST, ListParams
from fleetd.protocol.places import find_places


def _names(incomplete: str) -> list[str]:
    """A press of Tab starts no daemon, and shows no error."""
    try:
        connection = connect_if_running()
        views = connection.call(AGENT_LIST, ListParams(), limit=2) if connection else []
    except FleetError:
        return []
    return [view.name for view in views if view.name.startswith(incomplete)]


def canned_names(incomplete: str) -> list[str]:
    from fleetd.config.load import load_config
    from fleetd.config.templates import canned

    try:
        return [name for name in canned(load_config(find_places().config)) if name.startswith(incomplete)]
    except FleetError:
        return []


def cwd() -> str | None:
    """None in a directory that was removed, such as a worktree after `cleanup`, or that JSON cannot name."""
    try:
        return os.getcwdb().decode()
    except (FileNotFoundError, UnicodeDecodeError):
        return None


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
