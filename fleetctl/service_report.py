"""Findings: those on the service, and the printing of any."""

from collections.abc import Sequence

from fleetctl.client import connect_if_running
from fleetctl.output import Cell, is_terminal, table, write_json, write_lines
from fleetctl.service import Service
from fleetd import __version__
from fleetd.protocol.errors import FleetError
from fleetd.protocol.types import Finding

INSTALL = "Run `fleetctl service install`."
_COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


def service_findings(service: Service | None) -> list[Finding]:
    if not service:
        text = "none is installed, so nothing starts the daemon after a crash or a reboot"
        return [Finding("service", "warning", text, INSTALL)]
    try:
        return [_running(service), _program(service), *service.survival()]
    except FleetError as error:
        remedy = "Log in as this user, so that its service manager runs; or `fleetctl service uninstall`."
        return [Finding("service", "error", str(error), remedy)]


def _running(service: Service) -> Finding:
    if pid := service.pid():
        return Finding("service", "ok", f"{service.path} runs as process {pid}")
    if connect_if_running():
        text = f"the daemon that runs is not that of {service.path}"
        return Finding("service", "error", text, "Run `fleetctl daemon restart`.")
    return Finding("service", "error", f"{service.path} is not running", "Run `fleetctl daemon start`.")


def _program(service: Service) -> Finding:
    version, program = service.version(), " ".join(service.program())
    if not version:
        return Finding("unit", "error", f"its program does not run: {program}", INSTALL)
    if version != __version__:
        return Finding("unit", "warning", f"{program} is {version}, and fleetctl is {__version__}", INSTALL)
    return Finding("unit", "ok", f"{program} is version {version}")


def write_findings(findings: Sequence[Finding], as_json: bool) -> None:
    """On a terminal a remedy has a line of its own; in a pipe it is the fourth field."""
    if as_json:
        return write_json(findings)
    rows: list[list[Cell]] = []
    for found in findings:
        start: list[Cell] = [(found.level, _COLOURS[found.level]), (found.subject, "bold")]
        if is_terminal():
            first, *rest = f"{found.text}\n{found.remedy or ''}".strip().split("\n")
            rows.append([*start, first])
            rows += (["", "", line] for line in rest)
        else:
            rows.append([*start, found.text, found.remedy or ""])
    return write_lines(table(rows))
