"""`pause` and `resume`: hold the whole fleet, and let it go on."""

from fleetctl.client import connect
from fleetctl.options import AsJson
from fleetctl.output import say, write_json
from fleetd.protocol.methods import FLEET_PAUSE, FLEET_RESUME
from fleetd.protocol.types import Empty


def pause(as_json: AsJson = False) -> None:
    """Hold the whole fleet, until `fleetctl resume`.

    Every turn is cut short, launches queue, and nothing is published or merged. Worktrees and conversations
    stay. The pause outlasts a restart of the daemon.

    Examples:
      fleetctl pause
    """
    connect().call(FLEET_PAUSE, Empty())
    if as_json:
        write_json({"paused": True})
    else:
        say("The fleet is paused. `fleetctl resume` lets it go on.")


def resume(as_json: AsJson = False) -> None:
    """End a pause.

    A profile that is held back, by a usage limit, a provider's error or its login, is tried again at once.

    Examples:
      fleetctl resume
    """
    connect().call(FLEET_RESUME, Empty())
    if as_json:
        write_json({"paused": False})
    else:
        say("The fleet goes on.")
