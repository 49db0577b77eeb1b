"""`usage`: how much of each account is used, and what was spent."""

from typing import Annotated

import typer

from fleetctl.client import connect
from fleetctl.exits import UsageError
from fleetctl.options import AsJson
from fleetctl.output import write_json, write_lines
from fleetctl.spending import usage_lines
from fleetd.protocol.methods import FLEET_USAGE, UsageParams


def usage(
    days: Annotated[
        int | None, typer.Option("--days", metavar="N", min=0, help="How many local days, if not 7.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show usage windows, and what was spent.

    Windows are as the agent program last reported them. Cost is by day, repository, agent and merged pull
    request; a terminal gets the dearest of each, and a pipe all. A subscription's dollars are notional: what
    the same use would cost with an API key.

    Examples:
      fleetctl usage
      fleetctl usage --days 30 --json | jq .by_repo
    """
    if days == 0:
        raise UsageError("--days counts today, so it is at least 1.")
    report = connect().call(FLEET_USAGE, UsageParams() if days is None else UsageParams(days))
    if as_json:
        write_json(report)
    else:
        write_lines(usage_lines(report))
