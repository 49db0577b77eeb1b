"""The service of this FLEET_HOME, whichever manager runs it."""

import os
import subprocess
import sys
import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from fleetd.protocol.errors import FleetError
from fleetd.protocol.places import find_places
from fleetd.protocol.types import Finding

PROGRAM = (sys.executable, "-P", "-m", "fleetd")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
CARRIED = (
    *_PROXIES,
    *map(str.lower, _PROXIES),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "LANG"),
)
_MANAGER_SECONDS = 150  # longer than the unit's own limits


class Service(ABC):
    """Each FLEET_HOME has one of its own. `path` is its unit, and it is installed if that exists."""

    path: Path

    def __init__(self) -> None:
        # The socket's folder, and not the variable, so that every spelling finds the same service.
        self.home = find_places().socket.parent if os.environ.get("FLEET_HOME") else None
        self.name = f"fleetd-{zlib.crc32(bytes(self.home)):08x}" if self.home else "fleetd"

    @abstractmethod
    def render(self, program: Sequence[str], env: Mapping[str, str]) -> bytes:
        """The unit in contrib/, filled in."""

    @abstractmethod
    def program(self) -> list[str]:
        """The command in the installed unit."""

    @abstractmethod
    def enable(self) -> None:
        """Have the manager take in the unit, and start it at each boot or login."""

    @abstractmethod
    def remove(self) -> None: ...

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> bool:
        """Return once it has ended, and say whether it ran."""

    @abstractmethod
    def pid(self) -> int | None:
        """Raises FleetError if the manager cannot be reached."""

    @abstractmethod
    def survival(self) -> list[Finding]:
        """Whether it starts by itself, and outlives a logout."""

    def environment(self) -> dict[str, str]:
        """What the unit gets of this shell's. Others can read a unit, so a URL with a login stays out."""
        folders = dict.fromkeys(filter(os.path.isabs, os.get_exec_path()))
        env = {"PATH": os.pathsep.join(folders)} | ({"FLEET_HOME": str(self.home)} if self.home else {})
        for name in CARRIED:
            if (value := os.environ.get(name)) and not (name.upper() in _PROXIES and "@" in value):
                env[name] = value
        return env

    def version(self) -> str | None:
        """That of the daemon which the unit would start now; None if it would start none."""
        try:
            return run([*self.program(), "--version"], env={}).strip().removeprefix("fleetd ")
        except FleetError:
            return None


def template(name: str) -> bytes:
    """A wheel has contrib/ inside this package, and a checkout beside it."""
    package = Path(__file__).parent
    return ((package if (package / "contrib").is_dir() else package.parent) / "contrib" / name).read_bytes()


def run(argv: Sequence[str], env: Mapping[str, str] | None = None, check: bool = True) -> str:
    try:
        done = subprocess.run(
            argv,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_MANAGER_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise FleetError(f"cannot run {argv[0]}: {error}") from error
    if check and done.returncode:
        raise FleetError(f"`{' '.join(argv)}` failed: {done.stderr.strip() or done.stdout.strip()}")
    return done.stdout


def for_platform() -> Service:
    from fleetctl.service_launchd import Launchd
    from fleetctl.service_systemd import Systemd

    return Launchd() if sys.platform == "darwin" else Systemd()


def installed() -> Service | None:
    service = for_platform()
    return service if service.path.exists() else None
