"""`daemon`: start, stop and inspect fleetd itself."""

import time
from contextlib import suppress

from fleetctl.client import PROMPT_ANSWER_SECONDS, Connection, Disconnected, connect, connect_if_running
from fleetctl.options import AsJson
from fleetctl.output import say, table, write_json, write_lines
from fleetctl.views import age, polling, warnings
from fleetd import __version__
from fleetd.protocol.errors import Code, FleetError
from fleetd.protocol.methods import DAEMON_STATUS, DAEMON_STOP
from fleetd.protocol.places import find_places
from fleetd.protocol.types import Empty

_STOP_SECONDS = 60


def daemon() -> None:
    """Start, stop or inspect the daemon.

    Other commands start it when they need it. Agents keep working while it is down.

    Examples:
      fleetctl daemon status
      fleetctl daemon restart
    """


def start(as_json: AsJson = False) -> None:
    """Start the daemon, unless it runs.

    Examples:
      fleetctl daemon start
    """
    _show(connect(), as_json)


def stop() -> None:
    """End the daemon; agents keep working.

    Returns once its process is gone.

    Examples:
      fleetctl daemon stop
    """
    say("The daemon has stopped." if _stop() else "The daemon is not running.")


def restart(as_json: AsJson = False) -> None:
    """Replace the daemon; agents keep working.

    The new one has this shell's environment, and the version that is installed now.

    Examples:
      GH_TOKEN=... fleetctl daemon restart
    """
    from fleetd.config.load import load_config

    # A running daemon has its last good config, but a new one would refuse to start.
    load_config(find_places().config)
    _stop()
    _show(connect(), as_json)


def status(as_json: AsJson = False) -> None:
    """Show the daemon's state.

    Never starts it: the exit code is 3 if none runs.

    Examples:
      fleetctl daemon status --json | jq .pid
    """
    connection = connect_if_running()
    if not connection:
        raise FleetError("the daemon is not running.\nRun `fleetctl daemon start`.", Code.UNREACHABLE)
    _show(connection, as_json)


def _show(connection: Connection, as_json: bool) -> None:
    state = connection.call(DAEMON_STATUS, Empty(), PROMPT_ANSWER_SECONDS)
    if as_json:
        write_json(state)
    else:
        fields = {
            "pid": state.pid,
            "version": state.version,
            "uptime": age(state.started_at),
            "slots": f"{state.slots_used} of {state.max_agents}",
            "queued": state.queued,
            "github": polling(state.github),
            "socket": state.socket,
            "config": state.config,
            "log": state.log,
        }
        write_lines(table([[(name, "bold"), str(value)] for name, value in fields.items()]))
    for warning in warnings(state):
        say(warning, "warning")
    if state.version != __version__:
        say(f"fleetctl is version {__version__}; `fleetctl daemon restart` brings the daemon to it.", "note")


def _stop() -> bool:
    import psutil

    connection = connect_if_running()
    if not connection:
        return False
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(connection.daemon_pid())
        with suppress(Disconnected):
            connection.call(DAEMON_STOP, Empty(), PROMPT_ANSWER_SECONDS)
        connection.close()
        give_up = time.monotonic() + _STOP_SECONDS
        # A zombie has ended; when its parent collects it is not our affair.
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() >= give_up:
                raise FleetError(
                    f"the daemon has not ended after {_STOP_SECONDS}s.\n"
                    f"`kill -9 {process.pid}` ends it, and loses no work."
                )
            time.sleep(0.01)
    return True


SUBCOMMANDS = {"start": start, "stop": stop, "restart": restart, "status": status}
