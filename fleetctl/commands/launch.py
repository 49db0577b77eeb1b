"""`launch`: put agents on issues."""

import os
from typing import Annotated

import typer

from fleetctl.client import connect
from fleetctl.exits import finish
from fleetctl.options import AsJson
from fleetctl.outcomes import sift, wait_for
from fleetctl.output import say
from fleetctl.views import write_agents
from fleetd.protocol.errors import FleetError
from fleetd.protocol.methods import AGENT_LAUNCH, LaunchParams


def launch(
    refs: Annotated[
        list[str],
        typer.Argument(metavar="REF", help="org/repo#123, an issue's URL, or 123 inside a checkout."),
    ],
    profile: Annotated[
        str | None, typer.Option("--profile", metavar="NAME", help="The config's profile to run.")
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Then do as `fleetctl wait` does.")] = False,
    as_json: AsJson = False,
) -> None:
    """Put an agent on each issue.

    Returns once the launches are stored. An issue that has a live agent keeps it. A bad reference does not
    stop the others.

    Examples:
      fleetctl launch acme/api#412 acme/web#77
      fleetctl launch 412 --wait
    """
    connection, cwd = connect(), _cwd()
    outcomes = connection.in_order(AGENT_LAUNCH, [LaunchParams(ref, profile=profile, cwd=cwd) for ref in refs])
    views, codes = sift(
        _naming(ref, outcome) if isinstance(outcome, FleetError) else outcome
        for ref, outcome in zip(refs, outcomes, strict=True)
    )
    if not (wait and as_json):
        write_agents(views, as_json)
    for note in dict.fromkeys(note for view in views for note in view.notes):
        say(note, "note")
    if wait:
        codes += wait_for(connection, views, ("done",), as_json)
    finish(codes)


def _naming(ref: str, error: FleetError) -> FleetError:
    return FleetError(str(error) if ref in str(error) else f"{ref}: {error}")


def _cwd() -> str | None:
    """None in a directory that was removed, such as a worktree after `cleanup`, or that JSON cannot name."""
    try:
        return os.getcwdb().decode()
    except (FileNotFoundError, UnicodeDecodeError):
        return None
