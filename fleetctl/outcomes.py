"""What became of the agents that a command acted on or waited for, and the exit codes that follow."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from fleetctl import follow
from fleetctl.client import Connection
from fleetctl.exits import Exit, report
from fleetctl.output import say
from fleetctl.views import needs_you, write_agents
from fleetd.protocol.errors import FleetError
from fleetd.protocol.methods import AGENT_WAIT, WaitParams
from fleetd.protocol.types import ENDED, AgentView, State

T = TypeVar("T")


def sift(outcomes: Iterable[T | FleetError]) -> tuple[list[T], list[Exit]]:
    """Report each distinct error. Return the results, and the errors' exit codes."""
    results: list[T] = []
    codes: dict[str, Exit] = {}
    for outcome in outcomes:
        if not isinstance(outcome, FleetError):
            results.append(outcome)
        elif str(outcome) not in codes:
            codes[str(outcome)] = report(outcome)
    return results, list(codes.values())


def fell_short(view: AgentView) -> Exit:
    """Say why an agent did not get as far as was hoped."""
    if view.state == "waiting":
        say(needs_you(view))
        return Exit.NEEDS_OPERATOR
    return report(FleetError(f"{view.name} is {view.state}" + (f": {view.now}" if view.now else ".")))


def wait_for(
    connection: Connection, views: Sequence[AgentView], states: tuple[State, ...], as_json: bool
) -> list[Exit]:
    """Print each agent once it is in one of `states`, needs the operator, or has ended."""
    latest = {view.name: view for view in views}
    codes = []

    def settle(view: AgentView) -> None:
        latest[view.name] = view
        if not as_json:
            write_agents([view])
        if view.state not in states:
            codes.append(fell_short(view))

    calls = {}
    for view in list(latest.values()):
        # Settled here, an agent that is already there cannot lose a race with `--timeout 0`.
        if view.state in {*states, *ENDED, "waiting"}:
            settle(view)
        else:
            calls[view.name] = WaitParams(view.name, states)
    for _, outcome in follow.outcomes(connection, AGENT_WAIT, calls):
        if isinstance(outcome, FleetError):
            codes.append(report(outcome))
        else:
            settle(outcome)
    if as_json:
        write_agents(list(latest.values()), as_json)
    return codes
