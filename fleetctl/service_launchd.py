"""The service as a launchd agent."""

import os
import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from fleetctl.service import Service, run, template
from fleetd.protocol.errors import FleetError
from fleetd.protocol.types import Finding

_UNLOAD_SECONDS = 40  # longer than ExitTimeOut


class Launchd(Service):
    def __init__(self) -> None:
        super().__init__()
        self.path = Path.home() / "Library/LaunchAgents" / f"{self.name}.plist"
        # The desktop's domain, since the agent program keeps its login in the keychain.
        self._domain = f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{self.name}"

    def render(self, program: Sequence[str], env: Mapping[str, str]) -> bytes:
        import plistlib

        job = plistlib.loads(template("launchd/fleetd.plist"))
        job["EnvironmentVariables"] |= env
        return plistlib.dumps(job | {"Label": self.name, "ProgramArguments": list(program)})

    def program(self) -> list[str]:
        import plistlib

        return list(plistlib.loads(self.path.read_bytes())["ProgramArguments"])

    def enable(self) -> None:
        run(["launchctl", "enable", self._target])

    def remove(self) -> None:
        self.path.unlink()

    def start(self) -> None:
        if not self._job():
            run(["launchctl", "bootstrap", self._domain, str(self.path)])
        run(["launchctl", "kickstart", self._target])

    def stop(self) -> bool:
        if not self._job():
            return False
        # It may return, even with an error, while the job is still ending.
        run(["launchctl", "bootout", self._target], check=False)
        give_up = time.monotonic() + _UNLOAD_SECONDS
        while self._job():
            if time.monotonic() >= give_up:
                raise FleetError(f"launchd has not unloaded the job.\nSee `launchctl print {self._target}`.")
            time.sleep(0.05)
        return True

    def pid(self) -> int | None:
        run(["launchctl", "print", self._domain])
        found = re.search(r"^\s*pid = (\d+)", self._job(), re.MULTILINE)
        return int(found[1]) if found else None

    def survival(self) -> list[Finding]:
        text = "launchd ends the daemon when you log out of the desktop, and starts it at your next login"
        return [Finding("logout", "warning", text, "Lock the screen instead of logging out.")]

    def _job(self) -> str:
        """Empty unless it is loaded."""
        return run(["launchctl", "print", self._target], check=False)
