"""`service`: have systemd or launchd keep the daemon running."""

import os
from fnmatch import fnmatchcase

from fleetctl.client import read_card
from fleetctl.exits import Exit, finish
from fleetctl.options import AsJson
from fleetctl.output import say
from fleetctl.service import CARRIED, PROGRAM, for_platform, installed
from fleetctl.service_report import service_findings, write_findings
from fleetctl.starter import check_config, start_daemon, stop_daemon
from fleetd.protocol.errors import FleetError
from fleetd.protocol.places import find_places


def service() -> None:
    """Have systemd or launchd keep the daemon running.

    Examples:
      fleetctl service install
      fleetctl service status
    """


def install(as_json: AsJson = False) -> None:
    """Install the service, and start it.

    It takes over from a daemon that runs; agents keep working. It gets this shell's PATH, proxy and
    certificate settings, and none of its credentials. Run it again when those settings change.

    Examples:
      fleetctl service install
    """
    check_config()
    unit = for_platform()
    env = unit.environment()
    text = unit.render(PROGRAM, env)
    try:
        unit.pid()
    except FleetError as error:
        raise FleetError(
            f"no service manager answers, so nothing was installed: {error}\n"
            "Run this in a login session of your own, not under su or sudo."
        ) from error
    unit.path.parent.mkdir(parents=True, exist_ok=True)
    # From here on, other commands start the service and not a daemon of their own.
    draft = unit.path.with_suffix(".new")
    draft.write_bytes(text)
    draft.replace(unit.path)
    unit.enable()
    stop_daemon()
    start_daemon()
    write_findings(service_findings(unit), as_json)
    card = read_card()
    used = (name for name in os.environ if any(fnmatchcase(name, p) for p in (*card.wanted, *CARRIED)))
    if lacking := sorted(name for name in used if os.environ[name] and name not in env | card.origins):
        say(
            f"only this shell has {', '.join(lacking)}; the service does not.\nPut what it needs in "
            f"{find_places().secrets} (NAME=value, mode 0600), and run `fleetctl daemon restart`.",
            "warning",
        )


def uninstall() -> None:
    """Stop the service, and remove it.

    Agents keep working, and the next command starts a daemon on demand.

    Examples:
      fleetctl service uninstall
    """
    if not (unit := installed()):
        return say("No service is installed.")
    try:
        unit.stop()
    except FleetError as error:
        say(str(error), "warning")
    unit.remove()
    return say(f"Removed {unit.path}. Agents keep working.")


def status(as_json: AsJson = False) -> None:
    """Show the service's state.

    Never starts it: the exit code is 3 unless it is installed and running.

    Examples:
      fleetctl service status
    """
    findings = service_findings(installed())
    write_findings(findings, as_json)
    finish([Exit.DONE if findings[0].level == "ok" else Exit.UNREACHABLE])


SUBCOMMANDS = {"install": install, "uninstall": uninstall, "status": status}
