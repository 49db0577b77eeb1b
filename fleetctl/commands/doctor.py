"""`doctor`: check the set-up, and say how to mend what is wrong."""

import os
import shutil

from fleetctl.client import connect
from fleetctl.exits import Exit, finish
from fleetctl.options import AsJson
from fleetctl.service import installed
from fleetctl.service_report import service_findings, write_findings
from fleetd.config.load import load_config
from fleetd.protocol.errors import FleetError
from fleetd.protocol.methods import DAEMON_DOCTOR
from fleetd.protocol.places import find_places
from fleetd.protocol.types import Empty, Finding

_ANSWER_SECONDS = 90


def doctor(as_json: AsJson = False) -> None:
    """Check the set-up, as the daemon sees it.

    Covers git, each profile's program, login and billing, the sandbox, proxies and certificates, the GitHub
    token, the service, the disk, and credentials in remote URLs. No model is called. The exit code is 1 if
    there is an error.

    Examples:
      fleetctl doctor
      fleetctl doctor --json | jq '.[] | select(.level != "ok")'
    """
    try:
        findings = connect().call(DAEMON_DOCTOR, Empty(), _ANSWER_SECONDS)
    except FleetError as error:
        findings = _without_daemon(error)
    findings += service_findings(installed())
    write_findings(findings, as_json)
    finish(Exit.FAILED for found in findings if found.level == "error")


def _without_daemon(failure: FleetError) -> list[Finding]:
    places = find_places()
    text, _, remedy = str(failure).partition("\n")
    findings = [Finding("daemon", "error", text, remedy or "Mend that, and run `fleetctl doctor` again.")]
    programs = {"git": "git"}
    try:
        profiles = load_config(places.config).profiles
        programs |= {f"profile {name}": profile.command[0] for name, profile in profiles.items()}
    except FleetError as error:
        findings.append(Finding("config", "error", str(error), "Run `fleetctl config edit`."))
    for subject, program in programs.items():
        if path := shutil.which(os.path.expanduser(program)):
            findings.append(Finding(subject, "ok", f"this shell finds {path}"))
        else:
            findings.append(Finding(subject, "warning", f"this shell finds no {program}", "Install it."))
    if places.state.is_dir() and (free := shutil.disk_usage(places.state).free) < 10**8:
        text = f"only {free // 10**6} MB are free at {places.state}"
        findings.append(Finding("disk", "error", text, "Make room there."))
    return findings
