"""`daemon`: start, stop and inspect fleetd itself."""

from msgspec.structs import asdict

from fleetctl.client import (
    PROMPT_ANSWER_SECONDS,
    Connection,
    connect,
    connect_without_starting,
)
from fleetctl.options import AsJson
from fleetctl.output import say, table, write_json, write_lines
from fleetctl.starter import check_config, is_older, stop_daemon
from fleetctl.views import age, polling, warnings
from fleetd import __version__
from fleetd.protocol.methods import DAEMON_CREDENTIALS, DAEMON_STATUS
from fleetd.protocol.types import Credentials, Empty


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
    say("The daemon has stopped." if stop_daemon() else "The daemon is not running.")


def restart(as_json: AsJson = False) -> None:
    """Replace the daemon; agents keep working.

    The new one reads its secrets again. Unless it is a service, it has this shell's environment.

    Examples:
      GH_TOKEN=... fleetctl daemon restart
    """
    check_config()
    stop_daemon()
    _show(connect(), as_json)


def status(as_json: AsJson = False) -> None:
    """Show the daemon's state and credentials.

    Never starts it: the exit code is 3 if none runs.

    Examples:
      fleetctl daemon status --json | jq .pid
    """
    connection = connect_without_starting()
    _show(connection, as_json, connection.call(DAEMON_CREDENTIALS, Empty(), PROMPT_ANSWER_SECONDS))


def _show(connection: Connection, as_json: bool, credentials: Credentials | None = None) -> None:
    state = connection.call(DAEMON_STATUS, Empty(), PROMPT_ANSWER_SECONDS)
    if as_json:
        write_json(asdict(state) | {"credentials": credentials} if credentials else state)
    else:
        fields = {
            "pid": state.pid,
            "version": state.version,
            "uptime": age(state.started_at),
            "slots": f"{state.slots_used} of {state.max_agents}",
            "queued": state.queued,
            "github": polling(state.github),
            **(_held(credentials) if credentials else {}),
            "socket": state.socket,
            "config": state.config,
            "log": state.log,
        }
        write_lines(table([[(name, "bold"), str(value)] for name, value in fields.items()]))
    for warning in warnings(state):
        say(warning, "warning")
    if is_older(state.version):
        say(f"fleetctl is version {__version__}; `fleetctl daemon restart` brings the daemon to it.", "note")


def _held(credentials: Credentials) -> dict[str, str]:
    source = credentials.github_token_from
    account = f"{credentials.github_account or 'unknown'}, by {source}" if source else "no token"
    variables = ", ".join(f"{name} ({origin})" for name, origin in credentials.variables.items())
    return {
        "user": credentials.user,
        "service": "yes" if credentials.service else "no",
        "account": account,
        "holds": variables or "no variables",
    }


SUBCOMMANDS = {"start": start, "stop": stop, "restart": restart, "status": status}
