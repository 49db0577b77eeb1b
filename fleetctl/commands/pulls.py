"""`merge` and `hold`: decide what becomes of an agent's pull request."""

from typing import Annotated

import typer

from fleetctl.client import connect
from fleetctl.options import Agent, AsJson
from fleetctl.views import write_agent
from fleetd.protocol.methods import AGENT_HOLD, AGENT_MERGE, HoldParams, MergeParams


def merge(
    agent: Agent,
    auto: Annotated[
        bool | None, typer.Option("--auto/--no-auto", help="Instead, turn merging when ready on or off.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Merge an agent's pull request.

    Merges it now, or puts it in the merge queue, if its checks have passed, no change request stands and the
    agent is at rest. If not, says what is in the way.

    Examples:
      fleetctl merge api-412
      fleetctl merge api-412 --auto
    """
    view = connect().call(AGENT_MERGE, MergeParams(agent, auto))
    if view.pr and view.pr.state == "merged":
        done = "merged"
    elif auto is None:
        done = view.now
    else:
        done = f"auto-merge {'on' if view.auto_merge else 'off'}"
    write_agent(view, as_json, done)


def hold(
    agent: Agent,
    release: Annotated[bool, typer.Option("--release", help="Hand it back to the agent.")] = False,
    as_json: AsJson = False,
) -> None:
    """Leave an agent's pull request to a person.

    Until it is released, CI and comments do not wake the agent, and nothing is pushed or merged.

    Examples:
      fleetctl hold api-412
      fleetctl hold api-412 --release
    """
    view = connect().call(AGENT_HOLD, HoldParams(agent, release))
    write_agent(view, as_json, "held" if view.held else "released")
