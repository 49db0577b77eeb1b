"""`diff`: an agent's changes."""

from typing import Annotated

import typer

from fleetctl.client import connect
from fleetctl.options import Agent, AsJson
from fleetctl.output import harmless, is_terminal, paint, say, write, write_json, write_lines
from fleetd.protocol.methods import AGENT_DIFF, DiffParams

_COLOURS = {"diff ": "bold", "+++ ": "bold", "--- ": "bold", "@@": "cyan", "+": "green", "-": "red"}


def diff(
    agent: Agent,
    stat: Annotated[bool, typer.Option("--stat", help="Only count the changes in each file.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show an agent's changes against its base.

    Uncommitted and untracked files are included. A pipe gets the patch untouched.

    Examples:
      fleetctl diff api-412 --stat
      fleetctl diff api-412 | git apply
    """
    result = connect().call(AGENT_DIFF, DiffParams(agent, stat))
    if as_json:
        write_json(result)
    elif not is_terminal():
        write(result.exact or result.patch)
    elif result.patch:
        write_lines(paint(line, _colour(line)) for line in harmless(result.patch).splitlines())
    else:
        say("No changes.")


def _colour(line: str) -> str | None:
    return next((colour for start, colour in _COLOURS.items() if line.startswith(start)), None)
