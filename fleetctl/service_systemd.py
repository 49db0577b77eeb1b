"""The service as a systemd user unit."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from fleetctl.service import Service, run, template
from fleetd.protocol.errors import FleetError
from fleetd.protocol.types import Finding


class Systemd(Service):
    def __init__(self) -> None:
        super().__init__()
        # Whatever XDG_CONFIG_HOME says, or cron would not find it. `enable` links it if need be.
        self.path = Path.home() / ".config/systemd/user" / f"{self.name}.service"

    def render(self, program: Sequence[str], env: Mapping[str, str]) -> bytes:
        if re.search(r"""["'\\\x00-\x1f]""", program[0]):
            raise FleetError(
                f"systemd runs no program with a quote or a backslash in its path, as {program[0]} has.\n"
                "Install fleetd somewhere else."
            )
        filled = {
            # The colon keeps a `$` as it is.
            "ExecStart=": "ExecStart=:" + " ".join(map(_quoted, program)),
            "Environment=PATH=": "\n".join(f"Environment={_quoted(f'{k}={v}')}" for k, v in env.items()),
        }
        lines = (
            next((text for start, text in filled.items() if line.startswith(start)), line)
            for line in template("systemd/fleetd.service").decode().split("\n")
        )
        return os.fsencode("\n".join(lines))

    def program(self) -> list[str]:
        command = "".join(re.findall(r"^ExecStart=:?(.*)", os.fsdecode(self.path.read_bytes()), re.M)[-1:])
        specifiers = {"%%": "%", "%h": str(Path.home())}
        return [re.sub("%[%h]", lambda found: specifiers[found[0]], word) for word in shlex.split(command)]

    def enable(self) -> None:
        _systemctl("enable", str(self.path))
        _systemctl("daemon-reload")
        if not _lingers():
            with suppress(FleetError):  # `survival` tells of it, with the remedy
                run(["loginctl", "--no-ask-password", "enable-linger", str(os.getuid())])

    def remove(self) -> None:
        # With no manager to be reached, removing the files is all that there is to do.
        with suppress(FleetError):
            _systemctl("disable", self.path.name)
        (self.path.parent / "default.target.wants" / self.path.name).unlink(missing_ok=True)
        self.path.unlink(missing_ok=True)
        with suppress(FleetError):
            _systemctl("daemon-reload")

    def start(self) -> None:
        _systemctl("start", self.path.name)

    def stop(self) -> bool:
        if self._property("ActiveState") in ("inactive", "failed"):
            return False
        _systemctl("stop", self.path.name)
        return True

    def pid(self) -> int | None:
        return int(self._property("MainPID")) or None

    def survival(self) -> list[Finding]:
        found = []
        if self._property("UnitFileState") != "enabled":
            text = "the unit is not enabled, so it does not start by itself"
            found.append(Finding("boot", "warning", text, "Run `fleetctl service install`."))
        if _lingers():
            return [*found, Finding("logout", "ok", "lingering is on, so the service outlives a logout")]
        text = "lingering is off, so your last logout ends the daemon and its agents"
        return [*found, Finding("logout", "warning", text, "Run `sudo loginctl enable-linger $USER`.")]

    def _property(self, name: str) -> str:
        return _systemctl("show", "--value", "--property", name, self.path.name).strip()


def _systemctl(*args: str) -> str:
    runtime = os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"  # cron sets none
    return run(["systemctl", "--user", *args], {**os.environ, "XDG_RUNTIME_DIR": runtime})


def _lingers() -> bool:
    try:
        return run(["loginctl", "show-user", str(os.getuid()), "--property=Linger"]).strip() == "Linger=yes"
    except FleetError:
        return False


def _quoted(word: str) -> str:
    return '"' + re.sub(r'["\\\x00-\x1f]', lambda c: f"\\x{ord(c[0]):02x}", word).replace("%", "%%") + '"'
